// What is traced: system calls through a seccomp filter, the vdso, a fork and an exec, a module and a BPF program.
#include <stdint.h>
#include <sys/socket.h>
#include <time.h>
#include <x86intrin.h>

#include "tests/kernel/guest/guest.h"
#include "tests/kernel/markers.h"

enum { kRounds = 10, kClockReadings = 64 };

static void work(void) {
  char buffer[4096] = "";
  for (int round = 0; round < kRounds; round++) {
    struct timespec now;
    MUST(clock_gettime(CLOCK_MONOTONIC, &now));
    MUST(getppid());
    MUST(write(kSendingSocket, buffer, 1 + round));
    MUST(read(kReceivingSocket, buffer, sizeof buffer));
  }
  run((char*[]){"/bin/true", NULL});
  write_file("/merged/file", buffer, sizeof buffer);
  MUST(usleep(1000));
}

int main(void) {
  // perf has copied kcore by now. So only the header has this program's code, and only text pokes have the branches
  // that the switch below patches into the scheduler.
  const int program = load_bpf_program("meanwhile", kRounds / 2);
  MUST(setsockopt(kReceivingSocket, SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof program));
  write_file("/proc/sys/kernel/sched_schedstats", "1", 1);

  MARK(kMarkerPrepare);
  MUST(usleep(300000));  // perf gets idle meanwhile
  uint64_t readings[kClockReadings];
  MARK(kMarkerStart);
  for (int i = 0; i < kClockReadings; i++) readings[i] = __rdtsc();  // see clock_offset in execution.py
  work();
  MARK(kMarkerStop);
  write_file("/out/clock", readings, sizeof readings);
}

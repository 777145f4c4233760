// traced_job NAME STEP...: writes made-up Intel PT into the test PMU, for a parent that records into /out/NAME.data.
//
// What the PMU took on each cpu is appended to /out/NAME.cpuN, and what else happened to /out/NAME.log. The trace is
// the same on each run, but for its times.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <x86intrin.h>

#include "tests/kernel/guest/guest.h"
#include "tests/kernel/module/trace_pmu.h"

TRACED_LOOP(user_loop);

enum { kPassesPerSync = 8, kMostOutcomeBytes = 400, kPatienceSeconds = 120 };

static const char* name;
static int device;
static int cpu;
static uint64_t loop;          // the code that is traced
static size_t alignment = 16;  // of a pass; hardware pads like this when it stops
static unsigned since_sync;    // passes

// The trace of one call of the loop.
static struct {
  unsigned char bytes[kMostOutcomeBytes + 100];
  size_t size;
} pass;

__attribute__((noipa)) void rare(void) {}

static int open_result(const char* ending, int flags) {
  char path[100];
  snprintf(path, sizeof path, "/out/%s.%s", name, ending);
  return MUST(open(path, flags, 0644));
}

static int open_truth(void) { return open_result(cpu == 0 ? "cpu0" : "cpu1", O_WRONLY | O_CREAT | O_APPEND); }

static void note(const char* what, unsigned long first, unsigned long second) {
  const int log = open_result("log", O_WRONLY | O_CREAT | O_APPEND);
  dprintf(log, "%s %lu %lu\n", what, first, second);
  close(log);
}

static struct trace_pmu_state pmu_state(void) {
  struct trace_pmu_state state;
  MUST(read(device, &state, sizeof state));
  return state;
}

static void put(uint64_t value, size_t size) {
  memcpy(pass.bytes + pass.size, &value, size);
  pass.size += size;
}

static void make_pass(void) {
  const uint64_t psb = 0x8202820282028202, psb_end = 0x2302, tsc = 0x19, mode_64_bit = 0x0199, enable = 0xd1;
  pass.size = 0;
  if (since_sync++ % kPassesPerSync == 0) {
    put(psb, 8), put(psb, 8), put(__rdtsc() << 8 | tsc, 8), put(mode_64_bit, 2), put(psb_end, 2);
  }
  put(__rdtsc() << 8 | tsc, 8), put(mode_64_bit, 2), put(enable, 1), put(loop, 8);
  // Three rounds in each TNT packet: the first branch at random, the second taken.
  for (long count = 1 + random() % kMostOutcomeBytes; count > 0; count--) put(0xaa | (random() & 0x54), 1);
  put(0x08, 1);  // neither is taken
  put(0x01, 1);  // the return leaves what is traced
  while (pass.size % alignment != 0) put(0, 1);
}

static bool offer_pass(int truth) {
  if (MUST(write(device, pass.bytes, pass.size)) == 0) return false;
  MUST(write(truth, pass.bytes, pass.size));
  return true;
}

// Unlike hardware, it waits for the recorder, so that nothing is lost by chance.
static void emit(size_t bytes) {
  const int truth = open_truth();
  for (size_t done = 0; done < bytes; done += pass.size) {
    while (pmu_state().room < 2 * sizeof pass.bytes) usleep(1000);
    make_pass();
    while (!offer_pass(truth)) usleep(1000);
  }
  close(truth);
}

static bool file_has(int file, const void* bytes, size_t size) {
  static char contents[1 << 20];
  const bool found = memmem(contents, MUST(read(file, contents, sizeof contents)), bytes, size) != NULL;
  close(file);
  return found;
}

static void await_recording_of_last_pass(void) {
  while (!file_has(open_result("data", O_RDONLY), pass.bytes, pass.size)) usleep(10000);
}

static void overflow(void) {
  char status[100];
  snprintf(status, sizeof status, "/proc/%d/status", getppid());
  MUST(kill(getppid(), SIGSTOP));
  while (!file_has(MUST(open(status, O_RDONLY)), "(stopped)", 9)) usleep(1000);
  const int truth = open_truth();
  for (int refused = 0; refused < 10; refused += !offer_pass(truth)) make_pass();
  close(truth);
  since_sync = 0;
  MUST(kill(getppid(), SIGCONT));
}

static void move_to(int number) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu = number, &cpus);
  MUST(sched_setaffinity(0, sizeof cpus, &cpus));
  since_sync = 0;
}

static void note_trigger(void) {
  const int truth = open_truth();
  note("trigger", cpu, MUST(lseek(truth, 0, SEEK_END)));
  close(truth);
}

// As hardware shows a fault: the trace stops before the loop's return.
static void crash(void) {
  const uint64_t flow_update = 0xdd, disable = 0x01, offset_of_return = 5;
  make_pass();
  while (pass.bytes[--pass.size] != disable) continue;
  put(flow_update, 1), put(loop + offset_of_return, 8), put(disable, 1);
  const int truth = open_truth();
  while (!offer_pass(truth)) usleep(1000);
  raise(SIGSEGV);
}

static void cause_faults(void) {
  enum { kPages = 2000, kPageSize = 4096 };
  volatile char* memory = mmap(NULL, kPages * kPageSize, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MUST(madvise((void*)memory, kPages * kPageSize, MADV_NOHUGEPAGE));
  for (int page = 0; page < kPages; page++) memory[page * kPageSize] = 1;
}

static void take_step(const char* step) {
#define IS(word) (strcmp(step, word) == 0)
  if (atoi(step) > 0) emit(atoi(step));
  if (IS("cpu0") || IS("cpu1")) move_to(step[3] - '0');
  if (IS("unpadded")) alignment = 1;
  if (IS("kernel")) loop = pmu_state().kernel_loop;
  if (IS("overflow")) overflow();
  if (IS("usr2")) note_trigger(), MUST(kill(getppid(), SIGUSR2)), await_recording_of_last_pass();
  if (IS("rare")) note_trigger(), rare(), await_recording_of_last_pass();
  if (IS("crash")) crash();
  for (int turn = 0; IS("naps") && turn < 1000; turn++) emit(1), usleep(500);
  if (IS("kill")) await_recording_of_last_pass(), MUST(kill(getppid(), SIGKILL));
  if (IS("filter")) note("filter", pmu_state().filter_start - loop, pmu_state().filter_size);
  if (IS("faults")) cause_faults();
}

int main(int argc, char** argv) {
  alarm(kPatienceSeconds);
  name = argv[1];
  device = MUST(open("/dev/trace_pmu", O_RDWR));
  loop = (uint64_t)user_loop;
  move_to(0);
  for (int i = 2; i < argc; i++) take_step(argv[i]);
}

// steps STEP...: a program for the recorder's tests. Its parent is usually the recorder, which writes perf.data.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/kernel/guest/guest.h"

enum { kFaults = 5000 };

static long thread_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// By the thread's own clock, so that a busy machine gives as many samples.
#define SPINNER(name, milliseconds)                                                               \
  void name(void) {                                                                               \
    for (const long end = thread_milliseconds() + (milliseconds); thread_milliseconds() < end;) { \
      for (volatile int i = 0; i < 100000; i++) continue;                                         \
    }                                                                                             \
  }

SPINNER(hot, 120)
SPINNER(warm, 40)
SPINNER(hotter, 200)

void rare(void) {}

static void await_file(const char* path) {
  while (access(path, F_OK) != 0) usleep(1000);
}

static void* hot_thread(void* unused) {
  await_file("go");
  hot();
  return unused;
}

// Waits until the recording's header counts more than this many bytes of records, and returns how many.
static uint64_t await_data(uint64_t least) {
  const int file = MUST(open("perf.data", O_RDONLY));
  uint64_t size = 0;
  while (MUST(pread(file, &size, sizeof size, 48)) && size <= least) usleep(1000);
  close(file);
  return size;
}

// The recorder sleeps until this process has ended, so no record follows the loss.
static void fault_unwatched(void) {
  const pid_t recorder = getppid();
  int ends[2];
  MUST(pipe(ends));
  if (MUST(fork()) == 0) {
    close(ends[1]);
    MUST(read(ends[0], ends, 1));
    _exit(kill(recorder, SIGCONT));
  }
  MUST(kill(recorder, SIGSTOP));
  const long page = sysconf(_SC_PAGESIZE);
  volatile char* memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < kFaults; i++) {
    *memory = 1;
    madvise((void*)memory, page, MADV_DONTNEED);
  }
}

int main(int argc, char** argv) {
  alarm(120);
  pthread_t thread = 0;
  uint64_t data_size = 0;
  for (int i = 1; i < argc; i++) {
#define IS(word) (strcmp(argv[i], word) == 0)
    if (IS("hot")) hot();
    if (IS("warm")) warm();
    if (IS("hotter")) hotter();
    if (IS("rare")) rare();
    if (IS("getsid")) getsid(0);
    if (IS("sleep")) usleep(300000);
    if (IS("thread")) pthread_create(&thread, NULL, hot_thread, NULL);
    if (IS("join")) pthread_join(thread, NULL);
    if (IS("touch")) write_file(argv[++i], "", 0);
    if (IS("await")) await_file(argv[++i]);
    if (IS("measure")) data_size = await_data(0);
    if (IS("grow")) await_data(data_size + 4000);
    if (IS("signal")) MUST(kill(getppid(), atoi(argv[++i])));
    if (IS("pause")) pause();
    if (IS("fault")) fault_unwatched();
    if (IS("crash")) raise(SIGSEGV);
    if (IS("exit")) return atoi(argv[i + 1]);
  }
}

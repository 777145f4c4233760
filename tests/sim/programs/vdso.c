/* QEMU gives programs no vdso, so this library is loaded and recorded in its place. */
#include <time.h>

static volatile unsigned long ticks = 1;

int __vdso_clock_gettime(clockid_t clock, struct timespec* now) {
  do {
    ticks = ticks * 5 + clock;
  } while (ticks % 7 > 1);
  now->tv_sec = ticks >> 30;
  now->tv_nsec = ticks % 1000000000;
  return 0;
}

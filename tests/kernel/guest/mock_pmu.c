// Preloaded into perf. QEMU has no Intel PT, so its event opens as a dummy one, with an AUX area that stays empty.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kIntelPtType = 77 };  // as in the sysfs that record.py writes

static long intel_pt_event = -1;  // the machine has one cpu

__attribute__((constructor)) static void spare_children(void) { unsetenv("LD_PRELOAD"); }

static long real_syscall(long number, const long* a) {
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

long syscall(long sysno, ...) {
  long arguments[6];
  va_list list;
  va_start(list, sysno);
  for (int i = 0; i < 6; i++) arguments[i] = va_arg(list, long);
  va_end(list);
  const struct perf_event_attr* asked = (const struct perf_event_attr*)arguments[0];
  if (sysno != SYS_perf_event_open || asked->type != kIntelPtType) return real_syscall(sysno, arguments);

  struct perf_event_attr dummy = *asked;
  dummy.type = PERF_TYPE_SOFTWARE;
  dummy.size = sizeof dummy;
  dummy.config = PERF_COUNT_SW_DUMMY;
  dummy.aux_watermark = 0;
  arguments[0] = (long)&dummy;
  return intel_pt_event = real_syscall(sysno, arguments);
}

void* mmap64(void* addr, size_t len, int prot, int flags, int fd, off_t offset) {
  const int is_aux_area = fd >= 0 && fd == intel_pt_event && offset != 0;
  const long arguments[] = {(long)addr,
                            (long)len,
                            prot,
                            is_aux_area ? MAP_PRIVATE | MAP_ANONYMOUS : flags,
                            is_aux_area ? -1 : fd,
                            is_aux_area ? 0 : offset};
  return (void*)real_syscall(SYS_mmap, arguments);
}

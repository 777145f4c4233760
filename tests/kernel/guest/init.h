// What the first process of an emulated machine does, whatever its job.
#pragma once

#include <sys/mount.h>
#include <sys/reboot.h>

#include "tests/kernel/guest/guest.h"

static inline void mount_system(void) {
  MUST(mount("proc", "/proc", "proc", 0, NULL));
  MUST(mount("sysfs", "/sys", "sysfs", 0, NULL));
  MUST(mount("devtmpfs", "/dev", "devtmpfs", 0, NULL));
}

static inline void load_module(const char* path) { MUST(syscall(SYS_finit_module, MUST(open(path, O_RDONLY)), "", 0)); }

// The kernel refines the TSC's frequency a second after it boots. perf reads the frequency only once.
static inline void await_final_clock(void) {
  for (char name[16] = ""; strcmp(name, "tsc\n") != 0; usleep(50000)) {
    const int file = MUST(open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY));
    name[MUST(read(file, name, sizeof name - 1))] = '\0';
    MUST(close(file));
  }
}

static inline void save_results_and_stop(void) {
  run((char*[]){"/bin/tar", "--create", "--numeric-owner", "--file=/dev/nvme0n1", "--directory=/out", ".", NULL});
  sync();
  MUST(reboot(RB_AUTOBOOT));
}

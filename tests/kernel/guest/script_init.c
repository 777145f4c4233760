// The first process of the machine in which recorders are tested. It loads the test PMU, and runs /cases.sh.
#include <sys/stat.h>

#include "tests/kernel/guest/init.h"

int main(void) {
  mount_system();
  MUST(mount("tmpfs", "/small", "tmpfs", 0, "size=32k"));
  MUST(chmod("/out", 0777));
  load_module("/trace_pmu.ko");
  await_final_clock();
  // The script may leave orphans, so this waits for it alone.
  const pid_t shell = MUST(fork());
  if (shell == 0) MUST(execl("/bin/sh", "sh", "/cases.sh", NULL));
  MUST(waitpid(shell, NULL, 0));
  while (wait(NULL) > 0) continue;
  save_results_and_stop();
}

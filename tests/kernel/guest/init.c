// The emulated machine's first process. It records the job with perf, and writes /out to the disk as a tar file.
#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "tests/kernel/guest/init.h"

static void mount_all(void) {
  mount_system();
  MUST(mount("/pmus", "/sys/bus/event_source/devices", NULL, MS_BIND, NULL));
  load_module("/overlay.ko");
  MUST(mount("overlay", "/merged", "overlay", 0, "lowerdir=/lower,upperdir=/upper,workdir=/work"));
}

// It looks at an argument, as container profiles do. Otherwise the kernel would cache its answers and never run it.
static void install_seccomp_filter(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x7badf00d, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_LOG),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof filter / sizeof *filter, filter}));
}

static void open_sockets(void) {
  int ends[2];
  MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
  MUST(dup2(ends[0], kSendingSocket));
  MUST(dup2(ends[1], kReceivingSocket));
}

static void save_vdso(void) {
  const Elf64_Ehdr* vdso = (const Elf64_Ehdr*)getauxval(AT_SYSINFO_EHDR);
  write_file("/out/[vdso]", vdso, vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize);
}

int main(void) {
  mount_all();
  await_final_clock();
  open_sockets();
  // perf copies kcore from the first to the last symbol of generated code. A seccomp filter has no symbol, so it
  // goes between two programs that have.
  load_bpf_program("before", 1);
  install_seccomp_filter();
  load_bpf_program("after", 2);

  MUST(setenv("LD_PRELOAD", "/mock_pmu.so", 1));
  run((char*[]){"/usr/bin/perf", "record", "--kcore", "--all-cpus", "--no-buildid-cache", "-e", "intel_pt//", "-o",
                "/out/perf.data", "/job", NULL});
  MUST(unsetenv("LD_PRELOAD"));
  save_vdso();
  save_results_and_stop();
}

/* Lets the simulator record a program that faults: include this, or compile with `-include`.
 *
 * QEMU does not tell a plugin of a fault, nor where it was. So a handler does, by write(-2, PC, 0), and exits. The
 * plugin takes the handler out of the capture, and the simulated kernel kills the process at that address. */
#pragma once

#define _GNU_SOURCE 1
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* Up to its first system call it must be one block of QEMU's: no branch, and no end of a page. */
__attribute__((aligned(64))) static void announce_fault(int number, siginfo_t* info, void* context) {
  (void)number;
  (void)info;
#ifdef __aarch64__
  register long pc __asm__("x1") = ((ucontext_t*)context)->uc_mcontext.pc;
  __asm__ volatile("mov x8, %1; mov x0, -2; mov x2, 0; svc 0; mov x8, %2; mov x0, 0; svc 0" ::"r"(pc), "i"(SYS_write),
                   "i"(SYS_exit_group));
#else
  __asm__ volatile("syscall; mov %4, %%eax; xor %%edi, %%edi; syscall" ::"a"(SYS_write), "D"(-2L),
                   "S"(((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP]), "d"(0), "i"(SYS_exit_group));
#endif
}

__attribute__((constructor)) static void catch_faults(void) {
  const struct sigaction action = {.sa_sigaction = announce_fault, .sa_flags = SA_SIGINFO};
  const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) sigaction(signals[i], &action, NULL);
}

/* usage: runtime jit|vdso
 * Runs x86-64 code that is in no ordinary file: generated code, or the stand-in for the vdso. */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/sim/programs/keep.h"

typedef unsigned Generated(unsigned argument, unsigned (*helper)(unsigned));

/* xor eax, eax; 1: add eax, edi; dec edi; jnz 1b; ret */
static const unsigned char kSum[] = {0x31, 0xc0, 0x01, 0xf8, 0xff, 0xcf, 0x75, 0xfa, 0xc3};
/* xor eax, eax; 1: shr edi, 1; jnc 2f; inc eax; 2: test edi, edi; jnz 1b; ret */
static const unsigned char kCountBits[] = {0x31, 0xc0, 0xd1, 0xef, 0x73, 0x02, 0xff,
                                           0xc0, 0x85, 0xff, 0x75, 0xf6, 0xc3};
/* push rax; call rsi; pop rcx; ret */
static const unsigned char kCallHelper[] = {0x50, 0xff, 0xd6, 0x59, 0xc3};

static KEEP unsigned helper(unsigned value) { return value * 3 + 1; }

static KEEP unsigned compile_and_run(unsigned char* where, const unsigned char* code, size_t size, const char* name) {
  for (size_t i = 0; i < size; i++) where[i] = code[i];
  syscall(SYS_write, -1, where, size, name); /* tells the capture plugin */
  unsigned sum = 0;
  for (unsigned i = 1; i <= 100; i++) sum += ((Generated*)where)(i, helper);
  return sum;
}

static KEEP int run_jit(void) {
  unsigned char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  unsigned sum = compile_and_run(page, kSum, sizeof kSum, "jit_sum");
  sum += compile_and_run(page + 64, kCallHelper, sizeof kCallHelper, "jit_call_helper");
  sum += compile_and_run(page, kCountBits, sizeof kCountBits, "jit_count_bits"); /* replaces jit_sum */
  return sum == 0;
}

static KEEP int run_vdso(void) {
  void* vdso = dlopen(BESIDE("vdso.so"), RTLD_NOW);
  if (!vdso) return 1;
  int (*get_time)(clockid_t, struct timespec*) = dlsym(vdso, "__vdso_clock_gettime");
  struct timespec now;
  for (int i = 0; i < 200; i++) get_time(CLOCK_MONOTONIC, &now);
  return 0;
}

int main(int argc, char** argv) { return argc == 2 && strcmp(argv[1], "jit") == 0 ? run_jit() : run_vdso(); }

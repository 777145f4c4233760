/* usage: launcher PROGRAM ARGS... [-- PROGRAM ARGS...]...
 * Starts each program with fork and exec, forks once without exec, and loads two libraries one
 * after the other at the same address. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sim/programs/work.h"

static unsigned run_library(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (!library) abort();
  unsigned sum = ((unsigned (*)(unsigned))dlsym(library, "library_run"))(7);
  dlclose(library);
  return sum;
}

int main(int argc, char** argv) {
  for (int first = 1, end; first < argc; first = end + 1) {
    for (end = first; end < argc && strcmp(argv[end], "--") != 0;) end++;
    argv[end] = NULL;
    if (!fork()) {
      work(first);
      execv(argv[first], argv + first);
      _exit(1);
    }
  }
  if (!fork()) return run_library(BESIDE("libsecond.so")) + work(1) == 0;
  printf("%u\n", run_library(BESIDE("libfirst.so")));
  printf("%u\n", run_library(BESIDE("libsecond.so")));
  while (wait(NULL) > 0) work(2);
  return 0;
}

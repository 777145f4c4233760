#pragma once

/* A file beside the program. For a relative path, dlopen() would copy the folder's name, which differs by build. */
#define BESIDE(name) "/proc/self/cwd/" name

/* Keeps a function whole and called as written, so that tests know its calls from the source. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#pragma once

/* Keeps a function whole and called as written, so that tests know its calls from the source. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

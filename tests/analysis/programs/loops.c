// Loops whose trips are known. With -DEDITED it is the same program some commits later.
#include <setjmp.h>

#define KEEP __attribute__((noipa))

volatile int sink;

#ifdef EDITED
KEEP void added(void) { sink = sink * 7 + 3; }
#line 100
#endif

KEEP int one(void) { return 1; }
KEEP int two(void) { return sink + 2; }

static inline __attribute__((always_inline)) void step(int i) {
  sink ^= i;  // STEP
#ifdef EDITED
  for (int k = 0; k < 5; k++) sink = sink * 3 >> 1;  // SLOWER
#line 200
#endif
  sink += i << 3;  // MOVED
}

KEEP void nested(int rows, int columns) {
  for (int row = 0; row < rows; row++) {
    for (int i = 0; i < columns; i++) step(i);  // CALLS_STEP
  }
}

KEEP void dispatch(int (*const* functions)(void), int count) {
  for (int i = 0; i < count; i++) sink = functions[i]();
}

// Each visit is interrupted by those of its callees.
KEEP void recurse(int depth) {
  for (int i = 0; i < depth; i++) recurse(depth - 1);
}

// The function's first instruction is the head.
void count_down(int count);
__asm__(".type count_down, @function\ncount_down: dec %edi; jnz count_down; ret\n.size count_down, . - count_down");

static jmp_buf* way_out;

KEEP void jump_if(int condition) {
  if (condition) longjmp(*way_out, 1);
}

// The inner visit is left by a long jump, after which the outer one goes on.
KEEP void escape(volatile int depth, int rounds) {
  for (int i = 0; i < rounds; i++) {
    extern void try_escape(int rounds);
    jump_if(i == 1 + 9 * depth);
    if (depth != 0) try_escape(rounds);
  }
}

KEEP void try_escape(int rounds) {
  jmp_buf here;
  way_out = &here;
  if (setjmp(here) == 0) escape(0, rounds);
}

int main(void) {
  static int (*const functions[])(void) = {one, two, one, one};
  void (*volatile indirect)(int) = count_down;
  for (int i = 0; i < 30; i++) nested(4, i % 10 != 0 ? 3 : 1000);
  for (int i = 0; i < 5; i++) dispatch(functions, 4);
  recurse(4);
  count_down(7);
  indirect(9);
  escape(1, 5);
#ifdef EDITED
  added();
#endif
}

// The defences against speculation that call without meaning to return, and calls through the PLT.
#include <stdio.h>

#define KEEP __attribute__((noipa))

volatile int sink;

KEEP void after(void) { sink++; }

// As Linux fills the return stack buffer, since 5.19 and before.
KEEP void fill_with_int3(void) {
  __asm__ volatile(".rept 16; call 1f; int3; 1:; .endr; add $128, %%rsp" ::: "memory");
  after();
}

KEEP void fill_with_loops(void) {
  __asm__ volatile(".rept 16; call 2f; 1: pause; lfence; jmp 1b; 2:; .endr; add $128, %%rsp" ::: "memory");
  after();
}

// As Linux returns on AMD cpus.
void safe_return(void);
__asm__(
    ".text; .type safe_return, @function; safe_return: call drop_and_return; ud2; .size safe_return, . - safe_return\n"
    ".type drop_and_return, @function; drop_and_return: lea 8(%rsp), %rsp; ret; .size drop_and_return, 6\n");

KEEP void driver(int number) {
  char text[16];
  fill_with_int3();
  fill_with_loops();
  safe_return();
  sink += snprintf(text, sizeof text, "%d", number);
  after();
}

int main(void) {
  for (int i = 0; i < 10; i++) driver(i);
}

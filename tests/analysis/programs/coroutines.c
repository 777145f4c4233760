// Coroutines that all wait at the same address and do not take turns; a switch that ptdecode does not know; and a
// recursion that is too deep.
#include <stdlib.h>
#include <ucontext.h>

#define KEEP __attribute__((noipa))

volatile int sink;
ucontext_t contexts[3];
int running;

KEEP void switch_to(int next) {
  const int previous = running;
  swapcontext(&contexts[previous], &contexts[running = next]);
}

KEEP void leaf_a(void) { sink++; }
KEEP void leaf_b(void) { sink++; }

KEEP void coroutine_a(void) {
  for (int i = 0;; i++) switch_to(i % 3 == 0 ? 2 : 0), leaf_a();
}

KEEP void coroutine_b(void) {
  for (int i = 0;; i++) switch_to(i % 2), leaf_b();
}

KEEP void run_coroutines(void) {
  for (int i = 1; i < 3; i++) {
    getcontext(&contexts[i]);
    contexts[i].uc_stack = (stack_t){malloc(1 << 16), 0, 1 << 16};
    makecontext(&contexts[i], i == 1 ? coroutine_a : coroutine_b, 0);
  }
  for (int i = 0; i < 50; i++) switch_to(1 + i % 5 % 2);
}

void jump_away(void);
__asm__(
    ".text; .type jump_away, @function; jump_away: lea 1f(%rip), %rax; jmp *%rax; .size jump_away, . - jump_away\n"
    ".type elsewhere, @function; elsewhere: nop; 1: ret; .size elsewhere, . - elsewhere\n");

KEEP void recurse(int depth) { depth == 0 ? leaf_a() : recurse(depth - 1); }

int main(int count, char** arguments) {
  if (count == 1) run_coroutines();
  if (count == 2) jump_away();
  if (count == 3) recurse(atoi(arguments[2]));
}

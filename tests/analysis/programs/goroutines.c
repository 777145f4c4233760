// A model of Go's scheduler, with its names and its ways of switching stacks. The real one starts threads whose timing
// varies, so it cannot give a test the same trace every time.
#include <pthread.h>
#include <stdlib.h>

#define NAMED(name) __asm__(name) __attribute__((noipa))
#define KEEP __attribute__((noipa))

typedef struct G {
  void *sp, *pc;
  long saved[6];  // the registers that a callee must keep
  struct G* next;
} G;

G *current, *first, *last, host;
char* scheduler_sp;
volatile int sink, preempt;

void mcall(void (*function)(void)) __asm__("runtime.mcall");
void morestack(void) __asm__("runtime.morestack.abi0");
void systemstack(void (*function)(void)) __asm__("runtime.systemstack.abi0");
void gogo(G* g);
void goexit(void) __asm__("runtime.goexit.abi0");
int save(G* g) __attribute__((returns_twice));

__asm__(
    ".macro function name; .type \\name, @function; \\name:; .endm\n"
    ".macro end name; .size \\name, . - \\name; .endm\n"
    ".macro save_in g; lea 8(%rsp), %rax; mov %rax, (\\g); mov (%rsp), %rax; mov %rax, 8(\\g); mov %rbx, 16(\\g)\n"
    "  mov %rbp, 24(\\g); mov %r12, 32(\\g); mov %r13, 40(\\g); mov %r14, 48(\\g); mov %r15, 56(\\g); .endm\n"
    ".text\n"
    "function save; save_in %rdi; xor %eax, %eax; ret; end save\n"
    "function runtime.mcall; mov current(%rip), %rsi; save_in %rsi; mov scheduler_sp(%rip), %rsp; call *%rdi; ud2\n"
    "end runtime.mcall\n"
    "function runtime.morestack.abi0; mov current(%rip), %rsi; save_in %rsi; mov scheduler_sp(%rip), %rsp\n"
    "  call runtime.newstack; ud2; end runtime.morestack.abi0\n"
    "function runtime.systemstack.abi0; push %rbx; mov %rsp, %rbx; mov scheduler_sp(%rip), %rsp; call *%rdi\n"
    "  mov %rbx, %rsp; pop %rbx; ret; end runtime.systemstack.abi0\n"
    "function gogo; mov (%rdi), %rsp; mov 16(%rdi), %rbx; mov 24(%rdi), %rbp; mov 32(%rdi), %r12; mov 40(%rdi), %r13\n"
    "  mov 48(%rdi), %r14; mov 56(%rdi), %r15; mov $1, %eax; jmp *8(%rdi); end gogo\n"
    "function runtime.goexit.abi0; nop; call runtime.goexit1; ud2; end runtime.goexit.abi0\n");

KEEP void ready(G* g) {
  g->next = NULL;
  *(first != NULL ? &last->next : &first) = g;
  last = g;
}

// Now and then it skips a goroutine, so that they do not simply take turns.
void schedule(void) NAMED("runtime.schedule");
void schedule(void) {
  static unsigned turn;
  if (first == NULL) gogo(&host);
  if (++turn % 3 == 0 && first->next != NULL) {
    G* skipped = first;
    first = first->next;
    ready(skipped);
  }
  current = first;
  first = first->next;
  gogo(current);
}

void gosched_impl(void) NAMED("runtime.goschedImpl");
void gosched_impl(void) {
  ready(current);
  schedule();
}

void newstack(void) NAMED("runtime.newstack");
void newstack(void) { preempt ? gosched_impl() : gogo(current); }

void goexit1(void) NAMED("runtime.goexit1");
void goexit1(void) { mcall(schedule); }

void gopark(void) NAMED("runtime.gopark");
void gopark(void) { mcall(gosched_impl); }

G deferring;
void recovery(void) NAMED("runtime.recovery");
void recovery(void) { gogo(&deferring); }

KEEP void go(void (*function)(void)) {
  enum { kSize = 1 << 16 };
  G* g = calloc(1, kSize);
  g->sp = (char*)g + kSize - 8;
  *(void**)g->sp = (char*)goexit + 1;
  g->pc = function;
  ready(g);
}

KEEP void receive(void) { gopark(); }
KEEP void leaf_a(void) { sink++; }
KEEP void leaf_b(void) { sink++; }
KEEP void on_system_stack(void) { sink++; }
KEEP void after_growth(void) { sink++; }
KEEP void after_preemption(void) { sink++; }
KEEP void after_recovery(void) { sink++; }
KEEP void after_moving(void) { sink++; }
KEEP void fail(void) { mcall(recovery); }

KEEP void stage_a(void) {
  for (int i = 0; i < 2000; i++) receive(), leaf_a();
}

KEEP void stage_b(void) {
  for (int i = 0; i < 2000; i++) receive(), leaf_b();
}

KEEP void odd_jobs(void) {
  systemstack(on_system_stack);
  morestack();
  after_growth();
  preempt = 1;
  morestack();
  after_preemption();
  if (save(&deferring) == 0) fail();
  after_recovery();
}

G* moving;
KEEP void set_aside(void) {
  moving = current;
  schedule();
}
KEEP void wait_for_another_thread(void) { mcall(set_aside); }
KEEP void mover(void) {
  wait_for_another_thread();
  after_moving();
}

KEEP void* run(void* unused) {
  if (save(&host) == 0) schedule();
  return unused;
}

int main(void) {
  static char scheduler_stack[1 << 16] __attribute__((aligned(16)));
  scheduler_sp = scheduler_stack + sizeof scheduler_stack;
  go(stage_a), go(stage_b), go(odd_jobs), go(mover);
  run(NULL);

  pthread_t thread;
  ready(moving);
  pthread_create(&thread, NULL, run, NULL);
  pthread_join(thread, NULL);
}

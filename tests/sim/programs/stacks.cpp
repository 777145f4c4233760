// usage: stacks [SCENARIO]
// Control flow that upsets a tracker of call stacks. Without an argument, every scenario runs.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "tests/sim/programs/keep.h"

namespace {

volatile unsigned sink;
std::jmp_buf escape;
ucontext_t scheduler;
std::array<ucontext_t, 2> coroutines;

// A statement after a call keeps the compiler from making it a tail call.
void use(unsigned value) { sink = sink + value; }

}  // namespace

extern "C" {

KEEP void spin(unsigned rounds) {
  for (unsigned i = 0; i < rounds; i++) use(i);
}

KEEP unsigned tail_odd(unsigned n);
KEEP unsigned tail_even(unsigned n) { return n == 0 ? 1 : tail_odd(n - 1); }
KEEP unsigned tail_odd(unsigned n) { return n == 0 ? 0 : tail_even(n - 1); }
KEEP void tail_second(unsigned rounds) { spin(rounds + 1); }
KEEP void tail_first(unsigned rounds) { tail_second(rounds + 1); }

KEEP void run_tail_calls() {
  for (int i = 0; i < 10; i++) tail_first(20);
  use(tail_even(9999));
}

// The first call of each function goes through the loader's resolver.
KEEP long plt_tail_call(const char* text) { return std::strtol(text, nullptr, 10); }

KEEP void run_plt() {
  for (int i = 0; i < 20; i++) use(getppid() + plt_tail_call("1234"));
}

KEEP void clean_up() { use(1); }

KEEP void thrower(unsigned depth) {
  struct Guard {
    ~Guard() { clean_up(); }
  };
  const Guard guard;
  if (depth == 0) throw depth;
  thrower(depth - 1);
}

KEEP void after_catch() { spin(10); }

KEEP void run_exceptions() {
  for (unsigned depth = 0; depth < 3; depth++) {
    try {
      thrower(depth);
    } catch (const unsigned& value) {
      after_catch();
      use(value);
    }
  }
}

KEEP void jumper(int depth) {
  if (depth == 0) std::longjmp(escape, 1);
  if (depth > 0) jumper(depth - 1);
  use(depth);
}

KEEP void after_longjmp() { spin(10); }

KEEP void try_jumper(int depth) {
  if (setjmp(escape) == 0) jumper(depth);
  after_longjmp();
  use(1);
}

KEEP void run_longjmp() {
  for (int depth : {0, 3, 100}) try_jumper(depth);
}

KEEP void in_handler() { spin(10); }

KEEP void signal_handler(int number) {
  in_handler();
  if (number == SIGUSR2) std::longjmp(escape, 1);
  use(number);
}

// On arm64 the C library leaves the trampoline to the vdso, which QEMU lacks.
#ifdef __aarch64__
void signal_trampoline();
asm(".text\n.type signal_trampoline, %function\nsignal_trampoline: mov x8, 139\n svc 0\n.size signal_trampoline, 8");

void handle_signal(int number) {
  constexpr uintptr_t kRestorer = 0x04000000;
  const std::array<uintptr_t, 4> action{reinterpret_cast<uintptr_t>(signal_handler), kRestorer,
                                        reinterpret_cast<uintptr_t>(signal_trampoline), 0};
  syscall(SYS_rt_sigaction, number, &action, nullptr, 8);
}
#else
void handle_signal(int number) { std::signal(number, signal_handler); }
#endif

KEEP void send_signal(int number) { use(kill(getpid(), number)); }
KEEP void after_signal() { spin(10); }

KEEP void try_signal(int number) {
  if (setjmp(escape) == 0) send_signal(number);
  after_signal();
  use(1);
}

KEEP void run_signals() {
  handle_signal(SIGUSR1);
  handle_signal(SIGUSR2);
  for (int number : {SIGUSR1, SIGUSR1, SIGUSR1, SIGUSR2}) try_signal(number);
}

KEEP void yield(int self) { use(swapcontext(&coroutines[self], &scheduler)); }
KEEP void produce() { spin(30); }
KEEP void consume() { spin(50); }

KEEP void producer() {
  for (int i = 0; i < 5; i++) {
    produce();
    yield(0);
  }
}

KEEP void consumer() {
  for (int i = 0; i < 5; i++) {
    consume();
    yield(1);
  }
}

KEEP void resume(int which) { use(swapcontext(&scheduler, &coroutines[which])); }

KEEP void run_coroutines() {
  constexpr size_t kStackSize = 1 << 20;
  for (int i = 0; i < 2; i++) {
    getcontext(&coroutines[i]);
    coroutines[i].uc_stack.ss_sp =
        mmap(nullptr, 2 * kStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    coroutines[i].uc_stack.ss_size = kStackSize;
    coroutines[i].uc_link = &scheduler;
    makecontext(&coroutines[i], i == 0 ? producer : consumer, 0);
  }
  for (int turn = 0; turn < 12; turn++) resume(turn % 2);
}

KEEP void parse_request() { spin(40); }

KEEP void rebuild_cache() {
  for (int i = 0; i < 20; i++) spin(1000);
}

// Of its 50 calls, the 38th is far slower than the rest.
KEEP void handle_request(int number) {
  parse_request();
  if (number == 37) rebuild_cache();
  use(number);
}

KEEP void run_slow_call() {
  for (int number = 0; number < 50; number++) handle_request(number);
}

}  // extern "C"

template <class T, int N>
struct Ring {
  static KEEP T fill(T value) {
    spin(N);
    return value + N;
  }
};

KEEP void markup() asm("\"</script><b>bold&amp</b>\"");
void markup() {
  spin(200);
  use(1);
}

extern "C" KEEP void run_names() {
  for (int i = 0; i < 5; i++) {
    markup();
    use(Ring<unsigned long, 300>::fill(i));
  }
}

int main(int argc, char** argv) {
  struct Scenario {
    std::string_view name;
    void (*run)();
  };
  static constexpr std::array<Scenario, 8> kScenarios{{{"tail", run_tail_calls},
                                                       {"plt", run_plt},
                                                       {"exceptions", run_exceptions},
                                                       {"longjmp", run_longjmp},
                                                       {"signals", run_signals},
                                                       {"coroutines", run_coroutines},
                                                       {"slow", run_slow_call},
                                                       {"names", run_names}}};
  for (const Scenario& scenario : kScenarios) {
    if (argc == 1 || scenario.name == argv[1]) scenario.run();
  }
  return 0;
}

// Replays captured user code on one cpu, and injects interrupts and losses of trace.
#pragma once

#include "tests/sim/machine/cpu.h"

namespace ptdecode::sim {

class UserReplay {
 public:
  // After Syscall the instruction has retired, but the kernel has not been entered. After Pause, call run() again.
  enum class Stop : uint8_t { Syscall, Interrupt, Pause, Fault };

  UserReplay(World& world, Cpu& cpu);

  // Finds where the task goes on after a stay in the kernel: that may be a new program or a signal handler.
  // Returns whether this enters a function.
  bool prepare_return();
  Stop run();
  // Ends an overflow, if there is one. `pc` is 0 in an untraced kernel.
  void end_overflow(Pc pc);

 private:
  bool step(size_t count);
  void fetch_block();
  void follow_stack(const Insn& insn, const Location& from, const Location& to);
  void side_effects(const Insn& insn, uint64_t ip);
  void abort_transaction(uint64_t ip, uint64_t handler);
  void start_loss();
  void schedule_loss();

  World& world_;
  Cpu& cpu_;
  // In instructions.
  uint64_t until_interrupt_, until_loss_ = kNever, until_recovery_ = kNever, undisturbed_ = 0;
};

}  // namespace ptdecode::sim

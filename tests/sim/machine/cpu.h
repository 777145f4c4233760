// One core. It keeps time, and tells both the trace unit and the truth about each thing that it executes.
#pragma once

#include "tests/sim/machine/world.h"

namespace ptdecode::sim {

class Cpu {
 public:
  Cpu(World& world, int index, uint64_t start, Task& idle);

  Task& task() const { return *task_; }
  void set_task(Task& task);
  TraceUnit& unit() const { return *unit_; }
  Context context() const { return {task_->process->pid, task_->tid, number_, queue(), now_, core_ratio_}; }

  uint64_t now() const { return now_; }
  void spend_ticks(uint64_t ticks);
  void spend_ns(uint64_t low, uint64_t high) { spend_ticks(world_.clock.ticks(world_.random.between(low, high))); }
  // Keeps a sideband record that changes how the trace is decoded apart from the code on either side, because time in
  // the trace is only as fine as MTC.
  void settle();
  // The clocks of the trace stop meanwhile. `ip` is that of a traced MWAIT, or 0.
  void sleep_until(uint64_t when, uint64_t ip);

  void start_trace();
  void stop_trace(uint64_t aux_flags = 0);

  // `from` gives the function, bias and instruction set. Task::stack must be that of the instructions for retire(),
  // and that of the target for the others.
  void retire(std::span<const Insn> insns, const Location& from);
  void transfer(const Insn& insn, const Location& from, const Location& to);
  void begin(Pc pc);
  void interrupt(Pc resume, uint64_t handler);
  void note_branch(BranchKind kind, uint64_t from, uint64_t to);
  void note_entry(BranchKind kind, const Function& function);

 private:
  int queue() const { return world_.settings.per_thread ? task_->queue : index_; }
  bool filtered_out(uint64_t ip) const;
  void change_frequency();

  World& world_;
  int index_, number_;
  uint64_t now_, fraction_ = 0, core_ratio_;
  Task* task_ = nullptr;
  TraceUnit* unit_ = nullptr;  // null while an untraced idle task runs
};

}  // namespace ptdecode::sim

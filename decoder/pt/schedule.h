#pragma once

#include <algorithm>

#include "decoder/flow/context.h"

namespace ptdecode::pt {

/// Follows the sideband as the trace's time passes: which task runs now. Nothing is ever undone, though time can
/// step back.
class Schedule {
 public:
  Schedule() = default;

  /// That of a virtual cpu, which a thread of the host runs. It goes by `guest`, whatever context it is given.
  Schedule(const Context& guest, const Task& host) : guest_(&guest), first_{0, host.pid, host.tid} {}

  bool in_guest() const { return guest_ != nullptr; }
  bool is_of(const Context& guest, const Task& host) const { return guest_ == &guest && first_.tid == host.tid; }
  const Context& own_context(const Context* queue) const { return guest_ != nullptr ? *guest_ : *queue; }

  /// Whether an early switch waits for `pass_switch`.
  bool holding() const { return holding_; }

  const Task& task() const { return task_; }

  /// Before this tick, `advance` changes nothing while the flow goes on.
  u64 until() const { return until_; }

  /// Applies the sideband up to `tick`. While `in_flow`, an early switch waits for `pass_switch`.
  void advance(const Context& context, u64 tick, bool in_flow) {
    if (tick >= until_ || (holding_ && !in_flow)) look_up(own_context(&context), tick, in_flow);
  }

  /// The kernel has branched to its context switch, at `tick`. Returns the time after it, which is that of the
  /// switch's record if the trace's clock had not reached it.
  u64 pass_switch(const Context& queue, u64 tick) {
    const Context& context = own_context(&queue);
    const std::span<const Switch> switches = context.switches();
    if (!holding_ && applied_ < switches.size() && switches[applied_].early &&
        (!in_guest() || switches[applied_].tick - tick < kMostGuestLag)) {
      tick = switches[applied_].tick;
    }
    look_up(context, tick, false);
    return tick;
  }

  /// For a buffer that names its own thread.
  void assign(const Task& task) {
    task_ = task;
    until_ = kNever;
  }

  /// Leaves out `horizon_`: between the last change and `until_`, any value leads to the same.
  bool operator==(const Schedule& other) const {
    return task_ == other.task_ && until_ == other.until_ && applied_ == other.applied_ && holding_ == other.holding_ &&
           guest_ == other.guest_ && first_.tid == other.first_.tid;
  }

 private:
  /// A guest's records come from another recording, which may have begun later. One that is more ticks than this ahead
  /// of the clock tells of a later switch.
  static constexpr u64 kMostGuestLag = 1 << 20;

  void look_up(const Context& context, u64 tick, bool in_flow) {
    // Where a trace starts, an earlier switch is over: waiting for it would give the trace to the thread before.
    in_flow = in_flow && horizon_ != 0;
    horizon_ = std::max(horizon_, tick);
    const std::span<const Switch> switches = context.switches();
    const size_t due = std::ranges::upper_bound(switches, horizon_, {}, &Switch::tick) - switches.begin();
    holding_ = in_flow && context.holds_early_switches() && due > applied_ && switches[due - 1].early;
    applied_ = due - static_cast<size_t>(holding_);
    const Switch running = applied_ != 0 ? switches[applied_ - 1] : first_;
    const Context::Scope scope = context.scope(running.pid, running.tid, horizon_);
    task_ = scope.task;
    until_ = std::min(scope.until, due < switches.size() ? switches[due].tick : kNever);
  }

  const Context* guest_ = nullptr;
  Switch first_;  ///< who runs before the first switch
  Task task_;
  u64 horizon_ = 0;
  u64 until_ = 0;
  size_t applied_ = 0;  ///< switches
  bool holding_ = false;
};

}  // namespace ptdecode::pt

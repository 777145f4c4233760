#pragma once

#include "analysis/stacks/waiting_stacks.h"

namespace ptdecode {

/// The one call to which a run is limited: that of `function` which starts after so many of its thread's instructions.
struct ChosenCall {
  u64 instructions_before = 0;
  std::string function;
};

/// The stack that a thread runs on, and the ways in which it changes to another. It knows no rules for when to do so.
class StackSwitcher final : CallGate {
 public:
  StackSwitcher(StackPool& pool, const TracedThread& thread) : pool_(pool), thread_(thread) {}

  /// False until the thread runs, and after `finish`.
  bool has_stack() const { return active_ != nullptr; }
  bool has_frames() const { return active_ && active_->depth() != 0; }
  Stack& active() { return *active_; }
  const Stack& active() const { return *active_; }

  const FunctionNames& functions() const { return pool_.functions; }
  StackDoubts& doubts() { return pool_.doubts; }

  /// Where coroutines wait from now on. It must outlive this.
  void share(WaitingStacks& waiting) { waiting_ = &waiting; }

  /// Whether the filters pass the thread now.
  void select(bool passes);
  bool selected() const { return passes_ && (!call_ || in_call_); }
  void limit_to(ChosenCall call) { call_ = std::move(call); }

  // Each of these leaves the thread on an empty stack, which `start` or a `resume` must follow.
  void suspend(bool movable);
  void discard();
  void cut_short();  ///< trace was lost; `bridge_gap` may return to the stack

  /// The first frame of the empty stack.
  void start(const Target& at, Arrival arrival);

  /// Goes on with the waiting stack that returns to `to`, if there is one; see WaitingStacks. The active one, unless it
  /// is empty, waits in turn. If it cannot be told yet which stack it is, a new one stands in for it, and each return
  /// from that one's outermost frame is another chance to join the two.
  bool resume_returning_to(const Target& to);
  bool resume_near(const Target& to) { return resume(waiting_->take_near(to, thread_)); }

  /// Execution leaves all frames. If it does so for a stack that was cut short, that stack goes on.
  bool bridge_gap(const Target& to);

  /// Ends all stacks. The thread can go on with new ones.
  void finish();

 private:
  friend class SavedTracker;

  void before_push(const Stack& stack, FunctionId function) override;
  void after_pop(const Stack& stack) override;
  void follow_selection();
  bool join_stand_in(const Target& to);
  void set_aside(std::unique_ptr<Stack> stack);
  void graft_onto(std::unique_ptr<Stack> earlier, size_t depth);
  bool resume(WaitingStacks::Resumed resumed);
  std::unique_ptr<Stack> switch_to(std::unique_ptr<Stack> next);
  std::unique_ptr<Stack> new_stack() { return std::make_unique<Stack>(pool_, thread_, selected()); }

  StackPool& pool_;
  const TracedThread& thread_;
  std::unique_ptr<Stack> active_;
  WaitingStacks* waiting_ = nullptr;
  std::vector<std::unique_ptr<Stack>> cut_short_;  ///< as they were before each gap, the oldest first
  WaitingStacks::Returns stand_in_returns_;  ///< if the active stack stands in for a waiting one: all that it made
  bool passes_ = true;

  std::optional<ChosenCall> call_;
  bool in_call_ = false;
  const Stack* call_stack_ = nullptr;  ///< set once the call has begun
  size_t call_depth_ = 0;              ///< of its caller
};

}  // namespace ptdecode

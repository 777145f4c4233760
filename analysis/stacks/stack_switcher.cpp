#include "analysis/stacks/stack_switcher.h"

#include <utility>

namespace ptdecode {
namespace {

constexpr size_t kMaxCutShort = 8;

}  // namespace

void StackSwitcher::select(bool passes) {
  if (std::exchange(passes_, passes) != passes) follow_selection();
}

void StackSwitcher::follow_selection() {
  if (!active_ || active_->running() == selected()) return;
  if (selected()) return active_->start_clock();
  active_->stop_clock();
  active_->interrupt();
}

void StackSwitcher::before_push(const Stack& stack, FunctionId function) {
  if (!call_ || call_stack_ != nullptr || thread_.instructions != call_->instructions_before) return;
  if (pool_.functions[function].name != call_->function) return;
  call_stack_ = &stack;
  call_depth_ = stack.depth();
  in_call_ = true;
  follow_selection();
}

void StackSwitcher::after_pop(const Stack& stack) {
  if (!in_call_ || &stack != call_stack_ || stack.depth() != call_depth_) return;
  in_call_ = false;
  follow_selection();
}

std::unique_ptr<Stack> StackSwitcher::switch_to(std::unique_ptr<Stack> next) {
  if (active_) active_->stop_clock();
  stand_in_returns_.clear();
  next->move_to(thread_, call_ ? this : nullptr);
  if (selected()) next->start_clock();
  return std::exchange(active_, std::move(next));
}

void StackSwitcher::suspend(bool movable) {
  if (!stand_in_returns_.empty()) ++pool_.doubts.unknown_targets;  // it waits again, and was never recognised
  waiting_->add(switch_to(new_stack()), movable);
}

void StackSwitcher::discard() {
  if (const std::unique_ptr<Stack> previous = switch_to(new_stack())) previous->finish();
}

void StackSwitcher::cut_short() {
  if (!has_frames()) return;
  if (cut_short_.size() == kMaxCutShort) {  // the oldest has the outermost frames, so it stays
    cut_short_[0]->lose(cut_short_[1]->clock().time);
    cut_short_[1]->finish();
    cut_short_.erase(cut_short_.begin() + 1);
  }
  cut_short_.push_back(switch_to(new_stack()));
}

void StackSwitcher::start(const Target& at, Arrival arrival) {
  if (!active_) discard();
  active_->enter(at, arrival, Link::Unknown, 0);
}

void StackSwitcher::set_aside(std::unique_ptr<Stack> stack) {
  if (stack->depth() == 0) return stack->finish();
  waiting_->add(std::move(stack), false);
}

bool StackSwitcher::resume(WaitingStacks::Resumed resumed) {
  if (!resumed.stack) return false;
  set_aside(switch_to(std::move(resumed.stack)));
  active_->pop_to(resumed.depth, true);
  return true;
}

bool StackSwitcher::resume_returning_to(const Target& to) {
  if (!stand_in_returns_.empty() && !active_->has_caller()) return join_stand_in(to);
  WaitingStacks::Resumed resumed = waiting_->take_returning({to.address}, to, thread_);
  if (!resumed.undecided) return resume(std::move(resumed));
  set_aside(switch_to(new_stack()));
  start(to, Arrival::Unseen);
  stand_in_returns_ = {to.address};
  return true;
}

bool StackSwitcher::join_stand_in(const Target& to) {
  stand_in_returns_.push_back(to.address);
  WaitingStacks::Resumed resumed = waiting_->take_returning(stand_in_returns_, to, thread_);
  if (!resumed.undecided) stand_in_returns_.clear();
  if (!resumed.stack) return false;
  graft_onto(std::move(resumed.stack), resumed.depth);
  return true;
}

/// The active stack's outermost frame is left, and turns out to have been called at this depth of another.
void StackSwitcher::graft_onto(std::unique_ptr<Stack> earlier, size_t depth) {
  const FunctionId callee = active_->frames().front().function;
  active_->pop_to(0, true);
  earlier->pop_to(depth, false);
  earlier->graft(*active_, callee);
  switch_to(std::move(earlier))->finish();
}

bool StackSwitcher::bridge_gap(const Target& to) {
  for (size_t index = cut_short_.size(); index-- != 0;) {
    Stack& earlier = *cut_short_[index];
    size_t depth = earlier.depth_returning_to(to.address);
    if (depth == 0) depth = earlier.depth_in(to.function);
    if (depth == 0) continue;

    earlier.pop_to(depth, false);
    for (; cut_short_.size() > index + 1; cut_short_.pop_back()) {
      earlier.lose(cut_short_.back()->clock().time);
      cut_short_.back()->finish();
    }
    graft_onto(std::move(cut_short_.back()), depth);
    cut_short_.pop_back();
    return true;
  }
  return false;
}

void StackSwitcher::finish() {
  stand_in_returns_.clear();
  if (active_) std::exchange(active_, nullptr)->finish();
  if (waiting_ != nullptr) waiting_->finish(thread_);
  for (const auto& stack : std::exchange(cut_short_, {})) stack->finish();
}

}  // namespace ptdecode

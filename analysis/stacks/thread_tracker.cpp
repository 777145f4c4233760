#include "analysis/stacks/thread_tracker.h"

#include <algorithm>
#include <utility>

namespace ptdecode {
namespace {

using Role = FunctionInfo::Role;

constexpr size_t kMaxSuspended = 4096;
constexpr size_t kMaxCutShort = 8;

// The frames that a switch of coroutines may take, from the scheduler's call down to the code that swaps registers.
constexpr size_t kSwitchDepth = 8;

/// The kernel restarts a system call by going back one instruction.
bool continues(u64 expected, u64 address) { return expected != 0 && expected - address <= 4; }

}  // namespace

ThreadTracker::ThreadTracker(StackPool& pool, const std::vector<TimeRange>& times, u32 index)
    : pool_(pool), times_(times), thread_{index} {}

void ThreadTracker::select(bool selected) {
  if (std::exchange(selected_, selected) == selected || !stack_) return;
  if (selected) return stack_->start_clock();
  stack_->stop_clock();
  stack_->interrupt();
}

void ThreadTracker::follow_unusual(Transfer transfer, u64 next, const Target& to) {
  const bool stays = to.site.function == function();
  switch (transfer) {
    case Transfer::Jump:
      if (!stays) replace(to);
      return;
    case Transfer::IndirectJump: return jump(to);
    case Transfer::Call:
      if (to.address == next) return stack_->call_locally();  // only reads the instruction pointer
      if (stays && !to.site.entry && pool_.functions[function()].role != Role::Unknown) {
        stack_->call_locally();
        return enter(to, Arrival::Unseen, Link::InnerCall, next);
      }
      return enter(to, Arrival::Called, Link::Call, next);
    case Transfer::Return: return return_elsewhere(to);
    case Transfer::Trap: return enter(to, Arrival::Called, Link::Trap, next);
    case Transfer::TrapReturn: return leave_kernel(to);
  }
}

void ThreadTracker::enter(const Target& to, Arrival arrival, Link link, u64 return_address) {
  if (stack_->depth() >= kMaxDepth) switch_to(new_stack())->finish();
  stack_->push(to.site.function, arrival, link, return_address);
}

/// A tail call, a stub's jump, or running on into the next function.
void ThreadTracker::replace(const Target& to) {
  const Frame old = stack_->top();
  stack_->pop(true);
  stack_->push(to.site.function, to.site.entry ? Arrival::Jumped : Arrival::Unseen, old.link, old.return_address);
}

void ThreadTracker::jump(const Target& to) {
  if (stack_->depth_returning_to(to.address, 1) != 0 && !to.site.entry &&
      pool_.functions[function()].role != Role::SwitchesStacks) {
    return stack_->pop(true);
  }
  if (to.site.function == function()) return;
  if (pool_.functions[function()].role == Role::SwitchesStacks) return return_elsewhere(to);
  // An exception's landing pad, or where setjmp was called.
  if (const size_t depth = to.site.entry ? 0 : stack_->depth_in(to.site.function)) return stack_->pop_to(depth, true);
  replace(to);
}

void ThreadTracker::return_elsewhere(const Target& to) {
  const Frame top = stack_->top();
  if (top.link == Link::Signal) {
    stack_->pop(true);
    return enter(to, to.site.entry ? Arrival::Jumped : Arrival::Unseen, Link::SignalReturn, top.return_address);
  }
  if (top.link == Link::InnerCall && stack_->depth() > 1) {
    stack_->pop(true);
    return jump(to);
  }
  const Role role = pool_.functions[top.function].role;
  if (role == Role::Loader && to.site.entry) return replace(to);
  const bool switches = role == Role::SwitchesStacks;
  if (!to.site.entry && resume_coroutine(to, switches)) return;
  if (stack_->depth() == 1 && !(switches && to.site.entry)) return underflow(to);
  if (const size_t depth = stack_->depth_returning_to(to.address)) return stack_->pop_to(depth, true);
  if (!to.site.entry) {
    if (const size_t depth = stack_->depth_in(to.site.function)) return stack_->pop_to(depth, true);
    if (resume_coroutine(to, true)) return;
  }
  start_stack(to);
}

/// The outermost frame returns.
void ThreadTracker::underflow(const Target& to) {
  // No call precedes a function's entry: this is the way out that a coroutine's creator has prepared.
  if (to.site.entry) return replace(to);
  if (bridge_gap(to)) return;
  stack_->pop(true);
  stack_->adopt(to.site.function);
}

/// Coroutines that wait at the same address cannot be told apart, so they are taken to run in turn. A wrong guess
/// shows at a later return, which `anywhere` then finds further down in the right stack.
bool ThreadTracker::resume_coroutine(const Target& to, bool anywhere) {
  const auto resume_where = [&](const auto& depth_of) {
    for (auto waiting = suspended_.begin(); waiting != suspended_.end(); ++waiting) {
      const size_t depth = depth_of(**waiting);
      if (depth == 0) continue;
      std::unique_ptr<Stack> next = std::move(*waiting);
      suspended_.erase(waiting);
      suspend(switch_to(std::move(next)));
      stack_->pop_to(depth, true);
      return true;
    }
    return false;
  };
  if (resume_where([&](const Stack& stack) { return stack.depth_returning_to(to.address, 1); })) return true;
  return anywhere &&
         (resume_where([&](const Stack& stack) { return stack.depth_returning_to(to.address, kSwitchDepth); }) ||
          resume_where([&](const Stack& stack) { return stack.depth_in(to.site.function, 2); }));
}

/// If the outermost frame returns into a function that was on the stack before a gap, that stack goes on.
bool ThreadTracker::bridge_gap(const Target& to) {
  for (size_t index = cut_short_.size(); index-- != 0;) {
    Stack& earlier = *cut_short_[index];
    size_t depth = earlier.depth_returning_to(to.address);
    if (depth == 0) depth = earlier.depth_in(to.site.function);
    if (depth == 0) continue;

    const FunctionId callee = function();
    stack_->pop(true);
    earlier.pop_to(depth, false);
    for (; cut_short_.size() > index + 1; cut_short_.pop_back()) {
      earlier.lose(cut_short_.back()->clock().time);
      cut_short_.back()->finish();
    }
    earlier.graft(*stack_, callee);
    switch_to(std::move(cut_short_.back()))->finish();
    cut_short_.pop_back();
    return true;
  }
  return false;
}

void ThreadTracker::start_stack(const Target& at) {
  suspend(switch_to(new_stack()));
  stack_->push(at.site.function, at.site.entry ? Arrival::Jumped : Arrival::Unseen, Link::Unknown, 0);
}

std::unique_ptr<Stack> ThreadTracker::switch_to(std::unique_ptr<Stack> next) {
  stack_->stop_clock();
  if (selected_) next->start_clock();
  return std::exchange(stack_, std::move(next));
}

void ThreadTracker::suspend(std::unique_ptr<Stack> stack) {
  if (suspended_.size() == kMaxSuspended) {
    suspended_.front()->finish();
    suspended_.pop_front();
  }
  suspended_.push_back(std::move(stack));
}

void ThreadTracker::leave_kernel(const Target& to) {
  const std::vector<Frame>& frames = stack_->frames();
  size_t depth = frames.size();
  while (depth > 1 && frames[depth - 1].link != Link::Trap) --depth;
  if (depth == 1) {  // the way in was not seen
    stack_->pop_to(1, true);
    return underflow(to);
  }
  const u64 expected = frames[depth - 1].return_address;
  stack_->pop_to(depth - 1, true);
  continue_at(expected, to);
}

/// The thread comes back from the kernel or from other untraced code.
void ThreadTracker::continue_at(u64 expected, const Target& at) {
  if (at.address == expected) return follow_unusual(Transfer::Jump, 0, at);
  if (stack_->top().link == Link::SignalReturn && stack_->depth() > 1) {
    expected = stack_->top().return_address;
    stack_->pop(true);
  }
  if (continues(expected, at.address) && at.site.function == function()) return;
  if (!doubted_) {
    if (const size_t depth = stack_->depth_returning_to(at.address)) return stack_->pop_to(depth, true);
    if (at.site.entry) return enter(at, Arrival::Called, Link::Signal, expected);
    if (const size_t depth = stack_->depth_in(at.site.function)) return stack_->pop_to(depth, true);
  }
  begin_gap();
  stack_->push(at.site.function, Arrival::Unseen, Link::Unknown, 0);
}

void ThreadTracker::reappear(const Target& at) {
  if (at.site.function == function()) return;
  if (stack_->top().link == Link::SignalReturn && stack_->depth() > 1) stack_->pop(true);
  if (at.site.function != function()) enter(at, Arrival::Called, Link::Signal, 0);
}

void ThreadTracker::begin_gap() {
  if (!stack_ || stack_->depth() == 0) return;
  if (cut_short_.size() == kMaxCutShort) {  // the oldest has the outermost frames, so it stays
    cut_short_[0]->lose(cut_short_[1]->clock().time);
    cut_short_[1]->finish();
    cut_short_.erase(cut_short_.begin() + 1);
  }
  cut_short_.push_back(switch_to(new_stack()));
}

void ThreadTracker::stop(u64 next) {
  if (!std::exchange(connected_, false)) return;
  absence_ = kUntraced;
  expected_ = next;
}

void ThreadTracker::stop_in_branch(Transfer transfer, u64 next) {
  if (connected_) cut_ = {transfer, next};
  stop(next);
}

void ThreadTracker::wait(Absence kind, u64 now) {
  if (connected_ || absence_ == kLostTrace) return;
  show_absence(now);
  absence_ = kind;
}

void ThreadTracker::come_back(u64 now) {
  if (!connected_) return;
  absence_ = kOffCpu;
  show_absence(now);
}

void ThreadTracker::lose() {
  begin_gap();
  connected_ = false;
  absence_ = kLostTrace;
  cut_.reset();
}

void ThreadTracker::show_absence(u64 until) {
  const auto show = [&](u64 first, u64 last) {
    if (first == 0 || first >= last || !stack_ || !stack_->running()) return;
    thread_.now = first;
    stack_->push(absence_, Arrival::Called, Link::Call, 0);
    run(0, last);
    stack_->note_absence(absence_, last - first);
    stack_->pop(true);
  };
  if (times_.empty()) show(thread_.now, until);
  for (const TimeRange& range : times_) show(std::max(thread_.now, range.first), std::min(until, range.last));
  thread_.now = std::max(thread_.now, until);
}

void ThreadTracker::resume(const Target& at, u64 now) {
  show_absence(now);
  if (!stack_) stack_ = new_stack();
  const std::optional<CutBranch> cut = std::exchange(cut_, std::nullopt);
  if (stack_->depth() == 0) {
    stack_->push(at.site.function, Arrival::Unseen, Link::Unknown, 0);
  } else if (cut && !doubted_) {
    follow(cut->transfer, cut->next, at);
  } else {
    continue_at(expected_, at);
  }
  connected_ = true;
  doubted_ = false;
  absence_ = kUntraced;
}

void ThreadTracker::inherit(const ThreadTracker& parent) {
  if (!parent.stack_ || parent.connected_) return;
  finish();
  selected_ = false;  // until it runs
  stack_ = new_stack();
  for (const Frame& frame : parent.stack_->frames()) {
    stack_->push(frame.function, Arrival::Unseen, frame.link, frame.return_address);
  }
  expected_ = parent.expected_;
  thread_.now = 0;
  doubted_ = true;  // only the parent's very address will do
}

void ThreadTracker::finish() {
  if (stack_) std::exchange(stack_, nullptr)->finish();
  for (const auto& stack : std::exchange(suspended_, {})) stack->finish();
  for (const auto& stack : std::exchange(cut_short_, {})) stack->finish();
  connected_ = false;
  cut_.reset();
}

}  // namespace ptdecode

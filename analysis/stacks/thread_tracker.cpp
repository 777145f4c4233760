#include "analysis/stacks/thread_tracker.h"

#include <algorithm>
#include <utility>

#include "analysis/stacks/habits.h"

namespace ptdecode {
namespace {

/// The kernel restarts a system call by going back one instruction.
bool continues(u64 expected, u64 address) { return expected != 0 && expected - address <= 4; }

}  // namespace

/// Returns whether this is a worker's tracker, which has then left the matter to the merging thread.
bool ThreadTracker::defers(const DeferredRule& deferred) {
  if (pool_.floor != nullptr) pool_.floor->defer(deferred);
  return pool_.floor != nullptr;
}

void ThreadTracker::follow_deferred(const DeferredRule& deferred) {
  switch (deferred.kind) {
    case DeferredRule::Kind::Nothing: return;
    case DeferredRule::Kind::Branch: return follow(deferred.transfer, deferred.next, deferred.to);
    case DeferredRule::Kind::Continuation: continue_at(deferred.next, deferred.to); return go_on_at(deferred.to);
    case DeferredRule::Kind::Reappearance: return reappear(deferred.to);
    case DeferredRule::Kind::LeaveInlined: return stack().pop_to(stack().depth() - deferred.count, true);
  }
}

void ThreadTracker::replace(const Target& to) {
  if (stack().has_caller() || !defers({DeferredRule::Kind::Branch, Transfer::Jump, 0, 0, to})) stack().replace(to);
}

void ThreadTracker::follow_unusual(Transfer transfer, u64 next, const Target& to) {
  const HabitRule habit = habit_for(stack().real_top().role, transfer, to.role);
  if (habit != nullptr && defers({DeferredRule::Kind::Branch, transfer, 0, next, to})) return;
  const bool followed = (habit != nullptr && habit(stacks_, next, to)) || follow_near(transfer, next, to);
  if (!followed) follow_far(transfer, next, to);
  go_on_at(to);
}

/// The rules that need no frames but the top ones. Returns whether one applied.
bool ThreadTracker::follow_near(Transfer transfer, u64 next, const Target& to) {
  const Frame& frame = stack().real_top();
  const bool to_caller = stack().has_caller() && frame.return_address == to.address;
  switch (transfer) {
    case Transfer::Jump: return true;
    case Transfer::IndirectJump:
      if (to.entry) return true;
      if (!to_caller) return to.function == frame.function && stack().has_caller();
      stack().leave();
      return true;
    case Transfer::Call:
    case Transfer::FalseCall:
    case Transfer::RetpolineCall: return call(transfer, next, to);
    case Transfer::Trap: enter(to, Arrival::Called, Link::Trap, next); return true;
    case Transfer::Return:
      if (to_caller) {
        stack().leave();
        return true;
      }
      if (frame.link != Link::InnerCall || !stack().has_caller()) return false;
      stack().leave();  // a retpoline: the return is an indirect jump of the frame below
      follow_unusual(Transfer::IndirectJump, next, to);
      return true;
    case Transfer::TrapReturn: return leave_kernel(to);
  }
  return false;
}

bool ThreadTracker::call(Transfer transfer, u64 next, const Target& to) {
  const bool to_own_label = to.function == stack().real_top().function && !to.entry && to.role != Role::Unknown;
  if (transfer == Transfer::FalseCall || to.address == next) {  // the latter only reads the instruction pointer
    stack().call_locally();
  } else if (transfer == Transfer::RetpolineCall || to_own_label) {
    stack().call_locally();
    enter(to, Arrival::Unseen, Link::InnerCall, next);
  } else {
    enter(to, Arrival::Called, Link::Call, next);
  }
  return true;
}

/// The rules that search the stack, or other stacks.
void ThreadTracker::follow_far(Transfer transfer, u64 next, const Target& to) {
  if (defers({DeferredRule::Kind::Branch, transfer, 0, next, to})) return;
  if (transfer == Transfer::IndirectJump) return jump(to);
  if (transfer == Transfer::Return) return return_elsewhere(to);
  stack().pop_to(1, true);  // from the kernel, and the way in was not seen
  underflow(to);
}

void ThreadTracker::enter(const Target& to, Arrival arrival, Link link, u64 return_address) {
  if (stack().depth() >= pool_.most_frames) {
    if (pool_.floor == nullptr) stacks_.discard();  // a worker's slice is not used
    ++pool_.doubts.too_deep;
  }
  stack().enter(to, arrival, link, return_address);
}

/// Into the middle of another function: an exception's landing pad, or where `setjmp` was called.
void ThreadTracker::jump(const Target& to) {
  if (to.function == stack().real_top().function) return;
  if (const size_t depth = stack().depth_in(to.function)) return stack().pop_to(depth, true);
  if (stacks_.bridge_gap(to)) return;
  const FunctionInfo& from = pool_.functions[stack().real_top().function];
  const FunctionInfo& landing = pool_.functions[to.function];
  const bool may_be_one_function = from.role == Role::Unknown || landing.role == Role::Unknown ||
                                   (from.path == landing.path && (from.is_stripped() || landing.is_stripped()));
  if (!may_be_one_function) ++pool_.doubts.unknown_targets;
}

/// Not to where the top frame was called from.
void ThreadTracker::return_elsewhere(const Target& to) {
  Stack& active = stack();
  if (active.real_top().link == Link::Signal) {
    const u64 interrupted = active.real_top().return_address;
    active.leave();
    return enter(to, to.entry ? Arrival::Jumped : Arrival::Unseen, Link::SignalReturn, interrupted);
  }
  if (!to.entry && stacks_.resume_returning_to(to)) return;
  if (!active.has_caller()) return underflow(to);
  if (const size_t depth = active.depth_returning_to(to.address)) return active.pop_to(depth, true);
  if (!to.entry) {
    if (const size_t depth = active.depth_in(to.function)) return active.pop_to(depth, true);
    if (stacks_.resume_near(to) || stacks_.bridge_gap(to)) return;
    ++pool_.doubts.unknown_targets;
  }
  stacks_.suspend(false);
  stacks_.start(to, to.entry ? Arrival::Jumped : Arrival::Unseen);
}

/// The outermost frame returns.
void ThreadTracker::underflow(const Target& to) {
  // No call precedes a function's entry: this is the way out that a coroutine's creator has prepared.
  if (to.entry) return stack().replace(to);
  if (stacks_.bridge_gap(to)) return;
  stack().leave();
  const Target call_site = to.line != 0 ? pool_.code.target(thread_.task.space, to.address - 1) : to;
  stack().adopt(call_site.function == to.function ? call_site : to);
}

/// Returns false if no frame is that of a trap.
bool ThreadTracker::leave_kernel(const Target& to) {
  const std::vector<Frame>& frames = stack().frames();
  size_t index = frames.size() - 1;
  while (index != 0 && frames[index].link != Link::Trap) --index;
  if (index == 0) return false;
  const u64 expected = frames[index].return_address;
  stack().pop_to(index, true);
  continue_at(expected, to);
  return true;
}

/// The thread comes back from the kernel or from other untraced code.
void ThreadTracker::continue_at(u64 expected, const Target& at) {
  if (at.address == expected || defers({DeferredRule::Kind::Continuation, Transfer::Jump, 0, expected, at})) return;
  Stack& active = stack();
  if (active.real_top().link == Link::SignalReturn && active.has_caller()) {
    expected = active.real_top().return_address;
    active.leave();
  }
  if (continues(expected, at.address) && at.function == active.real_top().function) return;
  if (!presence_.doubted) {
    if (const size_t depth = active.depth_returning_to(at.address)) return active.pop_to(depth, true);
    if (at.entry) return enter(at, Arrival::Called, Link::Signal, expected);
    if (const size_t depth = active.depth_in(at.function)) return active.pop_to(depth, true);
  }
  stacks_.cut_short();
  stacks_.start(at, Arrival::Unseen);
}

void ThreadTracker::reappear(const Target& at) {
  const auto is_on_top = [&] { return at.function == stack().real_top().function; };
  if (!is_on_top() && defers({.kind = DeferredRule::Kind::Reappearance, .to = at})) return;
  if (!is_on_top() && stack().real_top().link == Link::SignalReturn && stack().has_caller()) stack().leave();
  if (!is_on_top()) enter(at, Arrival::Called, Link::Signal, 0);
  go_on_at(at);
}

void ThreadTracker::stop(u64 next) {
  if (connected()) presence_ = {.doubted = presence_.doubted, .expected = next};
}

void ThreadTracker::stop_in_branch(Transfer transfer, u64 next) {
  if (connected()) presence_ = {.doubted = presence_.doubted, .expected = next, .cut_branch = transfer};
}

void ThreadTracker::wait(Absence kind, u64 now) {
  if (connected() || presence_.absence == kLostTrace) return;
  show_absence(now);
  presence_.absence = kind;
}

void ThreadTracker::come_back(u64 now) {
  if (!connected()) return;
  presence_.absence = kOffCpu;
  show_absence(now);
}

void ThreadTracker::lose() {
  stacks_.cut_short();
  presence_ = {.doubted = presence_.doubted, .absence = kLostTrace};
}

void ThreadTracker::show_absence(u64 until) {
  const auto show = [&](u64 first, u64 last) {
    if (first == 0 || first >= last || !stacks_.has_stack() || !stack().running()) return;
    thread_.now = first;
    stack().push({.function = presence_.absence, .role = Role::Unknown}, Arrival::Called, Link::Call, 0);
    run(0, last);
    stack().note_absence(presence_.absence, last - first);
    stack().pop(true);
  };
  if (times_.empty()) show(thread_.now, until);
  for (const TimeRange& range : times_) show(std::max(thread_.now, range.first), std::min(until, range.last));
  thread_.now = std::max(thread_.now, until);
}

void ThreadTracker::resume(const Target& at, u64 now) {
  show_absence(now);
  if (!stacks_.has_frames()) {
    stacks_.start(at, Arrival::Unseen);
  } else if (presence_.cut_branch && !presence_.doubted) {
    follow(*presence_.cut_branch, presence_.expected, at);
  } else {
    continue_at(presence_.expected, at);
    go_on_at(at);
  }
  presence_ = {.connected = true};
}

void ThreadTracker::inherit(const ThreadTracker& parent) {
  if (!parent.stacks_.has_frames() || parent.connected()) return;
  finish();
  stacks_.select(false);  // until it runs
  stacks_.discard();
  for (const Frame& frame : parent.stacks_.active().frames()) stack().push_copy(frame);
  thread_.now = 0;
  presence_ = {.doubted = true, .expected = parent.presence_.expected};  // only the parent's very address will do
}

void ThreadTracker::finish() {
  stacks_.finish();
  presence_.connected = false;
  presence_.cut_branch.reset();
}

}  // namespace ptdecode

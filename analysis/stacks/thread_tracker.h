#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "analysis/stacks/stack.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// Where execution arrives.
struct Target {
  Site site;
  u64 address = 0;
};

/// Infers one thread's stacks from its branches. A trace has no stack pointer, so whatever is not a plain call or
/// return is recognised by where it lands; docs/questions.md lists the rules.
class ThreadTracker {
 public:
  /// Past this depth a stack starts anew, as if the trace began there.
  static constexpr size_t kMaxDepth = 1 << 16;

  /// Absences count only within `times`, if there are any.
  ThreadTracker(StackPool& pool, const std::vector<TimeRange>& times, u32 index);
  ThreadTracker(const ThreadTracker&) = delete;

  TracedThread& thread() { return thread_; }

  /// Whether the next instruction follows from the last. If not, `resume` must come before anything else.
  bool connected() const { return connected_; }
  FunctionId function() const { return stack_->top().function; }

  void select(bool selected);

  /// The function on top ran until `now`.
  void run(u64 instructions, u64 now) {
    stack_->spend({instructions, now - thread_.now});
    thread_.now = now;
  }

  /// `next` is the address after the branch, or that of the instruction that an interrupt came before.
  void follow(Transfer transfer, u64 next, const Target& to) {
    if (transfer == Transfer::Return && stack_->top().return_address == to.address && stack_->depth() > 1) {
      stack_->pop(true);
    } else if (transfer == Transfer::Call && to.site.entry && to.address != next && stack_->depth() < kMaxDepth) {
      stack_->push(to.site.function, Arrival::Called, Link::Call, next);
    } else {
      follow_unusual(transfer, next, to);
    }
  }

  /// Tracing stops, and is expected to go on at `next`.
  void stop(u64 next);

  /// Tracing stops after a branch whose target is not told.
  void stop_in_branch(Transfer transfer, u64 next);

  /// The thread's time up to `now` passed as it was last told; from here it passes as `kind`.
  void wait(Absence kind, u64 now);

  /// Another thread has had the cpu until `now`. That is news only if tracing did not stop.
  void come_back(u64 now);

  /// Trace was lost here, or may have been while the thread was not running.
  void lose();
  void doubt() { doubted_ = true; }

  void resume(const Target& at, u64 now);

  /// Execution is found in the middle of a function, without the branch that led there.
  void reappear(const Target& at);

  /// A new process goes on where its parent stopped.
  void inherit(const ThreadTracker& parent);

  /// Ends all stacks. The thread can go on with new ones.
  void finish();

 private:
  struct CutBranch {
    Transfer transfer;
    u64 next;
  };

  void follow_unusual(Transfer transfer, u64 next, const Target& to);
  void enter(const Target& to, Arrival arrival, Link link, u64 return_address);
  void replace(const Target& to);
  void jump(const Target& to);
  void return_elsewhere(const Target& to);
  void leave_kernel(const Target& to);
  void continue_at(u64 expected, const Target& at);
  void underflow(const Target& to);
  bool resume_coroutine(const Target& to, bool anywhere);
  bool bridge_gap(const Target& to);
  void start_stack(const Target& at);
  void begin_gap();
  void show_absence(u64 until);
  std::unique_ptr<Stack> switch_to(std::unique_ptr<Stack> next);
  void suspend(std::unique_ptr<Stack> stack);
  std::unique_ptr<Stack> new_stack() { return std::make_unique<Stack>(pool_, thread_, selected_); }

  StackPool& pool_;
  const std::vector<TimeRange>& times_;
  TracedThread thread_;
  std::unique_ptr<Stack> stack_;                   ///< null until the thread runs
  std::deque<std::unique_ptr<Stack>> suspended_;   ///< coroutines, the longest waiting first
  std::vector<std::unique_ptr<Stack>> cut_short_;  ///< as they were before each gap, the oldest first
  bool selected_ = true;
  bool connected_ = false;
  bool doubted_ = false;
  Absence absence_ = kUntraced;
  u64 expected_ = 0;
  std::optional<CutBranch> cut_;
};

}  // namespace ptdecode

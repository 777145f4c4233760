#pragma once

#include <optional>

#include "analysis/stacks/stack_switcher.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// Infers one thread's stacks from its branches. A trace has no stack pointer, so whatever is not a plain call or
/// return is recognised by where it lands. The general rules are here, and those for particular code in habits.cpp;
/// docs/stacks.md lists both.
///
/// Whatever is given a Target ends with that target's function and line on top. On a worker the same rules run, but
/// those that need frames below the floor are deferred to the merging thread's tracker.
class ThreadTracker {
 public:
  /// Whether the thread is being traced and, if not, what is known of where it will go on.
  struct Presence {
    bool connected = false;
    bool doubted = false;  ///< it may have run unseen
    Absence absence = kUntraced;
    u64 expected = 0;
    std::optional<Transfer> cut_branch{};  ///< the one before `expected`, if its target was not told
  };

  /// Absences count only within `times`, if there are any.
  ThreadTracker(StackPool& pool, const std::vector<TimeRange>& times, TracedThread thread)
      : pool_(pool), times_(times), thread_(thread) {}
  ThreadTracker(const ThreadTracker&) = delete;

  TracedThread& thread() { return thread_; }
  StackSwitcher& stacks() { return stacks_; }
  Stack& stack() { return stacks_.active(); }

  /// Whether the next instruction follows from the last. If not, `resume` must come before anything else.
  bool connected() const { return presence_.connected; }

  const Presence& presence() const { return presence_; }
  void set_presence(const Presence& presence) { presence_ = presence; }

  /// The function on top ran until `now`.
  void run(u64 instructions, u64 now) {
    stack().spend({instructions, now - thread_.now});
    thread_.now = now;
    thread_.instructions += instructions;
  }

  /// `next` is the address after the branch, or that of the instruction that an interrupt came before.
  void follow(Transfer transfer, u64 next, const Target& to) {
    Stack& active = stack();
    const Frame& frame = active.real_top();
    const bool plain = frame.role < Role::SwitchesStacks;
    if (plain && transfer == Transfer::Return && frame.return_address == to.address && active.has_caller()) {
      active.leave();
      go_on_at(to);
    } else if (plain && transfer == Transfer::Call && to.entry && to.address != next &&
               active.depth() < pool_.most_frames) {
      active.enter(to, Arrival::Called, Link::Call, next);
    } else {
      follow_unusual(transfer, next, to);
    }
  }

  /// Execution goes on at `to` without a branch, or by a direct jump.
  void go_on_at(const Target& to) {
    if (to.function != stack().real_top().function) [[unlikely]] {
      return replace(to);
    }
    stack().go_to_line(to.line, to.address);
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
  void doubt() { presence_.doubted = true; }

  void resume(const Target& at, u64 now);

  /// Execution is found in the middle of a function, without the branch that led there.
  void reappear(const Target& at);

  void follow_deferred(const DeferredRule& deferred);

  /// A new process goes on where its parent stopped.
  void inherit(const ThreadTracker& parent);

  /// Ends all stacks. The thread can go on with new ones.
  void finish();

 private:
  friend class SavedTracker;

  void follow_unusual(Transfer transfer, u64 next, const Target& to);
  bool follow_near(Transfer transfer, u64 next, const Target& to);
  bool call(Transfer transfer, u64 next, const Target& to);
  void follow_far(Transfer transfer, u64 next, const Target& to);
  bool defers(const DeferredRule& deferred);
  void replace(const Target& to);
  void enter(const Target& to, Arrival arrival, Link link, u64 return_address);
  void jump(const Target& to);
  void return_elsewhere(const Target& to);
  bool leave_kernel(const Target& to);
  void continue_at(u64 expected, const Target& at);
  void underflow(const Target& to);
  void show_absence(u64 until);

  StackPool& pool_;
  const std::vector<TimeRange>& times_;
  TracedThread thread_;
  StackSwitcher stacks_{pool_, thread_};
  Presence presence_;
};

}  // namespace ptdecode

#pragma once

#include "analysis/stacks/thread_tracker.h"
#include "auxtrace/merge/step.h"
#include "session/formats/trace_format.h"

namespace ptdecode {

/// Tells a thread's tracker what happens in the steps of a flow: which instructions ran, when, and where they branched.
class StepFollower {
 public:
  StepFollower(StackPool& pool, const TraceTraits& traits, u64 kernel_start)
      : pool_(pool), code_(pool.code), traits_(traits), kernel_start_(kernel_start) {}

  /// A thread's time never runs backward, although that of a trace can.
  u64 time_of(u64 tick, const TracedThread& thread) const {
    return traits_.timed && tick != 0 ? std::max(traits_.conversion.to_ns(tick), thread.now) : thread.now;
  }

  /// The stretch must not be empty.
  void follow_edges(const Step& step, ThreadTracker& thread);

  /// For a mark of the kind Branch.
  void follow_branch(const Step& step, ThreadTracker& thread);

  /// Whether the thread's time is later than the tick.
  bool is_past(u64 tick, const TracedThread& thread) const {
    return traits_.timed && thread.now > traits_.conversion.to_ns(tick);
  }

  /// Of a stretch that is not empty.
  Target start_of(const Step& step) {
    const Layout& layout = *step.stretch.layout;
    const Edge* const edge = step.stretch.begin;
    return code_.target(edge, code_.site(*edge, layout), layout.address(code_.blocks()[*edge]));
  }

  /// What comes before a step's edges: the thread is at `start` at this tick.
  void arrive(const Step& step, const Target& start, u64 tick, ThreadTracker& thread);

 private:
  class Pace;

  template <bool kTrails>
  void follow_stretch(const Step& step, ThreadTracker& thread);
  void run_parts(const Edge* edge, const Layout& layout, u32 before, Pace& pace, ThreadTracker& thread);
  // The two halves of a VM entry or exit.
  void leave_side(const Step& step, ThreadTracker& thread);
  void arrive_across(const Target& to, const Mark& mark, u64 now, ThreadTracker& thread) const;

  Target target_at(const Step& step, u64 address) { return code_.target(step.stretch.layout->task().space, address); }

  StackPool& pool_;
  Functions& code_;
  TraceTraits traits_;
  u64 kernel_start_;
};

}  // namespace ptdecode

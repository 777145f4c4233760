#pragma once

#include <utility>

#include "analysis/stacks/tracker.h"

namespace ptdecode {

/// An observer that needs the steps of the flow too: for their marks, or to know how far the merge has come.
class StepObserver : public StackObserver {
 public:
  /// The tracker has taken this step of the trace. `stack` is that of its thread, or null if that has none yet.
  virtual void took(const Step& step, const Stack* stack) = 0;
};

/// Takes one step, and tells `observer`, which the tracker must be watching with. False at the end.
template <class Observer>
bool advance(StackTracker& tracker, Observer& observer) {
  const Step* step = tracker.advance();
  if (step != nullptr && step->kind != Step::Kind::Record) observer.took(*step, tracker.stack_of(*step));
  return step != nullptr;
}

inline bool is_inlined(const Frame& frame) { return frame.link == Link::Inlined; }
inline bool is_absence(const Frame& frame) { return frame.function < kAbsences; }

}  // namespace ptdecode

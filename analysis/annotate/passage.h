// The code that ran and passes the filters, in the pieces that counting works on.
#pragma once

#include <utility>

#include "analysis/common/sample_filter.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode::annotating {

/// Edges that ran one after another in one task. There is at least one.
struct Passage {
  const Edge* begin = nullptr;
  const Edge* end = nullptr;
  const Layout* layout = nullptr;
  BranchOutcome last;   ///< of the last edge, whose own bit may not tell
  bool in_flow = true;  ///< if not, it is one edge that stands for a part of the flow's
};

/// The stretch must not be empty.
Passage passage_of(const Step& step, Blocks blocks);

/// Instructions [first, end) of a flow.
struct InstructionSpan {
  u32 first = 0;
  u32 end = 0;

  bool empty() const { return first == end; }
};

/// Calls `visit` for what of a stretch lies in the span, which may begin and end within a block.
void for_each_passage_in(InstructionSpan span, const Step& step, BlockCache& cache,
                         const std::function<void(const Passage&)>& visit);

/// Finds the instructions of one call. It must be given every step of edges from the start of the trace.
class CallWindow {
 public:
  CallWindow(const CallExtent& call, Blocks blocks) : call_(call), blocks_(blocks) {}

  /// Those of the step that belong to the call.
  InstructionSpan take(const Step& step);

 private:
  const CallExtent& call_;
  Blocks blocks_;
  u64 executed_ = 0;  ///< by the call's thread
};

/// The filters for threads, cpus and times, and for the thread of a chosen call. Thread-safe.
class StepFilter {
 public:
  /// Keeps references to its arguments.
  StepFilter(const Session& session, const DecodeOptions& decode, const SampleFilter& filter)
      : decode_(decode), filter_(filter), traits_(session.traits({})) {}

  bool passes(const Step& step) const {
    const Task& task = step.stretch.layout->task();
    return selects(decode_, traits_, step) && (!filter_.tests_task() || filter_.passes_task(task)) &&
           (!decode_.call || decode_.call->thread == thread_key(task, step.cpu));
  }

  /// Whether steps between the same two marks can fare differently.
  bool divides_stretches() const { return !decode_.times.empty() || decode_.call; }

 private:
  const DecodeOptions& decode_;
  const SampleFilter& filter_;
  TraceTraits traits_;
};

}  // namespace ptdecode::annotating

#include "session/pipeline/call_cutter.h"

#include <linux/perf_event.h>

namespace ptdecode {

void CallCutter::take(const Step& step) {
  parts_.assign(1, step);
  next_part_ = 0;
  bool& outside = parts_[0].outside_call;
  const bool inside = call_.first <= executed_ && executed_ < last();
  if (step.kind == Step::Kind::Record) {
    // The other records describe processes and their code, and hold for the call too.
    const Record record = data_.record(step.record);
    const bool is_event = record.type == PERF_RECORD_SAMPLE || record.type == PERF_RECORD_AUX ||
                          record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE;
    outside = is_event && !(inside && record.tid == call_.tid);
  } else if (thread_key(step.stretch.layout->task(), step.cpu) != call_.thread) {
    outside = true;
  } else if (step.kind == Step::Kind::Mark) {
    outside = !inside && !(executed_ == last() && step.branching_edge() != nullptr);
  } else {
    take_edges(step);
  }
  if (!cuts_) parts_.assign(1, step);
}

void CallCutter::take_edges(const Step& step) {
  const u64 before = executed_;
  const u64 through = before + (step.instructions_through - step.instructions_before);
  // Without a mark, the stretch ends at a stamped edge, whose first instructions the step counts too.
  executed_ = through - (step.mark != nullptr ? 0 : blocks_[*step.stretch.end].count - 1);
  ended_ = before >= last();
  if (ended_ || through < call_.first) {
    parts_[0].outside_call = true;
    return;
  }
  // Positions among the thread's instructions become positions among the flow's.
  const u64 shift = step.instructions_before - before;
  if (before < call_.first) {
    cut(call_.first + shift, true);
    parts_[0].outside_call = true;
  }
  if (last() < through) {
    cut(last() + shift, false);
    parts_.back().outside_call = true;
  }
}

/// Divides the last part after so many of the flow's instructions. An edge that is divided goes to the second half, as
/// a stamped edge does. With `keep_branch`, so does one that ends right there.
void CallCutter::cut(u64 instructions, bool keep_branch) {
  Step second = parts_.back();
  Step& first = parts_.back();
  const Edge*& edge = second.stretch.begin;
  while (edge != first.stretch.end &&
         second.instructions_before + blocks_[*edge].count + u64{keep_branch} <= instructions) {
    second.instructions_before += blocks_[*edge++].count;
  }
  if (edge != first.stretch.begin) second.stamp = nullptr;
  if (edge != first.stretch.end) {
    first.stretch.end = edge;
    first.stretch.exit = first.stretch.layout->address(blocks_[*edge]);
    first.mark = nullptr;
  }
  first.instructions_through = instructions;
  parts_.push_back(second);
}

}  // namespace ptdecode

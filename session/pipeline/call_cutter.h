#pragma once

#include "auxtrace/merge/step.h"
#include "ptdecode/trace.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// Tells which steps belong to one call, by counting its thread's instructions. So it is exact with any clock or none,
/// but must be given every step from the start of the trace.
///
/// A step that holds an end of the call is cut there. The call has its own instructions, and the branches from the one
/// that made it to the one that returned.
class CallCutter {
 public:
  /// Without `cuts`, steps stay as they are, and only the end of the call is looked for.
  CallCutter(const CallExtent& call, const PerfData& data, Blocks blocks, bool cuts)
      : call_(call), data_(data), blocks_(blocks), cuts_(cuts) {}

  /// Takes a step, whose parts `next` then returns.
  void take(const Step& step);

  /// Null when there is no more of the step. Valid until the next call.
  const Step* next() { return next_part_ < parts_.size() ? &parts_[next_part_++] : nullptr; }

  /// Whether nothing more of the call can follow.
  bool ended() const { return ended_; }

 private:
  u64 last() const { return call_.first + call_.instructions; }
  void take_edges(const Step& step);
  void cut(u64 instructions, bool keep_branch);

  const CallExtent& call_;
  const PerfData& data_;
  Blocks blocks_;
  bool cuts_;
  bool ended_ = false;
  u64 executed_ = 0;  ///< the instructions in the thread's edges so far
  std::vector<Step> parts_;
  size_t next_part_ = 0;
};

}  // namespace ptdecode

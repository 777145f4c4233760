#pragma once

#include "analysis/common/sample_filter.h"
#include "analysis/counts/range_stitcher.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode::counts {

/// One worker's part in counting. It is given some consecutive steps, and knows nothing of those before them. It counts
/// the ranges that begin and end among them, and writes stitches for the rest.
class StepCounter {
 public:
  /// Keeps references to its arguments.
  StepCounter(Session& session, const DecodeOptions& decode, const SampleFilter& filter);

  /// Takes Edges and Mark steps.
  void take(const Step& step);

  /// Returns the stitches of the steps so far. The next step need not follow them.
  std::vector<Stitch> finish_steps();

  Tally& tally() { return tally_; }

 private:
  static constexpr u32 kNoQueue = ~u32{0};

  void take_edges(const Step& step);
  void take_filtered(const Step& step);
  void take_mark(const Step& step);
  void take_branch(const Step& step);

  bool passes_task(const Step& step) const;
  bool passes_code(const Task& task, u64 address);

  BlockId arrive(const Step& step, Edge edge);
  const Edge* count_inner(const Edge* edge, const Edge* final, BlockId& first);
  void depart(const Step& step, const Edge* edge, BlockId first);
  void end_range(BlockId first, BlockId last, BlockId target);

  void learn_target(u64 address);
  void leave_far(u16 flags);
  void pause();
  void close();
  void break_thread(bool all_threads);
  void hand_over();

  const DecodeOptions& decode_;
  const SampleFilter& filter_;
  TraceTraits traits_;
  Symbolizer symbolizer_;
  u64 kernel_start_;
  Blocks blocks_;
  Tally tally_;
  std::vector<Stitch> stitches_;

  u32 queue_ = kNoQueue;
  const Layout* layout_ = nullptr;  ///< whose thread the stitcher has been told of
  OpenRange open_;
  bool paused_ = false;             ///< `open_` is paused. It stays here, as it is usually the next to go on.
  bool stitcher_has_open_ = false;  ///< the stitcher may have an open range of this queue
};

}  // namespace ptdecode::counts

// A range is the code from a branch's target to the next taken branch. Workers count nearly all ranges by themselves.
// This file finishes those that cross from one worker's steps to another's, or that wait while other code runs:
//
//   running --- interrupt, system call, trace off ---> paused --- its thread goes on at the same address ---> running
//      |                                                 |
//      +--- gap, error, filter --------------------------+--- never resumed ---> counted as far as it got
#pragma once

#include <map>
#include <variant>

#include "analysis/counts/tally.h"

namespace ptdecode::counts {

/// What a worker leaves to the stitcher, because it depends on earlier steps or matters to later ones.
namespace stitch {

/// In place of a range's first block: that which the last Arrive found.
inline constexpr BlockId kArrived = ~BlockId{0};

/// The stitches that follow are of this queue.
struct Queue {
  u32 index;
};

/// The queue runs this thread.
struct Thread {
  ThreadKey key;
  u32 life;
};

/// Execution goes on at `block`: in the queue's open range, in a paused one, or in a new one.
struct Arrive {
  u64 address;
  BlockId block;
};

/// The range of the last Arrive ends with the branch of `last`, which went to `target`.
struct End {
  BlockId last;
  BlockId target;
};

/// The queue's open range is now this.
struct Open {
  OpenRange range;
};

/// See OpenRange::learn_target.
struct Target {
  u64 address;
};

/// The open range waits for its thread to come back.
struct Pause {};

/// The open range will not go on.
struct Close {};

/// Nor will any of the thread's paused ranges.
struct Break {
  bool all_threads;  ///< trace is missing, in which any thread may have run
};

}  // namespace stitch

using Stitch = std::variant<stitch::Queue, stitch::Thread, stitch::Arrive, stitch::End, stitch::Open, stitch::Target,
                            stitch::Pause, stitch::Close, stitch::Break>;

class RangeStitcher {
 public:
  /// Keeps a reference to the tally.
  RangeStitcher(Tally& tally, size_t queues, u64 kernel_start)
      : tally_(tally), kernel_start_(kernel_start), queues_(queues) {}

  /// They must come in the order of the steps, and begin with a Queue.
  void take(std::span<const Stitch> stitches);

  /// Counts the ranges that never went on.
  void finish();

 private:
  struct PausedRange {
    OpenRange range;
    u64 gaps;  ///< in the whole recording, when it was paused
  };

  /// Of one thread, innermost last.
  using PausedRanges = std::vector<PausedRange>;
  using ThreadLife = std::pair<ThreadKey, u32>;

  struct QueueState {
    OpenRange open;
    ThreadLife thread;
    PausedRanges* paused = nullptr;  ///< those of `thread`
  };

  void apply(const stitch::Queue& queue) { queue_ = &queues_[queue.index]; }
  void apply(const stitch::Thread& thread);
  void apply(const stitch::Arrive& arrive);
  void apply(const stitch::End& end) { tally_.ranges().add(arrived_, end.last, end.target); }
  void apply(const stitch::Open& open);
  void apply(const stitch::Target& target) { queue_->open.learn_target(target.address); }
  void apply(const stitch::Pause& /*pause*/) { pause(); }
  void apply(const stitch::Close& /*close*/) { tally_.close(queue_->open); }
  void apply(const stitch::Break& broken);

  void pause();
  void resume(u64 address);
  void close_from(PausedRanges& paused, size_t index);

  Tally& tally_;
  u64 kernel_start_;
  std::vector<QueueState> queues_;
  QueueState* queue_ = nullptr;
  std::map<ThreadLife, PausedRanges> threads_;
  BlockId arrived_ = 0;
  u64 gaps_ = 0;
};

}  // namespace ptdecode::counts

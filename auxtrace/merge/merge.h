#pragma once

#include <optional>

#include "auxtrace/merge/flow_reader.h"
#include "auxtrace/merge/tick_heap.h"

namespace ptdecode {

enum class MergeOrder : bool {
  ByTime,    ///< a slice comes whole only if nothing else happened meanwhile; otherwise its steps come
  ByThread,  ///< every slice comes whole, at the time of its first step
};

/// What is merged: the flows of each queue, and the records of the recording.
class MergeInput {
 public:
  virtual ~MergeInput() = default;

  /// No step of the queue is earlier.
  virtual u64 first_tick(u32 queue) const = 0;

  /// Null at the queue's end.
  virtual std::shared_ptr<const SlicedFlow> next_flow(u32 queue) = 0;

  /// Of the next record; kNever if there is none. It never falls.
  virtual u64 record_tick() const = 0;

  /// Moves past the next record. Returns its number if the consumer wants it.
  virtual std::optional<size_t> take_record() = 0;

  virtual bool cancelled() const = 0;
};

/// Interleaves the steps of all queues with the recording's records. A record goes before trace of the same tick.
class Merge {
 public:
  /// Keeps a reference to the input. `cpus` has one for each queue.
  Merge(MergeInput& input, Blocks blocks, std::span<const i32> cpus, MergeOrder order, TickHeap::Ties ties);

  /// Null at the end, or when cancelled.
  const Step* next() {
    const bool goes_on = running_ != nullptr && running_->advance() && running_->tick() < deadline_;
    const Step* const step = goes_on && !awaits_record(running_->step()) ? &running_->step() : next_slowly();
    if (step != nullptr && step->kind == Step::Kind::Slice && overlaps_others(*step->slice)) {
      running_->enter_slice();
      running_->advance();
    }
    return step;
  }

  /// The last step was a Slice: the steps in it come next after all.
  void enter_slice() { running_->enter_slice(); }

 private:
  static bool awaits_record(const Step& step) {
    return step.kind == Step::Kind::Mark && (step.mark->traits & kAwaitsRecord) != 0;
  }

  bool overlaps_others(const FlowSlice& slice) const {
    return order_ == MergeOrder::ByTime && slice.last_tick >= deadline_;
  }

  const Step* next_slowly();
  const Step* continue_running();
  bool open_next_flow();
  bool take_record();

  MergeInput& input_;
  MergeOrder order_;
  bool perf_ties_;
  std::vector<FlowReader> readers_;
  FlowReader* running_ = nullptr;
  u64 deadline_ = 0;  ///< the tick at which the running queue must make way
  TickHeap heap_;
  size_t started_ = 0;        ///< queues that have been put on the heap
  std::vector<Turn> parked_;  ///< queues that wait for the record of their context switch
  u64 record_tick_;
  Step record_step_{Step::Kind::Record};
};

}  // namespace ptdecode

#include "auxtrace/merge/merge.h"

#include <utility>

namespace ptdecode {

Merge::Merge(MergeInput& input, Blocks blocks, std::span<const i32> cpus, MergeOrder order, TickHeap::Ties ties)
    : input_(input),
      order_(order),
      perf_ties_(ties == TickHeap::Ties::AsPerf),
      heap_(ties),
      record_tick_(input.record_tick()) {
  readers_.reserve(cpus.size());
  for (u32 queue = 0; queue < cpus.size(); ++queue) readers_.emplace_back(blocks, queue, cpus[queue]);
  // A queue is otherwise left closed until its turn, so that those of a trace without time are open one by one.
  for (; !perf_ties_ && started_ < cpus.size(); ++started_) {
    heap_.push({input.first_tick(started_), static_cast<u32>(started_)});
  }
}

/// Returns whether the consumer wants it.
bool Merge::take_record() {
  const std::optional<size_t> record = input_.take_record();
  const u64 tick = std::exchange(record_tick_, input_.record_tick());
  std::erase_if(parked_, [&](const Turn& turn) {
    const bool due = turn.tick <= tick || record_tick_ == kNever;
    if (due) heap_.push(turn);
    return due;
  });
  record_step_.record = record.value_or(0);
  return record.has_value();
}

bool Merge::open_next_flow() {
  running_->close();
  const std::shared_ptr<const SlicedFlow> flow =
      input_.cancelled() ? nullptr : input_.next_flow(running_->step().queue);
  if (!flow) return false;
  running_->open(flow, flow->slices);
  return running_->advance();
}

/// The running queue has just advanced, or failed to. Returns its step, or null if its turn is over.
const Step* Merge::continue_running() {
  if (!running_->has_step() && !open_next_flow()) return nullptr;
  const Step& step = running_->step();
  const Turn turn{running_->tick(), step.queue};
  if (perf_ties_ && awaits_record(step) && record_tick_ != kNever && record_tick_ <= turn.tick) {
    parked_.push_back(turn);
  } else if (turn.tick >= deadline_) {
    heap_.push(turn);
  } else {
    return &step;
  }
  return nullptr;
}

const Step* Merge::next_slowly() {
  for (;;) {
    if (running_ != nullptr) {
      if (const Step* step = continue_running()) return step;
      running_ = nullptr;
    }
    if (input_.cancelled()) return nullptr;
    if (started_ < readers_.size()) {
      running_ = &readers_[started_++];
      deadline_ = 1;  // up to its first time
    } else if (record_tick_ != kNever && (heap_.empty() || record_tick_ <= heap_.top().tick)) {
      if (take_record()) return &record_step_;
    } else if (heap_.empty()) {
      return nullptr;
    } else {
      const u32 queue = heap_.pop().queue;
      running_ = &readers_[queue];
      deadline_ = std::min(heap_.deadline(queue), record_tick_);
      if (running_->has_step()) return &running_->step();
    }
  }
}

}  // namespace ptdecode

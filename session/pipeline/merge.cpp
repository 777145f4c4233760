#include "session/pipeline/merge.h"

namespace ptdecode {
namespace {

// The idle threads of all cpus have one tid, so only in a kernel trace does the order of ties show within what
// looks like one thread. There it is perf's.
bool has_idle_threads(const Session& session, const TraceTraits& traits) {
  return traits.has_trace() && traits.format->has_perf_ties && traits.timed && traits.per_cpu &&
         session.data().events()[traits.event].attr.exclude_kernel == 0;
}

}  // namespace

Merge::Merge(Session& session, const FlowOptions& options, const std::vector<Queue>& queues, FlowSupply& supply,
             u64 total_bytes)
    : session_(session),
      options_(options),
      supply_(supply),
      traits_(session.traits(options.queues.itrace)),
      perf_ties_(has_idle_threads(session, traits_)),
      heap_(perf_ties_ ? TickHeap::Ties::AsPerf : TickHeap::Ties::ByQueue),
      total_bytes_(total_bytes) {
  readers_.reserve(queues.size());
  for (u32 queue = 0; queue < queues.size(); ++queue)
    readers_.emplace_back(session.blocks().blocks(), queue, queues[queue].cpu);
  // A queue is otherwise left closed until its turn, so that those of a trace without time are open one by one.
  for (; !perf_ties_ && started_ < queues.size(); ++started_)
    heap_.push({supply.first_tick(started_), static_cast<u32>(started_)});
  find_record();
}

void Merge::find_record() {
  const PerfData& data = session_.data();
  const u64 types = perf_ties_ ? ~u64{0} : options_.record_types | 1 << PERF_RECORD_AUX;
  const auto matters = [&](u32 type) { return type < 64 && (types >> type & 1) != 0; };
  while (next_record_ < data.record_count() && !matters(data.record_type(next_record_))) ++next_record_;
  if (next_record_ == data.record_count()) {
    record_tick_ = kNever;
  } else if (!readers_.empty()) {
    record_tick_ = std::min(session_.format()->merge_tick(options_.queues.itrace, next_record_), kNever - 1);
  }
}

/// Returns whether the consumer wants it.
bool Merge::take_record() {
  const PerfData& data = session_.data();
  record_step_.record = next_record_++;
  const u32 type = data.record_type(record_step_.record);
  if (type == PERF_RECORD_AUX && !readers_.empty() && is_truncated_aux(data.record(record_step_.record))) {
    ++health_.errors[ErrorCode::LostData];
  }
  const u64 tick = record_tick_;
  find_record();
  std::erase_if(parked_, [&](const Turn& turn) {
    const bool due = turn.tick <= tick || record_tick_ == kNever;
    if (due) heap_.push(turn);
    return due;
  });
  return (options_.record_types >> type & 1) != 0;
}

bool Merge::open_next_flow() {
  running_->close();
  std::shared_ptr<const Flow> flow = cancelled() ? nullptr : supply_.next(running_->step().queue);
  if (!flow) return false;
  health_.trace_bytes += flow->trace_bytes;
  for (const Loss& loss : flow->losses) health_.lost_bytes[{loss.cause, loss.code}] += loss.bytes;
  if (options_.decode.progress) options_.decode.progress(std::min(health_.trace_bytes, total_bytes_), total_bytes_);
  running_->open(std::move(flow));
  return running_->advance();
}

/// The running queue has just advanced, or failed to. Returns its step, or null if its turn is over.
const Step* Merge::continue_running() {
  if (!running_->has_step() && !open_next_flow()) return nullptr;
  const Step& step = running_->step();
  if (notable(step) && step.mark->kind == MarkKind::Error && !traits_.is_harmless(*step.mark)) {
    ++health_.errors[static_cast<ErrorCode>(step.mark->payload)];
  }
  const Turn turn{running_->tick(), step.queue};
  if (notable(step) && step.mark->kind != MarkKind::Error && perf_ties_ && record_tick_ != kNever &&
      record_tick_ <= turn.tick) {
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
    if (cancelled()) return nullptr;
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

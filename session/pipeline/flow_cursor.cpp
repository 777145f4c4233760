#include "session/pipeline/flow_cursor.h"

#include <algorithm>

#include "session/pipeline/call_cutter.h"
#include "session/pipeline/flow_resumer.h"
#include "session/pipeline/flow_supply.h"

namespace ptdecode {
namespace {

std::vector<Queue> open_queues(const Session& session, const FlowOptions& options) {
  if (!options.decode_trace || session.format() == nullptr) return {};
  QueueOptions queues = options.queues;
  queues.guesses_clock |= options.from != nullptr && options.from->window && options.from->window->guesses_clock;
  return session.format()->queues(queues);
}

/// A call is found by counting its thread's instructions, so every step before it is needed, and none as a slice.
FlowOptions fitted_to_call(FlowOptions options) {
  if (!options.decode.call) return options;
  options.needs_history = options.needs_all_cpus = true;
  options.digester = nullptr;
  return options;
}

Selection select_chunks(const std::vector<Queue>& queues, const TraceTraits& traits, const FlowOptions& options) {
  if (options.chunks != nullptr) return *options.chunks;
  if (options.from != nullptr && options.from->window) return options.from->window->chunks;
  const DecodeOptions& decode = options.decode;
  const auto tick_of = [&](u64 ns) { return clamped_tick(traits, ns); };
  Selection selection(queues);
  for (u32 queue = 0; queue < queues.size(); ++queue) {
    if (!options.needs_all_cpus && !selects_cpu(decode, queues[queue].cpu)) continue;
    if (decode.times.empty() || !traits.timed) {
      selection.add_all(queue);
      continue;
    }
    const ChunkTimes times(queues[queue]);
    for (const TimeRange& range : decode.times) {
      auto [chunk, end] = times.covering(options.needs_history ? 0 : tick_of(range.first), tick_of(range.last));
      for (; chunk < end; ++chunk) selection.add(queue, chunk);
    }
  }
  return selection;
}

u64 selected_bytes(const std::vector<Queue>& queues, const Selection& selection) {
  double bytes = 0;
  for (u32 queue = 0; queue < queues.size(); ++queue)
    bytes += static_cast<double>(queues[queue].bytes) * selection.share(queue);
  return static_cast<u64>(bytes);
}

// The idle threads of all cpus have one tid, so only in a kernel trace does the order of ties show within what
// looks like one thread. There it is perf's.
TickHeap::Ties ties_of(const Session& session, const TraceTraits& traits) {
  const bool has_idle_threads = traits.has_trace() && traits.format->has_perf_ties && traits.timed && traits.per_cpu &&
                                session.data().events()[traits.event].attr.exclude_kernel == 0;
  return has_idle_threads ? TickHeap::Ties::AsPerf : TickHeap::Ties::ByQueue;
}

std::vector<i32> cpus_of(const std::vector<Queue>& queues) {
  std::vector<i32> cpus(queues.size());
  std::ranges::transform(queues, cpus.begin(), &Queue::cpu);
  return cpus;
}

/// Gives the merge a recording's flows and records, and keeps account of what was lost.
class RecordingInput final : public MergeInput {
 public:
  RecordingInput(Session& session, const FlowOptions& options, const TraceTraits& traits)
      : session_(session),
        options_(options),
        queues_(open_queues(session, options)),
        selection_(select_chunks(queues_, traits, options)),
        supply_(session.blocks(), queues_, selection_, options.decode.jobs, options.digester,
                options.from != nullptr ? options.from->origins : std::span<const FlowOrigin>()),
        total_bytes_(selected_bytes(queues_, selection_)),
        // With perf's ties every record ends a queue's turn, as it does in perf.
        merged_types_(ties_of(session, traits) == TickHeap::Ties::AsPerf
                          ? ~u64{0}
                          : options.record_types | 1 << PERF_RECORD_AUX) {
    if (options.from != nullptr) {
      next_record_ = options.from->records;
      health_.errors = options.from->errors;
    }
    find_record();
  }

  const FlowSupply& supply() const { return supply_; }
  size_t records_taken() const { return next_record_; }

  const std::vector<Queue>& queues() const { return queues_; }
  Workers& workers() { return supply_.workers(); }
  Health& health() { return health_; }

  u64 first_tick(u32 queue) const override { return supply_.first_tick(queue); }
  u64 record_tick() const override { return record_tick_; }
  bool cancelled() const override { return is_cancelled(options_.decode); }

  std::shared_ptr<const SlicedFlow> next_flow(u32 queue) override {
    std::shared_ptr<const SlicedFlow> flow = supply_.next(queue);
    if (!flow) return nullptr;
    health_.trace_bytes += flow->trace_bytes;
    for (const Loss& loss : flow->losses) health_.lost_bytes[{loss.cause, loss.code}] += loss.bytes;
    if (options_.decode.progress) options_.decode.progress(std::min(health_.trace_bytes, total_bytes_), total_bytes_);
    return flow;
  }

  std::optional<size_t> take_record() override {
    const size_t number = next_record_++;
    const u32 type = session_.data().record_type(number);
    if (type == PERF_RECORD_AUX && !queues_.empty() && is_truncated_aux(session_.data().record(number))) {
      ++health_.errors[ErrorCode::LostData];
    }
    find_record();
    return (options_.record_types >> type & 1) != 0 ? std::optional(number) : std::nullopt;
  }

 private:
  void find_record() {
    const PerfData& data = session_.data();
    const auto matters = [&](u32 type) { return type < 64 && (merged_types_ >> type & 1) != 0; };
    while (next_record_ < data.record_count() && !matters(data.record_type(next_record_))) ++next_record_;
    if (next_record_ == data.record_count()) {
      record_tick_ = kNever;
    } else if (!queues_.empty()) {
      record_tick_ = std::min(session_.format()->merge_tick(options_.queues.itrace, next_record_), kNever - 1);
    }
  }

  Session& session_;
  const FlowOptions& options_;
  std::vector<Queue> queues_;
  Selection selection_;
  FlowSupply supply_;
  u64 total_bytes_;
  u64 merged_types_;  ///< a bit for each type of record
  size_t next_record_ = 0;
  u64 record_tick_ = 0;
  Health health_;
};

}  // namespace

u64 clamped_tick(const TraceTraits& traits, u64 time) {
  if (time > INT64_MAX / 4) return kNever;
  return static_cast<i64>(time - traits.conversion.zero) < 0 ? 0 : traits.conversion.to_tick(time);
}

bool selects_cpu(const DecodeOptions& decode, i32 cpu) {
  return cpu < 0 || decode.cpus.empty() || std::ranges::count(decode.cpus, cpu) != 0;
}

bool selects_time(const DecodeOptions& decode, u64 time) {
  const auto holds = [&](const TimeRange& range) { return range.first <= time && time <= range.last; };
  return time == 0 || decode.times.empty() || std::ranges::any_of(decode.times, holds);
}

void require_flow(const TraceTraits& traits) {
  if (!traits.has_operations()) return;
  throw CannotAnswer(
      std::string(traits.format->title) +
      " samples single operations and has no control flow, so calls, stacks and exact counts are unknown");
}

void require_every_branch(const Session& session) {
  require_flow(session.traits({}));
  if (session.format() == nullptr) throw CannotAnswer("the recording has no hardware trace that can be decoded");
  if (!session.traits({}).walks_code) throw CannotAnswer("the trace was recorded without conditional branches");
}

bool is_truncated_aux(const Record& record) {
  ByteReader fields(record.body);
  fields.skip(2 * sizeof(u64));
  return record.type == PERF_RECORD_AUX && (fields.read<u64>() & PERF_AUX_FLAG_TRUNCATED) != 0;
}

struct FlowCursor::Impl {
  Session& session;
  FlowOptions options;
  TraceTraits traits = session.traits(options.queues.itrace);
  RecordingInput input{session, options, traits};
  Merge merge{input, session.blocks().blocks(), cpus_of(input.queues()), options.order, ties_of(session, traits)};
  std::optional<CallCutter> cutter;
  std::optional<FlowResumer> resumer;

  Impl(Session& opened, FlowOptions chosen) : session(opened), options(fitted_to_call(std::move(chosen))) {
    if (options.from != nullptr) resumer.emplace(*options.from, input.queues().size());
    if (!options.decode.call) return;
    cutter.emplace(*options.decode.call, session.data(), session.blocks().blocks(), options.cut_to_call);
  }

  const Step* next_of_call() {
    if (const Step* part = cutter->next()) return part;
    const Step* step = cutter->ended() ? nullptr : merge.next();
    if (step == nullptr) return nullptr;
    cutter->take(*step);
    return cutter->next();
  }
};

FlowCursor::FlowCursor(Session& session, const FlowOptions& options)
    : impl_(std::make_unique<Impl>(session, options)) {}
FlowCursor::~FlowCursor() = default;

const Step* FlowCursor::next() {
  const Step* step = impl_->cutter    ? impl_->next_of_call()
                     : impl_->resumer ? impl_->resumer->next(impl_->merge, impl_->input.supply())
                                      : impl_->merge.next();
  if (step == nullptr) {
    if (impl_->resumer) impl_->input.health().lost_bytes.clear();  // they depend on where it began
    if (const auto gaps = gaps_of(health())) impl_->session.warn(*gaps);
    if (const auto gap = guest_gap_of(health())) impl_->session.warn(*gap);
  } else if (step->kind == Step::Kind::Mark && step->mark->kind == MarkKind::Error &&
             !traits().is_harmless(*step->mark)) {
    Health& health = impl_->input.health();
    const auto code = static_cast<ErrorCode>(step->mark->payload);
    if (code != ErrorCode::Guest || health.unsupplied_guests.insert(step->stretch.layout->task().pid).second) {
      ++health.errors[code];
    }
  }
  return step;
}

void FlowCursor::enter_slice() { impl_->merge.enter_slice(); }

FlowCheckpoint FlowCursor::checkpoint() const {
  FlowCheckpoint checkpoint = impl_->resumer->reached();
  checkpoint.records = impl_->input.records_taken();
  checkpoint.errors = health().errors;
  return checkpoint;
}

const TraceTraits& FlowCursor::traits() const { return impl_->traits; }
size_t FlowCursor::queue_count() const { return impl_->input.queues().size(); }
const Health& FlowCursor::health() const { return impl_->input.health(); }
Workers& FlowCursor::workers() { return impl_->input.workers(); }

}  // namespace ptdecode

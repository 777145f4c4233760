#include "session/pipeline/flow_cursor.h"

#include <algorithm>

#include "session/pipeline/merge.h"

namespace ptdecode {
namespace {

std::vector<Queue> open_queues(const Session& session, const FlowOptions& options) {
  return options.decode_trace && session.format() != nullptr ? session.format()->queues(options.queues)
                                                             : std::vector<Queue>{};
}

Selection select_chunks(const std::vector<Queue>& queues, const TraceTraits& traits, const FlowOptions& options) {
  if (options.chunks != nullptr) return *options.chunks;
  const DecodeOptions& decode = options.decode;
  const auto tick_of = [&](u64 ns) {
    // A time outside the counter's range must not wrap around.
    if (ns > INT64_MAX / 4) return kNever;
    return static_cast<i64>(ns - traits.conversion.zero) < 0 ? 0 : traits.conversion.to_tick(ns);
  };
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

}  // namespace

bool selects_cpu(const DecodeOptions& decode, i32 cpu) {
  return cpu < 0 || decode.cpus.empty() || std::ranges::count(decode.cpus, cpu) != 0;
}

bool selects_time(const DecodeOptions& decode, u64 time) {
  const auto holds = [&](const TimeRange& range) { return range.first <= time && time <= range.last; };
  return time == 0 || decode.times.empty() || std::ranges::any_of(decode.times, holds);
}

void require_every_branch(const Session& session) {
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
  std::vector<Queue> queues = open_queues(session, options);
  Selection selection = select_chunks(queues, traits, options);
  FlowSupply supply{session.blocks(), queues, selection, options.decode.jobs};
  Merge merge{session, options, queues, supply, selected_bytes(queues, selection)};

  Impl(Session& opened, FlowOptions chosen) : session(opened), options(std::move(chosen)) {}
};

FlowCursor::FlowCursor(Session& session, const FlowOptions& options)
    : impl_(std::make_unique<Impl>(session, options)) {}
FlowCursor::~FlowCursor() = default;

const Step* FlowCursor::next() {
  const Step* step = impl_->merge.next();
  if (step != nullptr) return step;
  if (const auto gaps = gaps_of(health())) impl_->session.warn(*gaps);
  return nullptr;
}

const TraceTraits& FlowCursor::traits() const { return impl_->traits; }
size_t FlowCursor::queue_count() const { return impl_->queues.size(); }
const Health& FlowCursor::health() const { return impl_->merge.health(); }
Workers& FlowCursor::workers() { return impl_->supply.workers(); }

}  // namespace ptdecode

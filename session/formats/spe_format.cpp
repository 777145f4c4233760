#include <fmt/format.h>

#include <algorithm>

#include "auxtrace/queues/ring_records.h"
#include "auxtrace/samples/operation_samples.h"
#include "decoder/flow/repetition.h"
#include "decoder/spe/spe_decoder.h"
#include "session/formats/queue_context.h"
#include "session/formats/recorded_trace.h"
#include "session/formats/spe_info.h"
#include "session/formats/trace_format.h"

namespace ptdecode {
namespace {

constexpr FormatDescription kArmSpe{.name = "arm_spe",
                                    .title = "Arm SPE",
                                    .script_letters = "fmtbaMe",
                                    .report_letters = "fmtbaMe",
                                    .inject_letters = "fmtbaMe",
                                    .extra_letters = "fmtaM",
                                    .samples_operations = true};

BufferOverlap find_spe_overlap(Bytes earlier, Bytes later) {
  constexpr size_t kShortestOverlap = 16;  // less can match by chance
  // Zeros at the end may be the recorder's padding or the trace's own. If the latter, the later buffer has them too.
  size_t zeros = 0;
  while (zeros + 1 < kBufferAlignment && zeros < earlier.size() && earlier[earlier.size() - 1 - zeros] == 0) ++zeros;
  const size_t repeated = repeated_items(earlier.first(earlier.size() - zeros), later);
  return repeated >= kShortestOverlap ? BufferOverlap{repeated, true, zeros} : BufferOverlap{};
}

/// What the AUX records say of the trace as a whole.
struct AuxCensus {
  explicit AuxCensus(const PerfData& data) {
    for (size_t number = 0; number < data.record_count(); ++number) {
      if (data.record_type(number) != PERF_RECORD_AUX) continue;
      ByteReader body(data.record(number).body);
      body.skip(2 * sizeof(u64));
      const auto flags = body.read<u64>();
      ++records;
      collisions += static_cast<u64>((flags & PERF_AUX_FLAG_COLLISION) != 0);
      announces_trace |= (flags & PERF_AUX_FLAG_OVERWRITE) == 0;
    }
  }

  u64 records = 0;
  u64 collisions = 0;
  bool announces_trace = false;  ///< as it never does for snapshots
};

/// Whether each buffer starts where the last one of its ring ended.
bool buffers_abut(const PerfData& data) {
  std::map<u32, u64> ends;
  for (const AuxBuffer& buffer : data.aux_buffers()) {
    u64& end = ends.try_emplace(buffer.queue, buffer.offset).first->second;
    if (end - buffer.offset >= kBufferAlignment) return false;
    end = buffer.offset + buffer.size;
  }
  return true;
}

/// Most records give no sample unless `i` is asked for, and so need not be merged. With no letter, all are wanted.
spe::RecordFilter filter_for(OperationKinds asked) {
  if (asked == 0) return {};
  const auto gives_sample = [&](const Operation& operation) { return u64{(kinds_of(operation) & asked) != 0}; };
  spe::RecordFilter filter{0, 0};
  for (unsigned bit = 0; bit < 64; ++bit) filter.events |= gives_sample({.events = u64{1} << bit}) << bit;
  for (u8 kind = 0; kind <= static_cast<u8>(Operation::Kind::Branch); ++kind) {
    filter.kinds |= gives_sample({.kind = static_cast<Operation::Kind>(kind)}) << kind;
  }
  return filter;
}

bool ends_in_loss(const AuxPiece& piece) { return (piece.record.flags & PERF_AUX_FLAG_TRUNCATED) != 0; }

class SpeFormat final : public TraceFormat {
 public:
  SpeFormat(const PerfData& data, const Timeline& timeline) : data_(data), timeline_(timeline), info_(data) {
    const AuxCensus census(data);
    // The header does not tell of snapshots.
    snapshots_ = !census.announces_trace && !buffers_abut(data);
    RecordedTrace trace = read_recorded_trace(
        data, {.snapshots = snapshots_, .find_overlap = find_spe_overlap, .cut_at_records = !snapshots_},
        "record with a larger buffer (-m) or a longer period");
    troubles_ = std::move(trace.troubles);
    for (AuxQueue& queue : trace.queues) {
      const spe::Habits habits = spe::habits_of(stream_of(queue, false));
      queues_.push_back({std::move(queue), habits});
    }
    describe_recording();
    if (census.collisions != 0) {
      troubles_.push_back({Trouble::Kind::Note,
                           fmt::format("in {} of {} AUX records the cpu dropped samples because an earlier one was "
                                       "still in flight, so the code after slow operations is undercounted",
                                       census.collisions, census.records),
                           "record with a longer period (-c)"});
    }
    if (std::ranges::any_of(queues_, [&](const SpeQueue& queue) { return !tells_threads(queue, traits_.timed); })) {
      troubles_.push_back({Trouble::Kind::Guess,
                           "the records have no thread ids, and no times and context switches that tell threads apart, "
                           "so where several ran on a cpu between two AUX records, all is taken for the last one's",
                           "record with ts_enable=1 and --switch-events, or with --per-thread"});
    }
  }

  std::vector<Trouble> troubles() const override { return troubles_; }

  TraceTraits traits(const Itrace& itrace) const override {
    TraceTraits traits = traits_;
    traits.timed &= !itrace.timeless;
    return traits;
  }

  u64 merge_tick(const Itrace& itrace, size_t record) const override { return clock(itrace).tick_of(record); }

  std::vector<Queue> queues(const QueueOptions& options) const override {
    spe::Options decoding{.chunk_bytes = chunk_bytes_for(options, queues_.size()),
                          .timed = traits(options.itrace).timed,
                          .in_runs = options.coarse_times,
                          .finds_sources = !options.counts_operations,
                          .filter = filter_for(asked_kinds(options.itrace))};

    std::vector<Queue> queues;
    for (const SpeQueue& queue : queues_) {
      const AuxQueue& aux = queue.aux;
      decoding.source_codes = info_.source_codes(aux.cpu);
      decoding.by_context_packets = queue.habits.contexts && (aux.cpu != -1 || aux.tid == -1);
      decoding.ends = {snapshots_ || aux.pieces.front().ring_offset() != 0, ends_in_loss(aux.pieces.back())};
      std::vector<Switch> switches;
      if (decoding.timed) switches = switches_of_cpu(timeline_, clock(options.itrace), aux.cpu, true);
      auto context = std::make_unique<QueueContext>(timeline_, clock(options.itrace), std::move(switches));
      Stream stream = stream_of(aux, aux.cpu != -1 && !(decoding.timed && tells_threads(queue, true)));
      const u64 size = stream.size();
      auto decoder = std::make_unique<spe::Decoder>(std::move(stream), *context, decoding);
      queues.push_back({aux.cpu, size, std::move(context), std::move(decoder)});
    }
    return queues;
  }

  void dump_packets(const std::function<void(std::string_view)>& write) const override {
    for (size_t number = 0; number < queues_.size(); ++number) {
      const AuxQueue& aux = queues_[number].aux;
      const Stream stream = stream_of(aux, false);
      write(fmt::format("queue {} cpu {} tid {}: {} bytes from {:#x}\n", number, aux.cpu, aux.tid, stream.size(),
                        stream.file_offset(0)));
      spe::list_packets(stream, [&](u64 position, std::string_view packet) {
        write(fmt::format("  {:08x}  {}\n", position, packet));
      });
    }
  }

 private:
  struct SpeQueue {
    AuxQueue aux;
    spe::Habits habits;
  };

  void describe_recording() {
    const std::vector<Event>& events = data_.events();
    const auto event = std::ranges::find_if(events, [&](const Event& e) { return info_.has_pmu(e.attr.type); });
    if (event != events.end()) traits_.event = event - events.begin();
    traits_.format = &kArmSpe;
    traits_.walks_code = false;
    traits_.conversion = data_.time_conversion().value_or(TimeConversion{});
    traits_.per_cpu = std::ranges::any_of(queues_, [](const SpeQueue& queue) { return queue.aux.cpu != -1; });
    traits_.timed =
        std::ranges::any_of(events, [](const Event& e) { return (e.attr.sample_type & PERF_SAMPLE_TIME) != 0; }) &&
        std::ranges::any_of(queues_, [](const SpeQueue& queue) { return queue.habits.timestamps; });
  }

  SidebandClock clock(const Itrace& itrace) const {
    return {data_, traits(itrace).timed ? std::optional(traits_.conversion) : std::nullopt};
  }

  bool tells_threads(const SpeQueue& queue, bool timed) const {
    return queue.aux.cpu == -1 || queue.habits.contexts || (timed && !timeline_.switches(queue.aux.cpu).empty());
  }

  /// With `by_records`, each AUX record's trace is an extent, of that record's thread and moment. Otherwise extents are
  /// as long as they can be, since each takes a read of its own, and belong to the moment of their thread's exit.
  Stream stream_of(const AuxQueue& queue, bool by_records) const {
    Stream stream(data_.source());
    const Moment end = data_.record_count();
    const Moment exit = queue.cpu == -1 ? timeline_.exit_record(queue.tid).value_or(end) : end;
    Extent extent;
    bool after_truncation = false;
    for (const AuxPiece& piece : queue.pieces) {
      const bool after_loss = piece.join == AuxPiece::Join::AfterLoss;
      // A collision drops samples, but cuts no record.
      const bool fresh = after_loss || after_truncation || (snapshots_ && piece.join != AuxPiece::Join::Continues);
      after_truncation = ends_in_loss(piece);
      if (!by_records && !fresh && extent.size != 0 && piece.file_offset == extent.file_offset + extent.size) {
        extent.size += piece.size;
        continue;
      }
      stream.append(extent);
      const bool has_record = by_records && piece.record.tid != -1;
      extent = {.file_offset = piece.file_offset,
                .size = piece.size,
                .order = by_records ? std::max(extent.order, std::min(piece.record.number, end)) : exit,
                .pid = has_record ? piece.record.pid : -1,
                .tid = has_record ? piece.record.tid : piece.buffer->tid,
                .fresh = fresh,
                .after_loss = after_loss};
    }
    stream.append(extent);
    return stream;
  }

  const PerfData& data_;
  const Timeline& timeline_;
  SpeInfo info_;
  TraceTraits traits_;
  bool snapshots_ = false;
  std::vector<SpeQueue> queues_;
  std::vector<Trouble> troubles_;
};

}  // namespace

std::unique_ptr<TraceFormat> make_spe_format(const PerfData& data, const Timeline& timeline) {
  return std::make_unique<SpeFormat>(data, timeline);
}

}  // namespace ptdecode

#include <fmt/format.h>

#include <algorithm>

#include "decoder/etm/etm_decoder.h"
#include "session/formats/etm_tracks.h"
#include "session/formats/queue_context.h"
#include "session/formats/trace_format.h"

namespace ptdecode {
namespace {

constexpr FormatDescription kCoreSight{.name = "cs_etm",
                                       .title = "CoreSight",
                                       .script_letters = "be",
                                       .report_letters = "i100000ibe",
                                       .inject_letters = "i100000ibe",
                                       .extra_letters = "xw",
                                       .second_decoder = SecondDecoder::OpenCsd,
                                       .flushes_branches = true};

// A byte holds fewer branches than in Intel PT, so a chunk can be longer.
constexpr u64 kEtmChunkFactor = 4;

const char* name_of(etm::Protocol protocol) {
  constexpr const char* kNames[] = {"ETMv3", "PTM", "ETMv4", "ETE"};
  return kNames[static_cast<size_t>(protocol)];
}

/// Ticks are nanoseconds here, since a unit's own are too coarse for time periods, which add one for an instruction.
class EtmFormat final : public TraceFormat {
 public:
  EtmFormat(const PerfData& data, const Timeline& timeline)
      : data_(data), timeline_(timeline), units_(data), tracks_(data, timeline, units_) {
    const auto event = std::ranges::find(data.events(), units_.pmu(), [](const Event& e) { return e.attr.type; });
    if (event != data.events().end()) event_ = event - data.events().begin();
    judge_timestamps();
  }

  TraceTraits traits(const Itrace& itrace) const override {
    const bool per_cpu = std::ranges::any_of(data_.aux_buffers(), [](const AuxBuffer& b) { return b.cpu != -1; });
    TraceTraits traits{&kCoreSight, event_, timed(itrace), per_cpu};
    traits.measures_cycles = traits.cycle_counts = units_.all().front().has_cycle_counts();
    return traits;
  }

  u64 merge_tick(const Itrace& itrace, size_t record) const override {
    if (!timed(itrace)) return record + 1;
    return has_sideband_time(itrace) ? data_.record_time(record) : 0;
  }

  std::vector<Queue> queues(const QueueOptions& options) const override {
    etm::Options decoding;
    decoding.sideband_time = has_sideband_time(options.itrace);
    decoding.count_cycles = options.count_cycles && units_.all().front().has_cycle_counts();
    decoding.reference = options.reference;
    decoding.chunk_bytes =
        chunk_bytes_for(options, tracks_.all().size()) * (options.chunk_bytes == 0 ? kEtmChunkFactor : 1);
    if (timed(options.itrace)) {
      const bool converts = same_counter_ || options.itrace.kernel_timestamps;
      decoding.to_tick = [clock = converts ? conversion() : TimeConversion{}](u64 stamp) { return clock.to_ns(stamp); };
    }
    const SidebandClock clock(data_, decoding.sideband_time ? std::optional(TimeConversion{}) : std::nullopt);
    std::vector<Queue> queues;
    for (const auto& [key, track] : tracks_.all()) {
      std::vector<Switch> switches;
      if (decoding.sideband_time && std::ranges::any_of(track.segments(), &etm::Segment::by_schedule)) {
        switches = switches_of_cpu(timeline_, clock, key.first, true);
      }
      auto context = std::make_unique<QueueContext>(timeline_, clock, std::move(switches));
      auto decoder = std::make_unique<etm::Decoder>(track, *context, decoding);
      queues.push_back({key.first, track.size(), std::move(context), std::move(decoder)});
      if (key.first < 0) queues.back().tid = key.second;
      queues.back().by_second_decoder = !std::ranges::all_of(
          track.segments(), [](const etm::Segment& segment) { return segment.unit->is_plain_v4(); });
    }
    return queues;
  }

  void dump_packets(const std::function<void(std::string_view)>& write) const override {
    size_t number = 0;
    for (const auto& [key, track] : tracks_.all()) {
      for (const etm::Segment& segment : track.segments()) {
        write(fmt::format("queue {} cpu {} tid {}: {} bytes of {} at {:#x}\n", number, segment.unit->cpu, segment.tid,
                          segment.end - segment.begin, name_of(segment.unit->protocol),
                          track.file_offset(segment.begin)));
        etm::list_packets(track, segment, [&](u64 position, std::string_view packet) {
          write(fmt::format("  {:08x}  {}\n", position, packet));
        });
      }
      ++number;
    }
  }

  std::vector<Trouble> troubles() const override {
    using enum Trouble::Kind;
    std::vector<Trouble> all = tracks_.troubles();
    if (tracks_.has_mixed_threads() && !has_sideband_time({})) {
      all.push_back({Guess,
                     "the trace has no thread ids and no time that tells threads apart, so where several ran on a cpu "
                     "between two AUX records, all is taken for the last one's",
                     "record with contextid=1, outside any pid namespace"});
    }
    if (has_timestamps_ && !same_counter_ && !has_record_times() && !data_.time_conversion()) {
      all.push_back({Note, "the recording has no clock, so times are the trace's own counts"});
    } else if (has_timestamps_ && !same_counter_) {
      all.push_back({Undecoded, "the trace's timestamps are not from perf's clock, so times are the trace's own counts",
                     "if they are from the kernel's counter after all, add T to --itrace"});
    }
    return all;
  }

 private:
  TimeConversion conversion() const { return data_.time_conversion().value_or(TimeConversion{}); }
  bool has_record_times() const {
    return data_.record_count() != 0 && data_.record_time(data_.record_count() - 1) != 0;
  }
  bool timed(const Itrace& itrace) const { return has_timestamps_ && !itrace.timeless; }

  bool has_sideband_time(const Itrace& itrace) const {
    return timed(itrace) && (same_counter_ || itrace.kernel_timestamps) && has_record_times();
  }

  /// Only newer headers say which counter the units stamp with. For the others, a queue's first timestamp must fall
  /// between the start of tracing and the record that announces it.
  void judge_timestamps() {
    u64 start = 0;
    for (size_t record = 0; record < data_.record_count() && start == 0; ++record) start = data_.record_time(record);
    size_t votes = 0;
    size_t fits = 0;
    size_t zeros = 0;
    for (const auto& [key, track] : tracks_.all()) {
      if (!track.segments().front().unit->has_timestamps()) continue;
      has_timestamps_ = true;
      const auto first = etm::timestamp_after(track, 0);
      if (!first) continue;
      const u64 time = conversion().to_ns(first->value);
      ++votes;
      zeros += static_cast<size_t>(first->value == 0);
      fits += static_cast<size_t>(time >= start && (time <= first->segment->end_time || first->segment->end_time == 0));
    }
    if (votes != 0 && zeros == votes) has_timestamps_ = false;  // firmware often leaves the counter off
    same_counter_ = data_.time_conversion() && (units_.virtual_timestamps() || (start != 0 && 2 * fits > votes));
  }

  const PerfData& data_;
  const Timeline& timeline_;
  EtmUnits units_;
  EtmTracks tracks_;
  i32 event_ = -1;
  bool has_timestamps_ = false;
  bool same_counter_ = false;  ///< TIME_CONV turns the trace's timestamps into perf's time
};

}  // namespace

std::unique_ptr<TraceFormat> make_etm_format(const PerfData& data, const Timeline& timeline) {
  return std::make_unique<EtmFormat>(data, timeline);
}

}  // namespace ptdecode

#include "ptdecode/inject.h"

#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "output/inject/record_encoder.h"
#include "output/output_file.h"
#include "session/perfdata/format.h"
#include "session/perfdata/portable_features.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode {
namespace {

using namespace perf_file;

/// A reader holds two rounds of records to sort them. Times step back by far less than this many nanoseconds.
constexpr u64 kRoundDuration = 1'000'000;

constexpr u64 bit(u32 type) { return u64{1} << type; }

u64 kept_sideband(bool strip) {
  const u64 of_trace = bit(PERF_RECORD_AUX) | bit(PERF_RECORD_ITRACE_START) | bit(PERF_RECORD_AUX_OUTPUT_HW_ID);
  const u64 switches = bit(PERF_RECORD_SWITCH) | bit(PERF_RECORD_SWITCH_CPU_WIDE);
  const u64 known = bit(PERF_RECORD_MAX) - bit(PERF_RECORD_MMAP) - bit(PERF_RECORD_SAMPLE);
  return known & ~of_trace & ~(strip ? switches : 0);
}

bool is_kept(const RawSample& sample, const InjectOptions& options) {
  if (sample.kind == SampleKind::Sideband) return true;
  if (options.strip && (sample.kind == SampleKind::Recorded || sample.kind == SampleKind::Pebs)) return false;
  const std::vector<int>& cpus = options.decode.cpus;
  const std::vector<TimeRange>& times = options.decode.times;
  const auto covers = [&](const TimeRange& range) { return sample.time >= range.first && sample.time <= range.last; };
  return (cpus.empty() || sample.cpu < 0 || std::find(cpus.begin(), cpus.end(), sample.cpu) != cpus.end()) &&
         (times.empty() || sample.time == 0 || std::any_of(times.begin(), times.end(), covers));
}

void put_round(ByteWriter& out) { out.begin_record(kFinishedRound).end_record(); }

/// The first and last time of some samples.
struct TimeSpan {
  u64 first = kNever;
  u64 last = 0;

  void add(const TimeSpan& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

std::map<u32, std::vector<u8>> features_of(const PerfData& data, const std::vector<Event>& events, TimeSpan times) {
  auto features = portable_features(data);
  features[kFeatureSampleTime] = ByteWriter().put(std::min(times.first, times.last), times.last).vector();
  const auto has_branches = [](const Event& event) { return (event.attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0; };
  if (std::any_of(events.begin(), events.end(), has_branches)) features.try_emplace(kFeatureBranchStack);
  return features;
}

class RecordSink final : public BatchSink {
 public:
  RecordSink(const RecordEncoder& encoder, const InjectOptions& options, bool timed, OutputFile& file)
      : encoder_(encoder), options_(options), timed_(timed), file_(file) {}

  void prepare(unsigned /*workers*/, unsigned slots) override { slots_.resize(slots); }

  void process(const Batch& batch, unsigned /*worker*/, unsigned number) override {
    Slot& slot = slots_[number];
    slot.records.clear();
    slot.times = {};
    batch.for_each([&](const RawSample& sample) {
      if (!is_kept(sample, options_)) return;
      encoder_.encode(batch, sample, slot.records);
      const bool copied = sample.kind == SampleKind::Recorded || sample.kind == SampleKind::Sideband;
      if (copied && !timed_) {
        // Samples without a time are not sorted, so they would overtake a record that waits for its round.
        put_round(slot.records);
        put_round(slot.records);
      }
      if (sample.kind != SampleKind::Sideband && sample.time != 0) slot.times.add({sample.time, sample.time});
    });
  }

  bool commit(const Batch& /*batch*/, unsigned number) override {
    Slot& slot = slots_[number];
    times_.add(slot.times);
    if (times_.last - round_time_ >= kRoundDuration) {
      put_round(slot.records);
      round_time_ = times_.last;
    }
    file_.write(slot.records.str());
    size_ += slot.records.str().size();
    return true;
  }

  /// Ends the records, which are then never empty: that would be the sign of a killed recorder.
  u64 finish() {
    ByteWriter round;
    put_round(round);
    file_.write(round.str());
    return size_ + round.str().size();
  }

  TimeSpan times() const { return times_; }

 private:
  struct alignas(64) Slot {
    ByteWriter records;
    TimeSpan times;
  };

  const RecordEncoder& encoder_;
  const InjectOptions& options_;
  bool timed_;
  OutputFile& file_;
  std::vector<Slot> slots_;
  TimeSpan times_;
  u64 round_time_ = 0;
  u64 size_ = 0;
};

}  // namespace

void inject(const Trace& trace, const InjectOptions& options, const std::string& path) {
  Session& session = session_of(trace);
  SamplingOptions samples{.decode = options.decode,
                          .itrace = choose_itrace(session, options.itrace, ItraceDefaults::Bare),
                          .sideband_types = kept_sideband(options.strip)};
  samples.itrace.errors = false;
  // The pipeline would select sideband too, and the samples that are kept need it all.
  samples.decode.cpus.clear();
  samples.decode.times.clear();
  const RecordEncoder encoder(session, samples.itrace, options.hardware_index);
  const auto frame_for = [&](TimeSpan times) {
    return FileFrame(encoder.events(), features_of(session.data(), encoder.events(), times));
  };

  OutputFile file(path, {{session.path()}, Content::Samples});
  const bool seekable = file.is_seekable();
  file.write(seekable ? frame_for({}).head(0) : frame_for({}).pipe_head());
  const bool timed = session.format() == nullptr || session.traits(samples.itrace).timed;
  RecordSink sink(encoder, options, timed, file);
  deliver_samples(session, samples, sink);
  if (is_cancelled(options.decode)) return;
  const u64 data_size = sink.finish();
  if (seekable) {
    const FileFrame frame = frame_for(sink.times());
    file.write(frame.tail(data_size));
    if (lseek(file.descriptor(), 0, SEEK_SET) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write " + path);
    }
    file.write(frame.head(data_size));
  }
  file.commit();
}

}  // namespace ptdecode

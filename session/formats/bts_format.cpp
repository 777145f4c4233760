#include <fmt/format.h>

#include <algorithm>

#include "decoder/bts/bts_decoder.h"
#include "ptdecode/errors.h"
#include "session/formats/queue_context.h"
#include "session/formats/recorded_trace.h"
#include "session/formats/trace_format.h"

namespace ptdecode {
namespace {

constexpr FormatDescription kIntelBts{.name = "intel_bts",
                                      .title = "Intel BTS",
                                      .script_letters = "ce",
                                      .report_letters = "be",
                                      .inject_letters = "be",
                                      .lists_branches = true};

constexpr u64 kRecordSize = sizeof(BtsRecord);

// A branch takes about a hundred times the room that it does in Intel PT, so a chunk can be longer.
constexpr u64 kBtsChunkFactor = 32;

struct BtsQueue {
  i32 cpu = -1;
  Stream stream;
};

std::vector<BtsRecord> bts_records_in(Bytes bytes) {
  std::vector<BtsRecord> records(bytes.size() / kRecordSize);
  std::copy_n(bytes.begin(), records.size() * kRecordSize, reinterpret_cast<u8*>(records.data()));
  return records;
}

BufferOverlap find_bts_overlap(Bytes earlier, Bytes later) {
  const u64 repeated = bts_overlap(bts_records_in(earlier), bts_records_in(later)) * kRecordSize;
  return {repeated, repeated != 0};
}

class BtsFormat final : public TraceFormat {
 public:
  BtsFormat(const PerfData& data, const Timeline& timeline) : data_(data), timeline_(timeline) {
    read_info();
    const bool per_cpu = std::ranges::any_of(data.aux_buffers(), [](const AuxBuffer& b) { return b.cpu != -1; });
    traits_.per_cpu = per_cpu;
    // A cpu's buffer holds many threads, and only its AUX records tell them apart.
    const bool by_records = per_cpu && !snapshots_;
    RecordedTrace trace = read_recorded_trace(data, {.snapshots = snapshots_,
                                                     .find_overlap = find_bts_overlap,
                                                     .cut_at_records = by_records,
                                                     .record_size = kRecordSize});
    for (const AuxQueue& queue : trace.queues) add_queue(queue, by_records);
    troubles_ = std::move(trace.troubles);
  }

  std::vector<Trouble> troubles() const override { return troubles_; }
  TraceTraits traits(const Itrace& /*itrace*/) const override { return traits_; }
  u64 merge_tick(const Itrace& /*itrace*/, size_t record) const override { return record + 1; }

  std::vector<Queue> queues(const QueueOptions& options) const override {
    const u64 chunk_bytes = chunk_bytes_for(options, queues_.size()) * (options.chunk_bytes == 0 ? kBtsChunkFactor : 1);
    std::vector<Queue> queues;
    for (const BtsQueue& queue : queues_) {
      auto context = std::make_unique<QueueContext>(timeline_, SidebandClock(data_, std::nullopt));
      auto decoder = std::make_unique<BtsDecoder>(queue.stream, *context, chunk_bytes, snapshots_);
      queues.push_back({queue.cpu, queue.stream.size(), std::move(context), std::move(decoder)});
      if (queue.cpu < 0) queues.back().tid = queue.stream.extent_at(0).tid;
    }
    return queues;
  }

  void dump_packets(const std::function<void(std::string_view)>& write) const override {
    std::vector<u8> bytes;
    for (size_t number = 0; number < queues_.size(); ++number) {
      const BtsQueue& queue = queues_[number];
      for (const Extent& extent : queue.stream.extents()) {
        write(fmt::format("queue {} cpu {} tid {}: {} bytes at {:#x}\n", number, queue.cpu, extent.tid, extent.size,
                          extent.file_offset));
        u64 position = extent.position;
        bytes.resize(extent.size);
        queue.stream.read(position, bytes);
        for (const BtsRecord& record : bts_records_in(bytes)) {
          write(fmt::format("  {:08x}  {:x} -> {:x} {}\n", position, record.from, record.to,
                            record.predicted() ? "pred" : "miss"));
          position += kRecordSize;
        }
      }
    }
  }

 private:
  void read_info() {
    const std::optional<AuxInfo>& info = data_.aux_info();
    ByteReader words(info ? info->priv : Bytes{});
    const auto pmu = words.read<u64>();
    const auto shift = words.read<u64>();
    const auto mult = words.read<u64>();
    const auto zero = words.read<u64>();
    words.skip(sizeof(u64));  // whether `zero` is valid
    snapshots_ = words.read<u64>() != 0;
    if (!words.ok()) throw BadInput("the Intel BTS settings (AUXTRACE_INFO) are cut short");
    if (shift < 64 && mult != 0) conversion_ = {static_cast<u32>(shift), mult, zero};
    traits_.format = &kIntelBts;
    const auto event = std::ranges::find(data_.events(), pmu, [](const Event& e) { return u64{e.attr.type}; });
    if (event != data_.events().end()) traits_.event = event - data_.events().begin();
    if (traits_.event < 0 || event->attr.exclude_kernel != 0) traits_.untraced_start = timeline_.kernel_start();
  }

  /// A buffer belongs to the time when it was collected, or to its thread's exit if that is earlier.
  Moment moment_of(const AuxBuffer& buffer) const {
    const Moment collected = buffer.reference == 0 ? data_.record_count()
                                                   : SidebandClock(data_, conversion_).moment_at(buffer.reference - 1);
    return std::min(collected, timeline_.exit_record(buffer.tid).value_or(kNever));
  }

  void add_queue(const AuxQueue& queue, bool by_records) {
    Extent last;
    Stream stream = make_stream(data_.source(), queue, [&](const AuxPiece& piece, Extent& extent) {
      extent.size -= extent.size % kRecordSize;
      const Moment moment =
          by_records ? std::min<u64>(piece.record.number, data_.record_count()) : moment_of(*piece.buffer);
      extent.order = std::max(moment, last.order);
      extent.pid = piece.record.pid;
      extent.tid = piece.record.tid != -1 ? piece.record.tid : piece.buffer->tid;
      extent.fresh |= by_records && extent.tid != last.tid;
      last = extent;
    });
    if (stream.size() != 0) queues_.push_back({queue.cpu, std::move(stream)});
  }

  const PerfData& data_;
  const Timeline& timeline_;
  TraceTraits traits_;
  TimeConversion conversion_;
  bool snapshots_ = false;
  std::vector<BtsQueue> queues_;
  std::vector<Trouble> troubles_;
};

}  // namespace

std::unique_ptr<TraceFormat> make_bts_format(const PerfData& data, const Timeline& timeline) {
  return std::make_unique<BtsFormat>(data, timeline);
}

}  // namespace ptdecode

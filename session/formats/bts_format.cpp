#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "decoder/bts/bts_decoder.h"
#include "ptdecode/errors.h"
#include "session/formats/aux_fragments.h"
#include "session/formats/queue_context.h"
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

class BtsFormat final : public TraceFormat {
 public:
  BtsFormat(const PerfData& data, const Timeline& timeline) : data_(data), timeline_(timeline) {
    read_info();
    const bool per_cpu = std::ranges::any_of(data.aux_buffers(), [](const AuxBuffer& b) { return b.cpu != -1; });
    traits_.per_cpu = per_cpu;
    if (per_cpu && !snapshots_) {
      add_fragments();
    } else {
      add_buffers();
    }
  }

  TraceTraits traits(const Itrace& /*itrace*/) const override { return traits_; }
  u64 merge_tick(const Itrace& /*itrace*/, size_t record) const override { return record + 1; }

  std::vector<Queue> queues(const QueueOptions& options) const override {
    const u64 chunk_bytes = chunk_bytes_for(options, queues_.size()) * (options.chunk_bytes == 0 ? kBtsChunkFactor : 1);
    std::vector<Queue> queues;
    for (const auto& [number, queue] : queues_) {
      if (queue.stream.size() == 0) continue;
      auto context = std::make_unique<QueueContext>(timeline_, SidebandClock(data_, std::nullopt));
      auto decoder = std::make_unique<BtsDecoder>(queue.stream, *context, chunk_bytes, snapshots_);
      queues.push_back({queue.cpu, queue.stream.size(), std::move(context), std::move(decoder)});
    }
    return queues;
  }

  void dump_packets(const std::function<void(std::string_view)>& write) const override {
    for (const auto& [number, queue] : queues_) {
      for (const Extent& extent : queue.stream.extents()) {
        write(fmt::format("queue {} cpu {} tid {}: {} bytes at {:#x}\n", number, queue.cpu, extent.tid, extent.size,
                          extent.file_offset));
        u64 position = extent.position;
        for (const BtsRecord& record : read_records(extent.file_offset, extent.size)) {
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

  std::vector<BtsRecord> read_records(u64 file_offset, u64 size) const {
    std::vector<BtsRecord> records(size / kRecordSize);
    data_.source().read(file_offset, {reinterpret_cast<u8*>(records.data()), records.size() * kRecordSize});
    return records;
  }

  Stream& stream_of(const AuxBuffer& buffer) {
    return queues_.try_emplace(buffer.queue, BtsQueue{buffer.cpu, Stream(data_.source())}).first->second.stream;
  }

  /// A buffer belongs to the time when it was collected, or to its thread's exit if that is earlier.
  Moment moment_of(const AuxBuffer& buffer) const {
    const Moment collected = buffer.reference == 0 ? data_.record_count()
                                                   : SidebandClock(data_, conversion_).moment_at(buffer.reference - 1);
    return std::min(collected, timeline_.exit_record(buffer.tid).value_or(kNever));
  }

  void add_buffers() {
    std::map<u32, std::vector<BtsRecord>> last_snapshots;
    for (const AuxBuffer& buffer : data_.aux_buffers()) {
      Extent extent{buffer.file_offset, buffer.size - buffer.size % kRecordSize, buffer.reference, moment_of(buffer)};
      extent.tid = buffer.tid;
      Stream& stream = stream_of(buffer);
      if (stream.size() != 0) extent.order = std::max(extent.order, stream.extents().back().order);
      if (snapshots_) {
        std::vector<BtsRecord> records = read_records(extent.file_offset, extent.size);
        const u64 repeated = bts_overlap(last_snapshots[buffer.queue], records) * kRecordSize;
        last_snapshots[buffer.queue] = std::move(records);
        extent.file_offset += repeated;
        extent.size -= repeated;
        extent.fresh = repeated == 0;
      }
      stream.append(extent);
    }
  }

  /// A cpu's buffer holds many threads, and only its AUX records tell them apart.
  void add_fragments() {
    for (const AuxFragment& fragment : cut_at_aux_records(data_).fragments) {
      Stream& stream = stream_of(*fragment.buffer);
      Extent extent{fragment.file_offset, fragment.size - fragment.size % kRecordSize, 0, fragment.moment};
      extent.pid = fragment.pid;
      extent.tid = fragment.tid != -1 ? fragment.tid : fragment.buffer->tid;
      extent.fresh = stream.size() != 0 && stream.extents().back().tid != extent.tid;
      stream.append(extent);
    }
  }

  const PerfData& data_;
  const Timeline& timeline_;
  TraceTraits traits_;
  TimeConversion conversion_;
  bool snapshots_ = false;
  std::map<u32, BtsQueue> queues_;
};

}  // namespace

std::unique_ptr<TraceFormat> make_bts_format(const PerfData& data, const Timeline& timeline) {
  return std::make_unique<BtsFormat>(data, timeline);
}

}  // namespace ptdecode

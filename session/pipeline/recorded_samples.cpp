#include "session/pipeline/recorded_samples.h"

#include <algorithm>

namespace ptdecode {
namespace {

// PEBS items, as block type << 8 | item id.
constexpr u64 kRip = 0x101;
constexpr u64 kEventIp = 0x400;
constexpr u64 kCounters = 0x401;
constexpr u64 kTimestamp = 0x402;
constexpr u64 kDataAddress = 0x500;
constexpr u64 kFirstLbr = 0x800;
constexpr u64 kLbrBlocks = 3;
constexpr u64 kItemsPerBlock = 32;

std::optional<u64> item(std::span<const u64> pairs, u64 key) {
  for (size_t i = 0; i < pairs.size(); i += 2) {
    if (pairs[i] == key) return pairs[i + 1];
  }
  return std::nullopt;
}

/// From an LBR_INFO register to a perf_branch_entry's bits.
u64 branch_flags(u64 info) {
  const u64 mispredicted = info >> 63;
  return (mispredicted != 0 ? 1 : 2) | (info >> 62 & 1) << 2 | (info >> 61 & 1) << 3 | (info & 0xffff) << 4;
}

BatchPart append_lbrs(std::span<const u64> pairs, std::vector<BranchEntry>& branches) {
  const size_t begin = branches.size();
  for (u64 block = 0; block < kLbrBlocks; ++block) {
    for (u64 id = 0; id + 2 < kItemsPerBlock; id += 3) {
      const u64 key = kFirstLbr + (block << 8) + id;
      const auto from = item(pairs, key);
      const auto to = item(pairs, key + 1);
      const auto info = item(pairs, key + 2);
      if (from && to && info) branches.push_back({*from, *to, branch_flags(*info)});
    }
  }
  return {static_cast<u32>(begin), static_cast<u32>(branches.size() - begin)};
}

template <class T>
BatchPart append_bytes(Bytes bytes, std::vector<T>& all) {
  const BatchPart part{static_cast<u32>(all.size()), static_cast<u32>(bytes.size() / sizeof(T))};
  for (size_t i = 0; i < part.size; ++i) all.push_back(load<T>(&bytes[i * sizeof(T)]));
  return part;
}

}  // namespace

void RecordedSamples::take(size_t number, const Record& record, bool shown, const Sampler& sampler, Batch& batch) {
  if (record.type == PERF_RECORD_AUX_OUTPUT_HW_ID && record.event >= 0) {
    counter_events_[{record.cpu, ByteReader(record.body).read<u64>()}] = record.event;
  }
  const bool is_sample = record.type == PERF_RECORD_SAMPLE && record.event >= 0;
  const bool listed = record.type != PERF_RECORD_SAMPLE && (options_.sideband_types >> record.type & 1) != 0;
  const bool lost = options_.decode_trace && traits_.has_trace() && is_truncated_aux(record) &&
                    Sampler::shows(options_.itrace, ErrorCode::LostData);
  if (!shown || !(is_sample || listed || lost)) return;

  RawSample sample;
  sample.cpu = record.cpu;
  sample.time = record.time;
  sample.event = std::max(record.event, 0);
  sample.task = session_.timeline().task_of(record, record.pid, record.tid, number + 1);
  if (lost) {
    RawSample& error = batch.samples.emplace_back(sample);
    error.kind = SampleKind::Error;
    error.payload = static_cast<u64>(ErrorCode::LostData);
    error.addr = record.file_offset;
  }
  sample.payload = number;
  sample.kind = is_sample ? SampleKind::Recorded : SampleKind::Sideband;
  if (is_sample) add_sample(sample, record, sampler, batch);
  if (listed) batch.samples.push_back(sample);
}

void RecordedSamples::add_sample(RawSample sample, const Record& record, const Sampler& sampler, Batch& batch) const {
  const SampleFields fields = session_.data().sample_fields(record);
  sample.ip = fields.ip;
  sample.addr = fields.addr;
  sample.period = fields.period;
  sample.chain = append_bytes(fields.call_chain, batch.words);
  sample.branches = append_bytes(fields.branch_stack, batch.branches);
  if (options_.decode_trace && traits_.has_trace()) {
    const u64 recorded = session_.data().events()[record.event].attr.sample_type;
    sampler.add_stacks(sample, batch, (recorded & PERF_SAMPLE_CALLCHAIN) != 0,
                       (recorded & PERF_SAMPLE_BRANCH_STACK) != 0);
  }
  batch.samples.push_back(sample);
}

void RecordedSamples::attribute_pebs(Batch& batch) const {
  RawSample sample = batch.samples.back();
  batch.samples.pop_back();
  const std::vector<Event>& events = session_.data().events();
  const std::span<const u64> items = batch.words_of(sample);
  sample.ip = item(items, kEventIp).value_or(item(items, kRip).value_or(sample.ip));
  sample.addr = item(items, kDataAddress).value_or(0);
  sample.flags = 0;
  if (const auto tsc = item(items, kTimestamp)) sample.time = traits_.conversion.to_ns(*tsc);
  if (const BatchPart lbrs = append_lbrs(items, batch.branches); lbrs.size != 0) sample.branches = lbrs;

  std::vector<i32> counted;
  for (u64 counters = item(items, kCounters).value_or(0); counters != 0; counters &= counters - 1) {
    const auto found = counter_events_.find({sample.cpu, std::countr_zero(counters)});
    if (found != counter_events_.end()) counted.push_back(found->second);
  }
  // Older kernels do not say which counter is whose, and allow only one such event.
  const auto first = std::ranges::find_if(events, [](const Event& event) { return event.attr.aux_output != 0; });
  if (counted.empty() && first != events.end()) counted.push_back(static_cast<i32>(first - events.begin()));
  for (const i32 event : counted) {
    sample.event = event;
    sample.period = events[event].attr.freq != 0 ? 0 : events[event].attr.sample_period;
    batch.samples.push_back(sample);
  }
}

}  // namespace ptdecode

#include "output/inject/record_encoder.h"

#include <algorithm>

#include "analysis/common/operations.h"
#include "output/cpu_mode.h"
#include "output/script/event_text.h"
#include "session/perfdata/format.h"
#include "session/perfdata/recorded_events.h"

namespace ptdecode {
namespace {

/// What a sample that comes out of the trace can have.
constexpr u64 kSynthesizedFields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                                   PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                                   PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK;

bool has(const perf_event_attr& attr, u64 field) { return (attr.sample_type & field) != 0; }

/// For the bit fields that linux/perf_event.h may be too old to name. They are the word after `read_format`.
void clear_flags(perf_event_attr& attr, u64 bits) {
  u8* at = reinterpret_cast<u8*>(&attr) + offsetof(perf_event_attr, read_format) + sizeof attr.read_format;
  const u64 flags = load<u64>(at) & ~bits;
  std::memcpy(at, &flags, sizeof flags);
}

void put_call_chain(ByteWriter& out, const perf_event_attr& attr, Bytes chain) {
  if (has(attr, PERF_SAMPLE_CALLCHAIN)) out.put(u64{chain.size() / sizeof(u64)}).append(chain);
}

void put_branch_stack(ByteWriter& out, const perf_event_attr& attr, Bytes entries, u64 hardware_index = kNever) {
  if (!has(attr, PERF_SAMPLE_BRANCH_STACK)) return;
  out.put(u64{entries.size() / sizeof(BranchEntry)});
  if ((attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) out.put(hardware_index);
  out.append(entries);
}

void put_raw(ByteWriter& out, const Batch& batch, const RawSample& sample, const TraceTraits& traits) {
  const std::vector<u8> padded = script::raw_data_of(batch, sample, traits);
  const Bytes raw = Bytes(padded).subspan(sizeof(u32));
  out.put(static_cast<u32>(raw.size())).append(raw);
}

}  // namespace

RecordEncoder::RecordEncoder(const Session& session, const Itrace& itrace, bool hardware_index)
    : data_(session.data()),
      traits_(session.traits(itrace)),
      kernel_start_(session.timeline().kernel_start()),
      table_(session, itrace),
      events_(table_.events()) {
  u64 highest_id = 0;
  for (const Event& event : events_) {
    for (const u64 id : event.ids) highest_id = std::max(highest_id, id);
  }
  for (Event& event : events_) {
    perf_event_attr& attr = event.attr;
    if (event.ids.empty()) event.ids = {++highest_id};
    if (attr.aux_output) attr.sample_type &= kSynthesizedFields;
    // Only the identifier is in the same place for all events, whatever the recording's own events had.
    attr.sample_type = (attr.sample_type | PERF_SAMPLE_IDENTIFIER) & ~u64{PERF_SAMPLE_AUX};
    attr.aux_sample_size = 0;
    attr.aux_output = 0;
    clear_flags(attr, perf_file::kDeferCallchainFlags);  // the chains are written whole
    attr.branch_sample_type &= ~(hardware_index ? 0 : u64{PERF_SAMPLE_BRANCH_HW_INDEX});
    attr.branch_sample_type &= ~perf_file::kSampleBranchCounters;
  }
}

void RecordEncoder::encode(const Batch& batch, const RawSample& sample, ByteWriter& out) const {
  if (sample.kind == SampleKind::Sideband) return encode_sideband(data_.record(sample.payload), out);
  if (sample.kind == SampleKind::Recorded) return encode_recorded(batch, sample, out);
  const i32 index = table_.index_of(sample);
  if (index >= 0) encode_synthesized(batch, sample, events_[index], out);
}

void RecordEncoder::encode_sideband(const Record& record, ByteWriter& out) const {
  if (record.event < 0) return;
  const perf_event_attr& attr = data_.events()[record.event].attr;
  if (record.body.size() < sample_id_size(attr)) return;
  out.begin_record(record.type, record.misc).append(record.body);
  if (attr.sample_id_all && !has(attr, PERF_SAMPLE_IDENTIFIER)) out.put(events_[record.event].ids.front());
  out.end_record();
}

void RecordEncoder::encode_recorded(const Batch& batch, const RawSample& sample, ByteWriter& out) const {
  const Record record = data_.record(sample.payload);
  const perf_event_attr& before = data_.events()[record.event].attr;
  if (before.aux_output) return encode_synthesized(batch, sample, events_[record.event], out);
  const perf_event_attr& after = events_[record.event].attr;
  const ParsedSample parsed = parse_sample(before, record.body);
  const auto copy = [&](size_t begin, size_t end) { out.append(record.body.subspan(begin, end - begin)); };

  out.begin_record(record.type, record.misc);
  if (!has(before, PERF_SAMPLE_IDENTIFIER)) out.put(events_[record.event].ids.front());
  copy(0, parsed.chain_begin);
  put_call_chain(out, after, bytes_of(batch.chain_of(sample)));
  copy(parsed.chain_end, parsed.branches_begin);
  if (has(before, PERF_SAMPLE_BRANCH_STACK)) {
    put_branch_stack(out, after, parsed.fields.branch_stack, parsed.hardware_index);
  } else {
    put_branch_stack(out, after, bytes_of(batch.branches_of(sample)));
  }
  copy(parsed.branches_end, parsed.aux_begin);
  out.end_record();
}

void RecordEncoder::encode_synthesized(const Batch& batch, const RawSample& sample, const Event& event,
                                       ByteWriter& out) const {
  out.begin_record(PERF_RECORD_SAMPLE, cpu_mode_of(sample, kernel_start_));
  put_sample_start(
      out, event.attr,
      {.pid = sample.task.pid, .tid = sample.task.tid, .cpu = sample.cpu, .time = sample.time, .id = event.ids.front()},
      {.ip = sample.ip, .addr = sample.addr, .period = sample.period});
  put_call_chain(out, event.attr, bytes_of(batch.chain_of(sample)));
  if (has(event.attr, PERF_SAMPLE_RAW)) put_raw(out, batch, sample, traits_);
  put_branch_stack(out, event.attr, bytes_of(batch.branches_of(sample)));
  if (has_operation(sample.kind)) {
    const Operation operation = operation_of(batch, sample);
    out.put(u64{operation.total_latency}, perf_data_source(operation));
    if (has(event.attr, PERF_SAMPLE_PHYS_ADDR)) out.put(operation.physical_address);
  }
  out.end_record();
}

}  // namespace ptdecode

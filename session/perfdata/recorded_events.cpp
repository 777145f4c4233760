#include "session/perfdata/recorded_events.h"

#include <algorithm>

#include "session/limits.h"
#include "session/perfdata/format.h"

namespace ptdecode {
namespace {

constexpr u64 kBranchEntrySize = 24;

size_t word_bytes(u64 bits) {
  size_t bytes = 0;
  for (; bits != 0; bits &= bits - 1) bytes += sizeof(u64);
  return bytes;
}

Bytes take_array(ByteReader& reader, u64 count, u64 element_size) {
  return reader.take(count > reader.left() ? kNever : count * element_size);
}

void skip_read_values(ByteReader& reader, u64 format) {
  const u64 count = (format & PERF_FORMAT_GROUP) != 0 ? reader.read<u64>() : 1;
  reader.skip(word_bytes(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
  take_array(reader, count, sizeof(u64) + word_bytes(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

Bytes take_registers(ByteReader& reader, u64 mask) {
  const Bytes start = reader.rest();
  if (reader.read<u64>() != PERF_SAMPLE_REGS_ABI_NONE) reader.skip(word_bytes(mask));
  return start.first(start.size() - reader.left());
}

}  // namespace

perf_event_attr parse_attr(Bytes bytes) {
  perf_event_attr attr{};
  if (!bytes.empty()) std::memcpy(&attr, bytes.data(), std::min(bytes.size(), sizeof attr));
  return attr;
}

size_t sample_id_size(const perf_event_attr& attr) {
  constexpr u64 kFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                          PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
  return attr.sample_id_all ? word_bytes(attr.sample_type & kFields) : 0;
}

ParsedSample parse_sample(const perf_event_attr& attr, Bytes body) {
  ParsedSample sample;
  SampleFields& fields = sample.fields;
  ByteReader reader(body);
  const auto has = [&](u64 bits) { return (attr.sample_type & bits) != 0; };
  const auto word = [&](u64 bits, u64 otherwise = 0) { return has(bits) ? reader.read<u64>() : otherwise; };
  const auto position = [&] { return body.size() - reader.left(); };

  word(PERF_SAMPLE_IDENTIFIER);
  fields.ip = word(PERF_SAMPLE_IP);
  word(PERF_SAMPLE_TID);
  word(PERF_SAMPLE_TIME);
  fields.addr = word(PERF_SAMPLE_ADDR);
  reader.skip(word_bytes(attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
  fields.period = word(PERF_SAMPLE_PERIOD, attr.sample_period);
  if (has(PERF_SAMPLE_READ)) skip_read_values(reader, attr.read_format);

  sample.chain_begin = position();
  fields.call_chain = take_array(reader, word(PERF_SAMPLE_CALLCHAIN), sizeof(u64));
  sample.chain_end = position();
  if (has(PERF_SAMPLE_RAW)) fields.raw = reader.take(reader.read<u32>());

  sample.branches_begin = position();
  if (has(PERF_SAMPLE_BRANCH_STACK)) {
    const auto count = reader.read<u64>();
    if ((attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) sample.hardware_index = reader.read<u64>();
    fields.branch_stack = take_array(reader, count, kBranchEntrySize);
    if ((attr.branch_sample_type & perf_file::kSampleBranchCounters) != 0) take_array(reader, count, sizeof(u64));
  }
  sample.branches_end = position();

  if (has(PERF_SAMPLE_REGS_USER)) fields.user_registers = take_registers(reader, attr.sample_regs_user);
  if (const u64 size = word(PERF_SAMPLE_STACK_USER); size != 0) {
    reader.skip(size);
    reader.skip(sizeof(u64));  // how much of it is in use
  }
  fields.weight = word(PERF_SAMPLE_WEIGHT_TYPE);
  fields.data_source = word(PERF_SAMPLE_DATA_SRC);
  fields.transaction = word(PERF_SAMPLE_TRANSACTION);
  if (has(PERF_SAMPLE_REGS_INTR)) fields.registers = take_registers(reader, attr.sample_regs_intr);
  fields.physical_address = word(PERF_SAMPLE_PHYS_ADDR);
  word(PERF_SAMPLE_CGROUP);
  fields.data_page_size = word(PERF_SAMPLE_DATA_PAGE_SIZE);
  fields.code_page_size = word(PERF_SAMPLE_CODE_PAGE_SIZE);
  sample.aux_begin = position();
  sample.aux_size = word(PERF_SAMPLE_AUX);
  sample.ok = reader.ok();
  return sample;
}

RecordedEvents::IdLayout::IdLayout(const perf_event_attr& attr, bool of_sample) {
  if (!of_sample && !attr.sample_id_all) return;
  u8 unwanted = 0;
  const auto next = [&](u64 bit, u8& field) {
    if ((attr.sample_type & bit) == 0) return;
    field = size;
    size += sizeof(u64);
  };
  if (of_sample) {
    next(PERF_SAMPLE_IDENTIFIER, id);
    next(PERF_SAMPLE_IP, unwanted);
  }
  next(PERF_SAMPLE_TID, thread);
  next(PERF_SAMPLE_TIME, time);
  if (of_sample) next(PERF_SAMPLE_ADDR, unwanted);
  next(PERF_SAMPLE_ID, (attr.sample_type & PERF_SAMPLE_IDENTIFIER) != 0 ? unwanted : id);
  next(PERF_SAMPLE_STREAM_ID, unwanted);
  next(PERF_SAMPLE_CPU, cpu);
  if (!of_sample) next(PERF_SAMPLE_IDENTIFIER, id);
}

void RecordedEvents::add(const perf_event_attr& attr, Bytes ids) {
  check_limit(events_.size() + 1, kMaxEvents, "events");
  id_count_ += ids.size() / sizeof(u64);
  check_limit(id_count_, kMaxEventIds, "event ids");
  Event event{attr};
  for (ByteReader reader(ids); reader.left() >= sizeof(u64);) {
    event.ids.push_back(reader.read<u64>());
    by_id_.emplace(event.ids.back(), events_.size());
  }
  events_.push_back(std::move(event));
  layouts_.push_back({IdLayout(attr, false), IdLayout(attr, true)});
}

i32 RecordedEvents::index_of(u64 id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? -1 : found->second;
}

i32 RecordedEvents::event_of(const Record& record) const {
  if (events_.size() <= 1) return static_cast<i32>(events_.size()) - 1;

  // All events of a recording keep their id in the same place.
  const bool is_sample = record.type == PERF_RECORD_SAMPLE;
  const IdLayout& layout = layouts_.front()[is_sample ? 1 : 0];
  if (layout.id == IdLayout::kAbsent) return 0;
  const size_t needed = is_sample ? layout.id + sizeof(u64) : layout.size - layout.id;
  if (record.body.size() < needed) return is_sample ? -1 : 0;

  const auto id = load<u64>(record.body.data() + (is_sample ? layout.id : record.body.size() - needed));
  if (id == 0) return 0;  // synthesized by the recorder
  const i32 index = index_of(id);
  return is_sample ? index : std::max(index, 0);
}

void RecordedEvents::identify(Record& record) const {
  record.event = event_of(record);
  if (record.event < 0) return;
  const bool is_sample = record.type == PERF_RECORD_SAMPLE;
  const IdLayout& layout = layouts_[record.event][is_sample ? 1 : 0];
  if (layout.size > record.body.size()) return;

  const u8* fields = record.body.data() + (is_sample ? 0 : record.body.size() - layout.size);
  if (layout.id != IdLayout::kAbsent) record.id = load<u64>(fields + layout.id);
  if (layout.thread != IdLayout::kAbsent) {
    record.pid = load<i32>(fields + layout.thread);
    record.tid = load<i32>(fields + layout.thread + sizeof(i32));
  }
  if (layout.time != IdLayout::kAbsent) record.time = load<u64>(fields + layout.time);
  if (record.time == kNever) record.time = 0;
  if (layout.cpu != IdLayout::kAbsent) {
    const auto cpu = load<u32>(fields + layout.cpu);
    if (cpu < kMaxCpus) record.cpu = static_cast<i32>(cpu);
  }
}

}  // namespace ptdecode

#include "session/perfdata/writer.h"

#include <algorithm>

#include "session/limits.h"
#include "session/perfdata/format.h"

namespace ptdecode {
namespace {

using namespace perf_file;

constexpr u64 kAttrEntrySize = sizeof(perf_event_attr) + sizeof(Section);

void put_ids(ByteWriter& out, const Event& event) {
  for (const u64 id : event.ids) out.put(id);
}

void put_build_id(ByteWriter& out, const BuildIdEntry& entry) {
  std::array<u8, kLongestBuildId + 4> field{};
  field[kLongestBuildId] = std::min(entry.id.size(), kLongestBuildId);
  std::copy_n(entry.id.begin(), field[kLongestBuildId], field.begin());
  out.begin_record(kBuildId, kBuildIdHasSize | (entry.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
  out.put(i32{-1}, field).text(entry.path).end_record();
}

}  // namespace

ByteWriter& ByteWriter::align() {
  out_.append((record_start_ - out_.size()) % 8, '\0');
  return *this;
}

ByteWriter& ByteWriter::sized_text(std::string_view text) {
  const u32 size = (text.size() + 8) / 8 * 8;
  put(size).append(text);
  out_.append(size - text.size(), '\0');
  return *this;
}

ByteWriter& ByteWriter::begin_record(u32 type, u16 misc) {
  record_start_ = out_.size();
  return put(perf_event_header{type, misc, 0});
}

void ByteWriter::end_record() {
  check_limit(out_.size() - record_start_, kMaxRecordSize, "bytes in a record");
  const u16 size = out_.size() - record_start_;
  std::memcpy(out_.data() + record_start_ + offsetof(perf_event_header, size), &size, sizeof size);
  record_start_ = 0;
}

void put_sample_start(ByteWriter& out, const perf_event_attr& attr, const Record& record, const SampleFields& fields) {
  const auto has = [&](u64 bit) { return (attr.sample_type & bit) != 0; };
  if (has(PERF_SAMPLE_IDENTIFIER)) out.put(record.id);
  if (has(PERF_SAMPLE_IP)) out.put(fields.ip);
  if (has(PERF_SAMPLE_TID)) out.put(record.pid, record.tid);
  if (has(PERF_SAMPLE_TIME)) out.put(record.time);
  if (has(PERF_SAMPLE_ADDR)) out.put(fields.addr);
  if (has(PERF_SAMPLE_ID)) out.put(record.id);
  if (has(PERF_SAMPLE_STREAM_ID)) out.put(record.id);
  if (has(PERF_SAMPLE_CPU)) out.put(record.cpu, u32{0});
  if (has(PERF_SAMPLE_PERIOD)) out.put(fields.period);
}

void put_sample_id(ByteWriter& out, const perf_event_attr& attr, const Record& record) {
  const auto has = [&](u64 bit) { return attr.sample_id_all && (attr.sample_type & bit) != 0; };
  if (has(PERF_SAMPLE_TID)) out.put(record.pid, record.tid);
  if (has(PERF_SAMPLE_TIME)) out.put(record.time);
  if (has(PERF_SAMPLE_ID)) out.put(record.id);
  if (has(PERF_SAMPLE_STREAM_ID)) out.put(record.id);
  if (has(PERF_SAMPLE_CPU)) out.put(record.cpu, u32{0});
  if (has(PERF_SAMPLE_IDENTIFIER)) out.put(record.id);
}

void put_event_name(ByteWriter& out, const Event& event) {
  if (event.ids.empty()) return;
  out.begin_record(kEventUpdate).put(kUpdateName, event.ids.front()).text(event.name).end_record();
}

std::vector<u8> encode_build_ids(const std::vector<BuildIdEntry>& entries) {
  ByteWriter out;
  for (const BuildIdEntry& entry : entries) put_build_id(out, entry);
  return out.vector();
}

FileFrame::FileFrame(std::vector<Event> events, std::map<u32, std::vector<u8>> features, const AuxIndex& buffers)
    : events_(std::move(events)), features_(std::move(features)) {
  ByteWriter names;
  names.put(static_cast<u32>(events_.size()), u32{sizeof(perf_event_attr)});
  for (Event& event : events_) {
    event.attr.size = sizeof event.attr;
    names.put(event.attr, static_cast<u32>(event.ids.size())).sized_text(event.name);
    put_ids(names, event);
  }
  features_[kFeatureEventDesc] = names.vector();
  if (!buffers.entries().empty()) features_[kFeatureAuxtrace] = buffers.encode(data_offset());
}

u64 FileFrame::ids_size() const {
  u64 size = 0;
  for (const Event& event : events_) size += event.ids.size() * sizeof(u64);
  return size;
}

u64 FileFrame::data_offset() const { return sizeof(Header) + ids_size() + events_.size() * kAttrEntrySize; }

std::string FileFrame::head(u64 data_size) const {
  Header header{.attr_size = kAttrEntrySize,
                .attrs = {sizeof(Header) + ids_size(), events_.size() * kAttrEntrySize},
                .data = {data_offset(), data_size}};
  for (const auto& [feature, section] : features_) header.features[feature / 64] |= u64{1} << feature % 64;
  ByteWriter out;
  out.put(header);
  for (const Event& event : events_) put_ids(out, event);
  Section ids{sizeof header, 0};
  for (const Event& event : events_) {
    ids = {ids.offset + ids.size, event.ids.size() * sizeof(u64)};
    out.put(event.attr, ids);
  }
  return out.str();
}

std::string FileFrame::tail(u64 data_size) const {
  ByteWriter out;
  u64 offset = data_offset() + data_size + features_.size() * sizeof(Section);
  for (const auto& [feature, section] : features_) {
    out.put(Section{offset, section.size()});
    offset += section.size();
  }
  for (const auto& [feature, section] : features_) out.append(section);
  return out.str();
}

std::string FileFrame::pipe_head() const {
  ByteWriter out;
  out.put(kMagic, kPipeHeaderSize);
  for (const Event& event : events_) {
    put_ids(out.begin_record(kHeaderAttr).put(event.attr), event);
    out.end_record();
  }
  for (const Event& event : events_) put_event_name(out, event);
  for (const auto& [feature, section] : features_) {
    if (feature == kFeatureBuildId) {
      for (ByteReader entries(section); entries.left() >= kRecordHeaderSize;) {
        const auto header = entries.read<perf_event_header>();
        const Bytes body = entries.take(header.size - kRecordHeaderSize);
        if (entries.ok()) out.begin_record(kBuildId, header.misc).append(body).end_record();
      }
    } else if (feature == kFeatureTracingData) {
      ByteWriter data;
      data.append(section).align();
      out.begin_record(kTracingData).put(u64{data.str().size()}).end_record();
      out.append(data.str());
    } else if (feature != kFeatureAuxtrace && section.size() <= kMaxRecordSize - 3 * sizeof(u64)) {
      out.begin_record(kHeaderFeature).put(u64{feature}).append(section).align().end_record();
    }
  }
  return out.str();
}

}  // namespace ptdecode

#include "session/perfdata/file_header.h"

#include <bit>

#include "ptdecode/errors.h"
#include "session/limits.h"
#include "session/perfdata/record_scanner.h"

namespace ptdecode {
namespace {

using perf_file::Section;

constexpr u64 kLargestAttr = 4096;  // the kernel takes no more than a page

bool is_entry_size(u64 size) {
  return size >= PERF_ATTR_SIZE_VER0 + sizeof(Section) && size <= kLargestAttr + sizeof(Section) && size % 8 == 0;
}

[[noreturn]] void refuse() { throw BadInput("the header is damaged or cut short: its events are missing"); }

}  // namespace

FileHeader::FileHeader(const Storage& storage, u64 file_size, DamageLog& damage)
    : storage_(storage), file_size_(file_size), damage_(damage), header_(storage.read_at<perf_file::Header>(0)) {
  if (file_size < sizeof header_) refuse();
  mend_attrs();
  mend_data();
}

void FileHeader::mend(u64& field, u64 value, const char* name) {
  damage_.note(DamageLog::Kind::Header,
               std::string("the header's ") + name + " is damaged; taken to be " + std::to_string(value));
  field = value;
}

// Recorders put the records right after the attrs, so each field of the two can be had from the others.
void FileHeader::mend_attrs() {
  Section& attrs = header_.attrs;
  const u64 data_offset = header_.data.offset;
  if (!attrs.fits(file_size_)) {
    if (data_offset > file_size_) refuse();
    if (attrs.offset < data_offset) {
      mend(attrs.size, data_offset - attrs.offset, "size of the events");
    } else if (attrs.size < data_offset) {
      mend(attrs.offset, data_offset - attrs.size, "offset of the events");
    } else {
      refuse();
    }
  }
  if (!is_entry_size(header_.attr_size) || attrs.size % header_.attr_size != 0) {
    const u64 own = storage_.read_at<u32>(attrs.offset + offsetof(perf_event_attr, size)) + sizeof(Section);
    if (!is_entry_size(own)) refuse();
    mend(header_.attr_size, own, "size of an event");
  }
  if (attrs.size < header_.attr_size) refuse();
}

void FileHeader::mend_data() {
  Section& data = header_.data;
  if (data.offset > file_size_ || data.offset < sizeof header_) {
    mend(data.offset, header_.attrs.offset + header_.attrs.size, "offset of the records");
  }
  if (data.size != 0 && data.fits(file_size_)) {
    // Our own recorder keeps the size up to date, and a record after that end, until it writes the features.
    const auto next = storage_.read_at<std::array<u8, perf_file::kRecordHeaderSize>>(data.offset + data.size);
    if (table_size() != 0 || !is_record_header(next.data())) return;
    data.size = 0;
  }
  knows_data_size_ = false;
  const u64 held = file_size_ - data.offset;
  if (data.size == 0 && features_start_at(data.offset)) return;
  if (held == 0) throw BadInput("the file ends after its header: it has no records");
  damage_.note(DamageLog::Kind::End,
               data.size == 0 ? "the recording was not finished (was the recorder killed?); decoding what it holds"
                              : "the file is cut short or its header is damaged: it holds " + std::to_string(held) +
                                    " of " + std::to_string(data.size) + " bytes of records; decoding those");
  data.size = held;
}

void FileHeader::read_events(RecordedEvents& events) const {
  const u64 attr_size = header_.attr_size - sizeof(Section);
  std::vector<u8> entry(header_.attr_size);
  std::vector<u8> ids;
  for (u64 index = 0; index < header_.attrs.size / header_.attr_size; ++index) {
    storage_.read(header_.attrs.offset + index * header_.attr_size, entry);
    auto section = load<Section>(entry.data() + attr_size);
    if (!section.fits(file_size_)) {
      damage_.note(DamageLog::Kind::Header, "the ids of event " + std::to_string(index) + " are missing");
      section = {};
    }
    check_limit(section.size / sizeof(u64), kMaxEventIds, "event ids");
    ids.resize(section.size);
    storage_.read(section.offset, ids);
    events.add(parse_attr(Bytes(entry).first(attr_size)), ids);
  }
}

u64 FileHeader::table_size() const {
  u64 size = 0;
  for (const u64 word : header_.features) size += std::popcount(word) * sizeof(Section);
  return size;
}

bool FileHeader::features_start_at(u64 offset) const {
  // perf leaves room in the table for features that it then fails to write.
  const u64 gap = storage_.read_at<u64>(offset) - offset;
  return table_size() != 0 && gap >= table_size() && gap <= perf_file::kFeatureCount * sizeof(Section);
}

std::map<u32, std::vector<u8>> FileHeader::read_features(u64 data_end) const {
  std::map<u32, std::vector<u8>> features;
  if (!knows_data_size_ && !features_start_at(data_end)) return features;
  u64 entry = data_end;
  u64 total = 0;
  u32 lost = 0;
  for (u32 feature = 0; feature < perf_file::kFeatureCount; ++feature) {
    if (!header_.has(feature)) continue;
    const auto section = storage_.read_at<Section>(entry);
    entry += sizeof(Section);
    // Sections do not overlap, so together they are no larger than the file's tail.
    if (entry > file_size_ || !section.fits(file_size_) || section.size > file_size_ - data_end - total) {
      ++lost;
      continue;
    }
    total += section.size;
    check_limit(section.size, kMaxFeatureSize, "bytes in a feature section");
    features[feature].resize(section.size);
    storage_.read(section.offset, features[feature]);
  }
  if (lost != 0) {
    damage_.note(DamageLog::Kind::Features, "the end of the file is cut short or damaged: " + std::to_string(lost) +
                                                " feature sections are missing");
  }
  return features;
}

}  // namespace ptdecode

#include "session/perfdata/record_store.h"

#include <algorithm>
#include <utility>

#include "session/limits.h"

namespace ptdecode {
namespace {

constexpr size_t kPageSize = 16 << 10;   // or that of one larger record
constexpr u64 kSpillAfter = 4 << 20;     // bytes; a small recording needs no temporary file
constexpr size_t kMostReadPages = 2048;  // 32 MiB

size_t size_of(const Record& record) { return sizeof(perf_event_header) + record.body.size(); }
size_t size_of_copy(const Record& record) { return sizeof record.file_offset + size_of(record); }

}  // namespace

void RecordStore::add_entry(const Record& record, u64 time, u32 page, u64 offset) {
  check_limit(entries_.size() + 1, kMaxRecords, "records");
  entries_.push_back({time, page, static_cast<u16>(offset), static_cast<u16>(record.type)});
}

Bytes RecordStore::copy(const Record& record, u64 time, u32& page) {
  const size_t size = size_of_copy(record);
  if (page == kNoPage || pages_[page].size + size > kPageSize) {
    page = pages_.size();
    pages_.push_back({.has_copies = true, .held = std::make_unique_for_overwrite<u8[]>(std::max(size, kPageSize))});
  }
  const u64 offset = pages_[page].size + sizeof record.file_offset;
  add_entry(record, time, page, offset);
  pages_[page].size += size;

  const perf_event_header header{record.type, record.misc, static_cast<u16>(size_of(record))};
  u8* at = pages_[page].held.get() + offset;
  std::memcpy(at - sizeof record.file_offset, &record.file_offset, sizeof record.file_offset);
  std::memcpy(at, &header, sizeof header);
  std::ranges::copy(record.body, at + sizeof header);
  return {at + sizeof header, record.body.size()};
}

Bytes RecordStore::hold(const Record& record, u64 time) { return copy(record, time, holding_); }

void RecordStore::refer(const Record& record, u64 time) {
  const u64 end = record.file_offset + size_of(record);
  if (referring_ == kNoPage || end - pages_[referring_].start > kPageSize) {
    referring_ = pages_.size();
    pages_.push_back({.start = record.file_offset});
  }
  Page& page = pages_[referring_];
  add_entry(record, time, referring_, record.file_offset - page.start);
  page.size = end - page.start;
}

void RecordStore::spill(const Record& record, u64 time) {
  spilled_bytes_ += size_of_copy(record);
  if (spilling_ != kNoPage && pages_[spilling_].size + size_of_copy(record) > kPageSize) write_out_spilled();
  copy(record, time, spilled_bytes_ > kSpillAfter ? spilling_ : holding_);
}

void RecordStore::write_out_spilled() {
  Page& page = pages_[spilling_];
  page.start = storage_.spool({page.held.get(), page.size}).offset;
  page.held.reset();
  spilling_ = kNoPage;
}

void RecordStore::finish() {
  if (!std::ranges::is_sorted(entries_, {}, &Entry::time)) std::ranges::stable_sort(entries_, {}, &Entry::time);
  // Several threads read at once, each at its own place in time.
  constexpr size_t kReaders = 8;
  most_recent_ = std::min(kReaders * (most_pages_in_use() + 1), kMostReadPages);
}

/// In order of time, the records come in turn from a page of each cpu or thread that was recorded.
size_t RecordStore::most_pages_in_use() const {
  std::vector<u32> unread(pages_.size());
  for (const Entry& entry : entries_) ++unread[entry.page];
  std::vector<u8> opened(pages_.size());
  size_t in_use = 0;
  size_t most = 0;
  for (const Entry& entry : entries_) {
    if (std::exchange(opened[entry.page], 1) == 0) most = std::max(most, ++in_use);
    if (--unread[entry.page] == 0) --in_use;
  }
  return most;
}

std::shared_ptr<const u8[]> RecordStore::read_page(u32 number) const {
  const Page& page = pages_[number];
  const std::lock_guard lock(mutex_);
  if (page.read) return page.read;
  if (recent_.size() >= most_recent_) {
    pages_[recent_.front()].read.reset();
    recent_.pop_front();
  }
  auto bytes = std::make_unique_for_overwrite<u8[]>(page.size);
  storage_.read(page.start, {bytes.get(), page.size});
  recent_.push_back(number);
  return page.read = std::move(bytes);
}

Record RecordStore::record(size_t number) const {
  const Entry& entry = entries_[number];
  const Page& page = pages_[entry.page];
  std::shared_ptr<const u8[]> owner = page.held ? nullptr : read_page(entry.page);
  const u8* at = (page.held ? page.held.get() : owner.get()) + entry.offset;
  const auto header = load<perf_event_header>(at);
  if (header.type != entry.type || header.size < sizeof header || header.size > page.size - entry.offset) {
    fail_changed_recording();
  }
  return {.type = header.type,
          .misc = header.misc,
          .body = {at + sizeof header, header.size - sizeof header},
          .file_offset = page.has_copies ? load<u64>(at - sizeof(u64)) : page.start + entry.offset,
          .owner = std::move(owner)};
}

void fail_changed_recording() { throw BadInput("the recording changed while it was being read"); }

}  // namespace ptdecode

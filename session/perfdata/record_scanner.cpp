#include "session/perfdata/record_scanner.h"

#include <linux/perf_event.h>

#include <algorithm>

#include "session/limits.h"

namespace ptdecode {
namespace {

using namespace perf_file;

constexpr size_t kSmallestRead = 1 << 10;
constexpr size_t kLargestRead = 1 << 17;
constexpr size_t kPrefixSize = 16;  // a header, and the size of a payload
constexpr u64 kAuxtraceSize = kRecordHeaderSize + sizeof(Auxtrace);
constexpr int kRunLength = 3;

u64 payload_size(const u8* prefix) {
  const auto type = load<u32>(prefix);
  if (type == kAuxtrace) return load<u64>(prefix + kRecordHeaderSize);
  return type == kTracingData ? load<u32>(prefix + kRecordHeaderSize) : 0;
}

/// Stricter than is_record_header, since it is tried on every byte of trace.
bool is_known_header(const u8* at) {
  const auto header = load<perf_event_header>(at);
  if (header.type == 0 || header.type > kCompressed2 || !is_record_header(at)) return false;
  if (header.type == kFinishedRound || header.type == kFinishedInit) return header.size == 8 && header.misc == 0;
  if (header.type >= kFirstUserRecord) return header.size > kRecordHeaderSize;
  return header.type <= kCallchainDeferred && header.size > kRecordHeaderSize && header.size % 8 == 0;
}

/// Whether damage to one byte could have turned the size of a record from `real` into `recorded`.
bool is_one_byte_off(u64 recorded, u64 real) {
  const u64 difference = recorded ^ real;
  return real >= kRecordHeaderSize && real <= kMaxRecordSize && ((difference & 0xff) == 0) != (difference >> 8 == 0);
}

}  // namespace

bool is_record_header(const u8* at) {
  const auto header = load<perf_event_header>(at);
  if (header.type == 0 || header.type > 0xffff || header.size < kRecordHeaderSize) return false;
  if (header.type == kAuxtrace) return header.size >= kAuxtraceSize && header.size % 8 == 0;
  return header.type >= kFirstUserRecord || header.size % 4 == 0;
}

RecordScanner::RecordScanner(const Storage& storage, Section section, const RecordedEvents& events, DamageLog& damage,
                             std::function<bool(u64)> ends_at, const AuxIndex* index)
    : storage_(storage),
      events_(events),
      damage_(damage),
      ends_at_(std::move(ends_at)),
      listed_(index != nullptr ? index->entries() : std::span<const AuxIndex::Entry>()),
      at_(section.offset),
      end_(section.offset + section.size) {}

const u8* RecordScanner::fetch(u64 offset, size_t size) {
  if (offset < window_start_ || offset + size > window_start_ + window_size_) {
    // Reads grow while records are dense, and start small again after a payload.
    const bool sequential = offset >= window_start_ && offset <= window_start_ + window_size_;
    window_size_ =
        std::max(size, sequential ? std::clamp(window_size_ * 2, kSmallestRead, kLargestRead) : kSmallestRead);
    window_start_ = offset;
    if (window_.size() < window_size_) window_.resize(window_size_);
    const size_t held = std::min<u64>(window_size_, end_ - offset);
    storage_.read(offset, {window_.data(), held});
    std::fill_n(window_.begin() + held, window_size_ - held, 0);
  }
  return window_.data() + (offset - window_start_);
}

bool RecordScanner::starts_run(u64 offset) const {
  for (int count = 0; count < kRunLength; ++count) {
    if (end_ - offset < kRecordHeaderSize) return count > 0;
    const auto prefix = storage_.read_at<std::array<u8, kPrefixSize>>(offset);
    if (!is_known_header(prefix.data())) return count > 0 && ends_at_ && ends_at_(offset);
    const auto header = load<perf_event_header>(prefix.data());
    const u64 payload = payload_size(prefix.data());
    if (header.size > end_ - offset) return count > 1;
    if (payload > end_ - offset - header.size) return header.type == kAuxtrace && header.size == kAuxtraceSize;
    offset += header.size + payload;
  }
  return true;
}

// An index can be stale, so it is believed only where the bytes bear it out. A damaged header will do if the size of
// the trace leads to a record, and either half of the header is intact or the index has been right before.
bool RecordScanner::has_buffer(AuxIndex::Entry listed) const {
  if (listed.size != kAuxtraceSize || listed.offset > end_ || end_ - listed.offset < kAuxtraceSize) return false;
  const auto header = storage_.read_at<perf_event_header>(listed.offset);
  const bool type_fits = header.type == kAuxtrace;
  const bool size_fits = header.size == kAuxtraceSize;
  if (type_fits && size_fits) return true;
  const u64 start = listed.offset + kAuxtraceSize;
  const auto payload = storage_.read_at<u64>(listed.offset + kRecordHeaderSize);
  const bool is_other_record =
      !type_fits && is_known_header(reinterpret_cast<const u8*>(&header)) && starts_run(listed.offset);
  return (type_fits || size_fits || index_fits_) && !is_other_record && payload != 0 && payload <= end_ - start &&
         (start + payload == end_ || starts_run(start + payload));
}

u64 RecordScanner::next_listed_buffer(u64 from, u64 limit) const {
  for (const AuxIndex::Entry& entry : listed_) {
    if (entry.offset >= limit) break;
    if (entry.offset >= from && has_buffer(entry)) return entry.offset;
  }
  return limit;
}

std::optional<RawRecord> RecordScanner::take_listed_buffer() {
  while (!listed_.empty() && listed_.front().offset < at_) listed_ = listed_.subspan(1);
  if (listed_.empty() || listed_.front().offset != at_) return std::nullopt;
  const auto header = load<perf_event_header>(fetch(at_, kPrefixSize));
  if (header.type == kAuxtrace && header.size == listed_.front().size) {
    index_fits_ = true;
    return std::nullopt;
  }
  if (!has_buffer(listed_.front())) return std::nullopt;
  damage_.note(DamageLog::Kind::AuxHeader,
               "the header of the trace buffer at byte " + std::to_string(at_) + " is damaged; mended from the index",
               at_);
  RawRecord record = take(kAuxtraceSize, load<u64>(fetch(at_, kPrefixSize) + kRecordHeaderSize));
  record.type = kAuxtrace;
  return record;
}

u64 RecordScanner::resynchronise(u64 from) {
  std::span<const AuxIndex::Entry> listed = listed_;
  for (u64 offset = from; offset + kRecordHeaderSize <= end_; ++offset) {
    for (; !listed.empty() && listed.front().offset <= offset; listed = listed.subspan(1)) {
      if (listed.front().offset == offset && has_buffer(listed.front())) return offset;
    }
    if (is_known_header(fetch(offset, kRecordHeaderSize)) && starts_run(offset)) return offset;
  }
  return end_;
}

bool RecordScanner::may_start_at(u64 offset) {
  if (end_ - offset < kRecordHeaderSize) return true;
  // Looking past a payload must not move the window from the record before it.
  const bool held = offset >= window_start_ && offset + kRecordHeaderSize <= window_start_ + window_size_;
  const u64 header = held ? load<u64>(fetch(offset, kRecordHeaderSize)) : storage_.read_at<u64>(offset);
  return is_record_header(reinterpret_cast<const u8*>(&header)) || (ends_at_ && ends_at_(offset));
}

bool RecordScanner::follows_id(u64 offset) const { return events_.index_of(storage_.read_at<u64>(offset - 8)) >= 0; }

RawRecord RecordScanner::take(u64 size, u64 payload) {
  const u8* bytes = fetch(at_, size);
  const auto header = load<perf_event_header>(bytes);
  const RawRecord record{header.type, header.misc,           {bytes + kRecordHeaderSize, size - kRecordHeaderSize},
                         at_,         {at_ + size, payload}, header.size != size};
  at_ += size + payload;
  return record;
}

std::optional<RawRecord> RecordScanner::next() {
  while (at_ < end_) {
    if (auto buffer = take_listed_buffer()) return buffer;
    const u8* prefix = fetch(at_, kPrefixSize);
    const u64 size = load<perf_event_header>(prefix).size;
    const u64 payload = payload_size(prefix);
    const u64 left = end_ - at_;
    const bool whole = is_record_header(prefix) && size <= left && payload <= left - size &&
                       next_listed_buffer(at_ + 1, at_ + size + payload) == at_ + size + payload;
    if (whole && may_start_at(at_ + size + payload)) return take(size, payload);
    if (ends_at_ && ends_at_(at_)) break;
    if (whole) {  // either this record's size is wrong, or the next one's header
      const auto type = load<u32>(fetch(at_, kRecordHeaderSize));
      const u64 resume = resynchronise(at_ + kRecordHeaderSize);
      const bool ends_with_id = type < kFirstUserRecord && type != PERF_RECORD_SAMPLE;
      const bool too_short =
          ends_with_id && is_one_byte_off(size, resume - at_) && !follows_id(at_ + size) && follows_id(resume);
      if (resume >= at_ + size + payload && !too_short) return take(size, payload);
    }
    if (auto record = recover(size, payload)) return record;
  }
  return std::nullopt;
}

std::optional<RawRecord> RecordScanner::recover(u64 size, u64 payload) {
  const u64 start = at_;
  const auto type = load<u32>(fetch(start, kRecordHeaderSize));
  const bool plausible = is_record_header(fetch(start, kRecordHeaderSize));
  const bool has_trace = type == kAuxtrace && end_ - start >= kAuxtraceSize;
  const u64 resume = resynchronise(start + (has_trace ? kAuxtraceSize : 1));
  const u64 gap = resume - start;
  const std::string place = " at byte " + std::to_string(start);

  if (resume == end_ && (plausible || gap < kRecordHeaderSize)) {
    if (!damage_.has(DamageLog::Kind::End)) {
      damage_.note(DamageLog::Kind::End, "the recording is cut short in the record" + place, start);
    }
    if (has_trace && size <= gap) return take(size, std::min(payload, gap - size));
  } else if (has_trace) {
    damage_.note(DamageLog::Kind::AuxSize,
                 "the size of the trace buffer" + place + " is damaged; taken to be " +
                     std::to_string(gap - kAuxtraceSize) + " bytes",
                 start);
    return take(kAuxtraceSize, gap - kAuxtraceSize);
  } else {
    if (type != 0 && type <= kCompressed2 && is_one_byte_off(size, gap)) {
      damage_.note(DamageLog::Kind::Records,
                   "the size of the record" + place + " is damaged; taken to be " + std::to_string(gap) + " bytes",
                   start);
      return take(gap, 0);
    }
    damage_.note(DamageLog::Kind::Records, "skipped " + std::to_string(gap) + " bytes of damaged records" + place,
                 start);
  }
  at_ = resume;
  return std::nullopt;
}

}  // namespace ptdecode

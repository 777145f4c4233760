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
  return header.type <= PERF_RECORD_AUX_OUTPUT_HW_ID && header.size > kRecordHeaderSize && header.size % 8 == 0;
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
                             std::function<bool(u64)> ends_at)
    : storage_(storage),
      events_(events),
      damage_(damage),
      ends_at_(std::move(ends_at)),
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

u64 RecordScanner::resynchronise(u64 from) {
  for (u64 offset = from; offset + kRecordHeaderSize <= end_; ++offset) {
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
  const RawRecord record{
      header.type, header.misc, {bytes + kRecordHeaderSize, size - kRecordHeaderSize}, at_, {at_ + size, payload}};
  at_ += size + payload;
  return record;
}

std::optional<RawRecord> RecordScanner::next() {
  while (at_ < end_) {
    const u8* prefix = fetch(at_, kPrefixSize);
    const u64 size = load<perf_event_header>(prefix).size;
    const u64 payload = payload_size(prefix);
    const u64 left = end_ - at_;
    const bool whole = is_record_header(prefix) && size <= left && payload <= left - size;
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
      damage_.note(DamageLog::Kind::End, "the recording is cut short in the record" + place);
    }
    if (has_trace && size <= gap) return take(size, std::min(payload, gap - size));
  } else if (has_trace) {
    damage_.note(DamageLog::Kind::AuxSize, "the size of the trace buffer" + place + " is damaged; taken to be " +
                                               std::to_string(gap - kAuxtraceSize) + " bytes");
    return take(kAuxtraceSize, gap - kAuxtraceSize);
  } else {
    if (type != 0 && type <= kCompressed2 && is_one_byte_off(size, gap)) {
      damage_.note(DamageLog::Kind::Records,
                   "the size of the record" + place + " is damaged; taken to be " + std::to_string(gap) + " bytes");
      return take(gap, 0);
    }
    damage_.note(DamageLog::Kind::Records, "skipped " + std::to_string(gap) + " bytes of damaged records" + place);
  }
  at_ = resume;
  return std::nullopt;
}

}  // namespace ptdecode

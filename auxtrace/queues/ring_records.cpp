#include "auxtrace/queues/ring_records.h"

#include <linux/perf_event.h>

#include <algorithm>

namespace ptdecode {
namespace {

/// How many more records have the flag than lack it. Drivers leave it off a record without trace.
i64 lead_of(const std::vector<AuxRecord>& records, u64 flag) {
  i64 lead = 0;
  for (const AuxRecord& record : records) lead += record.size == 0 ? 0 : (record.flags & flag) != 0 ? 1 : -1;
  return lead;
}

}  // namespace

RingRecords::RingRecords(const std::vector<AuxRecord>& records, const JoinRules& rules) {
  // The header's word on snapshots counts as one more record, and breaks a tie.
  if (lead_of(records, PERF_AUX_FLAG_OVERWRITE) > (rules.snapshots ? -2 : 1)) ring_flags_ |= PERF_AUX_FLAG_OVERWRITE;
  if (lead_of(records, kUnformatted) > (rules.unformatted ? -1 : 0)) ring_flags_ |= kUnformatted;

  for (const AuxRecord& record : records) {
    const u64 begin = overwrites() ? record.offset - std::min(record.offset, record.size) : record.offset;
    const u64 end = overwrites() ? record.offset : begin + std::min(record.size, kNever - begin);
    if ((record.flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_COLLISION)) != 0) losses_.push_back(end);
    if (begin == end) continue;
    spans_.push_back({begin, end, record});
    odd_records_ += static_cast<u64>((record.flags & (PERF_AUX_FLAG_OVERWRITE | kUnformatted)) != ring_flags_);
  }
  std::ranges::sort(losses_);
  std::ranges::stable_sort(spans_, {}, &Span::begin);
  for (size_t i = 1; i < spans_.size(); ++i) spans_[i - 1].end = std::min(spans_[i - 1].end, spans_[i].begin);
  std::erase_if(spans_, [](const Span& span) { return span.begin == span.end; });
}

bool RingRecords::overwrites() const { return (ring_flags_ & PERF_AUX_FLAG_OVERWRITE) != 0; }

u64 RingRecords::padding_at(u64 end) const {
  const auto after = std::ranges::upper_bound(spans_, end, {}, &Span::end);
  return after != spans_.begin() && end - after[-1].end < kBufferAlignment ? end - after[-1].end : 0;
}

std::vector<AuxPiece> RingRecords::cut(const std::vector<AuxPiece>& pieces) {
  std::vector<AuxPiece> parts;
  for (const AuxPiece& piece : pieces) cut_piece(piece, parts);
  return parts;
}

void RingRecords::cut_piece(const AuxPiece& whole, std::vector<AuxPiece>& parts) {
  const u64 begin = whole.ring_offset();
  const u64 padded_end = begin + std::min(whole.size, kNever - begin);
  const u64 end = std::max(begin, padded_end - padding_at(padded_end));
  AuxPiece::Join join = whole.join;
  const auto add = [&](u64 from, u64 to) -> AuxPiece& {
    AuxPiece& part = parts.emplace_back(whole);
    part.file_offset += from - begin;
    part.size = to - from;
    const bool after_drop = join == AuxPiece::Join::Continues && std::ranges::binary_search(losses_, from);
    part.join = after_drop ? AuxPiece::Join::AfterGap : join;
    join = AuxPiece::Join::Continues;
    return part;
  };

  auto span = std::ranges::upper_bound(spans_, begin, {}, &Span::end);
  for (u64 at = begin; at != end;) {
    const bool announced = span != spans_.end() && span->begin <= at;
    const u64 stop = span == spans_.end() ? end : std::min(end, announced ? span->end : span->begin);
    if (announced) {
      AuxPiece& part = add(at, stop);
      part.record = span->record;
      part.offset_in_record = at - span->begin;
      if (stop != span->end) part.record.flags &= ~u64{PERF_AUX_FLAG_COLLISION};  // it tells of the record's end
      span++->met += stop - at;
    } else if (stop - at >= kBufferAlignment) {
      AuxRecord& record = add(at, stop).record;
      if (!spans_.empty()) {
        const AuxRecord& neighbour = (span != spans_.end() ? *span : spans_.back()).record;
        record = {.number = neighbour.number, .time = neighbour.time};
      }
    }
    at = stop;
  }
}

u64 RingRecords::unmet_bytes() const {
  u64 unmet = 0;
  for (const Span& span : spans_) unmet += span.end - span.begin - std::min(span.met, span.end - span.begin);
  return unmet;
}

}  // namespace ptdecode

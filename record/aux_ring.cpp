#include "record/aux_ring.h"

#include <algorithm>

#include "auxtrace/queues/ring_records.h"

namespace ptdecode::recorder {
namespace {

/// Enough to hold a sync point, and to differ from one lap to the next.
constexpr u64 kEndingSize = 128 << 10;

}  // namespace

u64 AuxRing::head() const { return __atomic_load_n(&page_.aux_head, __ATOMIC_ACQUIRE); }

void AuxRing::release() { __atomic_store_n(&page_.aux_tail, taken_, __ATOMIC_SEQ_CST); }

AuxExtract AuxRing::extract(u64 from, u64 to) const {
  const u64 start = from % memory_.size();
  const u64 before_end = std::min(to - from, memory_.size() - start);
  return {from, {memory_.subspan(start, before_end), memory_.first(to - from - before_end)}};
}

std::string AuxRing::copy(u64 from, u64 to) const {
  std::string bytes;
  for (const Bytes part : extract(from, to).parts)
    bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
  return bytes;
}

AuxExtract AuxRing::take(bool is_last) {
  const u64 from = taken_;
  taken_ = head();
  if (rules_.packets_cross && !is_last) taken_ -= (taken_ - from) % kBufferAlignment;
  AuxExtract found = extract(from, taken_);
  found.parts[0] = found.parts[0].first(found.parts[0].size() / rules_.record_size * rules_.record_size);
  return found;
}

// The hardware has gone all the way round if the bytes before the last snapshot's end have changed. Before the first
// snapshot they are the zeros at the end of a new ring.
u64 AuxRing::unwrapped(u64 head) const {
  const u64 size = memory_.size();
  const u64 advance = (head - taken_) % size;
  const u64 compared = std::min(kEndingSize, size - advance);
  std::string expected = ending_.substr(ending_.size() - std::min<u64>(compared, ending_.size()));
  expected.insert(0, compared - expected.size(), '\0');
  if (copy(taken_ + size - compared, taken_ + size) == expected) return taken_ + advance;
  // The number of laps is not known. One too many keeps a reader from joining this snapshot to the last.
  return taken_ + advance + (taken_ == 0 ? size : 2 * size);
}

u64 AuxRing::last_sync_point(u64 oldest) const {
  const size_t found = rules_.sync_point.empty() ? std::string::npos : ending_.rfind(rules_.sync_point);
  return found == std::string::npos ? taken_ : std::max(oldest, taken_ - ending_.size() + found);
}

AuxExtract AuxRing::take_snapshot() {
  const u64 to = rules_.head_wraps ? unwrapped(head()) : head();
  if (to == taken_) return {};
  const u64 oldest = to - std::min<u64>(to, memory_.size());
  AuxExtract found = extract(oldest > taken_ ? oldest : last_sync_point(oldest), to);
  found.parts[0] = found.parts[0].first(found.parts[0].size() / rules_.record_size * rules_.record_size);
  taken_ = to;
  ending_ = copy(std::max(oldest, to - std::min(to, kEndingSize)), to);
  return found;
}

}  // namespace ptdecode::recorder

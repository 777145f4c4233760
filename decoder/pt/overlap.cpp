#include "decoder/pt/overlap.h"

#include <algorithm>
#include <vector>

#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

constexpr size_t kMaxPadding = 7;
constexpr size_t kLongestPsbHeader = 256;

struct SyncPoint {
  size_t offset;
  u64 tsc;
};

std::vector<SyncPoint> sync_points(Bytes bytes) {
  std::vector<SyncPoint> points;
  for (size_t from = 0; const std::optional<size_t> found = find_psb(bytes.subspan(from));) {
    from += *found + kPsbSize;
    points.push_back(
        {from - kPsbSize, read_psb_header(bytes.subspan(from, std::min(kLongestPsbHeader, bytes.size() - from))).tsc});
  }
  return points;
}

/// The two buffers hold the same PSB at these offsets.
Overlap join(Bytes earlier, size_t in_earlier, Bytes later, size_t in_later) {
  const Bytes old_tail = earlier.subspan(in_earlier);
  const Bytes new_tail = later.subspan(in_later);
  size_t shared = old_tail.size() - kMaxPadding;
  while (shared < std::min(old_tail.size(), new_tail.size()) && old_tail[shared] == new_tail[shared]) ++shared;
  if (shared >= new_tail.size()) return {later.size()};
  return {in_later + shared, true, old_tail.size() - shared};
}

}  // namespace

Overlap find_overlap(Bytes earlier, Bytes later) {
  const std::vector<SyncPoint> news = sync_points(later);
  if (news.empty()) return {later.size()};
  const std::vector<SyncPoint> olds = sync_points(earlier);

  // A timestamp identifies a PSB, even if the hardware was still writing when a snapshot was copied.
  const auto last = std::find_if(olds.rbegin(), olds.rend(), [](const SyncPoint& point) { return point.tsc != 0; });
  if (last != olds.rend()) {
    for (const SyncPoint& point : news) {
      if (point.tsc == last->tsc) return join(earlier, last->offset, later, point.offset);
      if (static_cast<i64>((point.tsc - last->tsc) << 8) > 0 && point.tsc != 0) return {point.offset};
    }
    return {later.size()};
  }

  const Bytes start = later.subspan(news.front().offset);
  for (const SyncPoint& point : olds) {
    const Bytes tail = earlier.subspan(point.offset, earlier.size() - point.offset - kMaxPadding);
    if (tail.size() <= start.size() && std::ranges::equal(tail, start.first(tail.size()))) {
      return join(earlier, point.offset, later, news.front().offset);
    }
  }
  return {news.front().offset};
}

}  // namespace ptdecode::pt

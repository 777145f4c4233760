// The part of a file that is needed to decode some of a queue's trace without the rest.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "decoder/flow/stream.h"

namespace ptdecode {

/// Offsets [begin, end) of a recording.
struct FileRange {
  u64 begin = 0;
  u64 end = 0;
};

struct Excerpt {
  std::vector<FileRange> ranges;

  /// If the decoder learns threads from context switch records: it needs those between these ticks.
  u64 first_tick = kNever;
  u64 last_tick = 0;
};

/// A decoder that starts at a sync point has settled after this much trace: its clock is calibrated, for one.
inline constexpr u64 kExcerptLeadIn = 4096;

/// A decoder reads ahead by less than this.
inline constexpr u64 kExcerptLeadOut = 1024;

/// Where the bytes [begin, end) of a stream are.
std::vector<FileRange> file_ranges(const Stream& stream, u64 begin, u64 end);

/// The position of the last sync point that lies wholly in [floor, before) of `trace`, a Stream or the like; `floor`
/// if there is none. `find` gives the first sync point in some bytes, or their size.
template <class Trace, class Find>
u64 last_sync_point(const Trace& trace, u64 floor, u64 before, const Find& find) {
  constexpr u64 kWindow = 8192;
  constexpr u64 kLongestSyncPoint = 32;
  std::vector<u8> bytes;
  for (u64 end = before; end > floor;) {
    const u64 begin = end - std::min(kWindow, end - floor);
    bytes.resize(std::min(end + kLongestSyncPoint, before) - begin);
    trace.read(begin, bytes);
    std::optional<size_t> last;
    for (size_t at = find(Bytes(bytes)); at < bytes.size(); at += 1 + find(Bytes(bytes).subspan(at + 1))) last = at;
    if (last) return begin + *last;
    end = begin;
  }
  return floor;
}

}  // namespace ptdecode

#include "decoder/etm/etm_decoder.h"
#include "decoder/etm/packets.h"

namespace ptdecode::etm {

Excerpt Decoder::excerpt(u64 begin, u64 end) const {
  // The formatter repeats a source's id about every ten frames, and the bytes before the first are nobody's.
  constexpr u64 kUntilFirstId = 512;
  // A segment that lacks its start decodes from its next A-Sync, but counts as lost trace. So it is cut only to save
  // much.
  constexpr u64 kLeastSaving = 128 << 10;
  const Track& track = source_.track;
  begin -= std::min(begin, kExcerptLeadIn);
  const Segment& segment = track.segments()[track.segment_at(begin)];
  begin = last_sync_point(track, segment.begin, begin, [&](Bytes bytes) { return find_sync(bytes, *segment.unit); });
  begin = begin - segment.begin < kLeastSaving ? segment.begin : begin - kUntilFirstId;
  return {track.file_ranges(begin, std::min(end + kExcerptLeadOut, track.size()))};
}

}  // namespace ptdecode::etm

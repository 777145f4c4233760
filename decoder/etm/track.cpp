#include "decoder/etm/track.h"

#include <algorithm>

namespace ptdecode::etm {

void Track::open(Segment segment) {
  segment.begin = segment.end = size();
  segments_.push_back(segment);
}

void Track::append(Piece piece) {
  piece.position = size();
  pieces_.push_back(piece);
  segments_.back().end += piece.size;
}

size_t Track::segment_at(u64 position) const {
  return std::ranges::upper_bound(segments_, position, {}, &Segment::begin) - segments_.begin() - 1;
}

const Track::Piece& Track::piece_at(u64 position) const {
  return std::ranges::upper_bound(pieces_, position, {}, &Piece::position)[-1];
}

u64 Track::file_offset(u64 position) const {
  const Piece& piece = piece_at(position);
  const u64 skipped = position - piece.position;
  if (piece.id == 0) return piece.place + skipped;
  const Slab& slab = frames_->slabs()[piece.place];
  return slab.file_offset + skipped * slab.size / piece.size;
}

std::vector<FileRange> Track::file_ranges(u64 begin, u64 end) const {
  // A frame of 16 bytes holds at most 15 of a source.
  const auto least_room = [](u64 bytes) { return bytes / 15 * 16; };
  std::vector<FileRange> ranges;
  while (begin < end) {
    const Piece& piece = piece_at(begin);
    const u64 before = begin - piece.position;
    const u64 after = piece.position + piece.size - std::min(end, piece.position + piece.size);
    if (piece.id == 0) {
      ranges.push_back({piece.place + before, piece.place + piece.size - after});
    } else {
      const Slab& slab = frames_->slabs()[piece.place];
      ranges.push_back({slab.file_offset + least_room(before), slab.file_offset + slab.size - least_room(after)});
    }
    begin = piece.position + piece.size;
  }
  return ranges;
}

void Track::read(u64 position, std::span<u8> into) const {
  while (!into.empty()) {
    const Piece& piece = piece_at(position);
    const u64 skipped = position - piece.position;
    const std::span<u8> part = into.first(std::min<u64>(into.size(), piece.size - skipped));
    if (piece.id == 0) {
      frames_->source().read(piece.place + skipped, part);
    } else {
      frames_->read(piece.place, piece.id, skipped, part);
    }
    into = into.subspan(part.size());
    position += part.size();
  }
}

}  // namespace ptdecode::etm

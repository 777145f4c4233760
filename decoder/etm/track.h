#pragma once

#include <vector>

#include "decoder/etm/frames.h"
#include "decoder/etm/unit.h"
#include "decoder/flow/excerpt.h"

namespace ptdecode::etm {

/// What one trace unit wrote from when it was enabled until it was stopped. Decoding starts anew at each.
struct Segment {
  const Unit* unit = nullptr;
  u64 moment = 0;            ///< the sideband's tick when it ended, for a trace whose time is not the sideband's
  u64 end_time = 0;          ///< the same in the sideband's own time
  i32 tid = -1;              ///< the thread, unless the trace names another
  bool per_thread = false;   ///< no thread that the sideband lacks can have run
  bool by_schedule = false;  ///< several threads ran and the trace names none, so the context's switches tell
  bool after_gap = false;    ///< it does not continue the segment before it, so stacks are void
  bool after_loss = false;   ///< that is because the file lacks trace, which is an error
  bool before_loss = false;  ///< the sink dropped trace at its end, which is one too
  u64 begin = 0;             ///< in the track, which sets both
  u64 end = 0;
};

/// The unformatted bytes of one queue's segments, end to end. They stay in the file until they are read.
class Track {
 public:
  explicit Track(const FrameStore& frames) : frames_(&frames) {}

  /// Starts a segment, to which at least one byte must be appended.
  void open(Segment segment);
  void append_raw(u64 file_offset, u64 size) { append({0, size, file_offset, 0}); }
  void append_share(size_t slab, Share share) { append({0, share.size, slab, share.id}); }

  u64 size() const { return segments_.empty() ? 0 : segments_.back().end; }
  const std::vector<Segment>& segments() const { return segments_; }

  /// The number of the segment that holds `position`, or of the last.
  size_t segment_at(u64 position) const;

  /// In formatted trace it is interpolated between the ends of a slab.
  u64 file_offset(u64 position) const;

  /// Parts of the file, in whole frames, that hold at least the bytes [begin, end) of the track.
  std::vector<FileRange> file_ranges(u64 begin, u64 end) const;

  /// The bytes must lie inside the track.
  void read(u64 position, std::span<u8> into) const;

 private:
  struct Piece {
    u64 position;
    u64 size;
    u64 place;  ///< a slab, or without an id a file offset
    u8 id;
  };

  void append(Piece piece);
  const Piece& piece_at(u64 position) const;

  const FrameStore* frames_;
  std::vector<Segment> segments_;
  std::vector<Piece> pieces_;
};

}  // namespace ptdecode::etm

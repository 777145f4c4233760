// The CoreSight formatter's frames: 16 bytes that interleave the trace of several sources.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "decoder/flow/stream.h"

namespace ptdecode::etm {

inline constexpr size_t kFrameSize = 16;

/// How many bytes of one source a slab holds.
struct Share {
  u8 id = 0;
  u32 size = 0;
};

/// Consecutive frames that are unpacked together.
struct Slab {
  u64 file_offset = 0;
  u32 size = 0;
  u8 first_id = 0;             ///< the source at its start
  bool after_barrier = false;  ///< the driver marked that the sink wrapped before it
  std::vector<Share> shares;   ///< by rising id
};

/// Splits formatted trace by source, a slab at a time. It keeps the last few slabs unpacked, because the queues of
/// all cpus want the same ones at about the same time. Thread-safe once all trace is added.
class FrameStore {
 public:
  explicit FrameStore(const ByteSource& source) : source_(source) {}

  /// Reads the frames of one run of the sink and appends their slabs. Returns how many bytes are lost because they
  /// come before the first id; zeros there are only padding.
  u64 add(u64 file_offset, u64 size);

  const ByteSource& source() const { return source_; }
  const std::deque<Slab>& slabs() const { return slabs_; }

  /// Copies bytes of a share, from `offset` on.
  void read(size_t slab, u8 id, u32 offset, std::span<u8> into) const;

 private:
  using Unpacked = std::shared_ptr<const u8[]>;

  Unpacked unpacked(size_t slab) const;

  const ByteSource& source_;
  std::deque<Slab> slabs_;
  std::vector<u8> frames_;
  size_t capacity_ = 16;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<size_t, Unpacked>> recent_;
};

}  // namespace ptdecode::etm

// The trace bytes of one queue, wherever they are stored.
#pragma once

#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// Random access to a file or to memory. Reads copy, so that a long trace never becomes resident. Thread-safe.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Bytes past the end read as zeros. Throws std::runtime_error if the device fails.
  virtual void read(u64 offset, std::span<u8> into) const = 0;
};

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(Bytes bytes) : bytes_(bytes) {}
  void read(u64 offset, std::span<u8> into) const override;

 private:
  Bytes bytes_;
};

/// One AUX buffer, or the part of it that is new.
struct Extent {
  u64 file_offset = 0;
  u64 size = 0;
  u64 reference = 0;  ///< the tick at which it was collected, which is after all its trace
  u64 order = 0;      ///< for a trace without time: the tick for its sideband and for merging
  i32 pid = -1;       ///< the thread, if the buffer itself names it
  i32 tid = -1;
  bool fresh = false;       ///< it does not continue the extent before it
  bool after_loss = false;  ///< fresh because trace is missing, which is an error
  u64 padding_before = 0;   ///< bytes of padding left out so far, which perf counts in the offsets that it shows
  u64 position = 0;         ///< its offset in the stream; set by `Stream::append`
};

/// A queue's extents, end to end.
class Stream {
 public:
  explicit Stream(const ByteSource& source) : source_(&source) {}

  /// Ignores an empty extent. The first is always fresh.
  void append(Extent extent);

  u64 size() const { return size_; }
  const std::vector<Extent>& extents() const { return extents_; }

  /// The extent that holds `position`, or the last. The stream must not be empty.
  const Extent& extent_at(u64 position) const;

  u64 file_offset(u64 position) const;

  /// Where the next fresh extent after `position` starts, or the stream's size.
  u64 next_break(u64 position) const;

  /// Bytes past the end read as zeros.
  void read(u64 position, std::span<u8> into) const;

 private:
  const ByteSource* source_;
  std::vector<Extent> extents_;
  std::vector<u64> breaks_;
  u64 size_ = 0;
};

}  // namespace ptdecode

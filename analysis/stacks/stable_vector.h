#pragma once

#include <array>
#include <bit>
#include <memory>

#include "decoder/bytes.h"

namespace ptdecode {

/// An array whose elements never move, so threads may read the ones that they know of while another thread appends.
template <class T>
class StableVector {
 public:
  const T& operator[](u32 index) const {
    const auto [segment, offset] = locate(index);
    return segments_[segment][offset];
  }

  /// Like `push_back`, this is only for one thread at a time.
  u32 size() const { return size_; }

  /// Returns the index.
  u32 push_back(T value) {
    const auto [segment, offset] = locate(size_);
    if (offset == 0) segments_[segment] = std::make_unique<T[]>(u64{kFirstSize} << segment);
    segments_[segment][offset] = std::move(value);
    return size_++;
  }

 private:
  static constexpr u32 kFirstBits = 8;
  static constexpr u32 kFirstSize = 1 << kFirstBits;

  /// Each segment is twice as long as the one before.
  static std::pair<unsigned, u64> locate(u32 index) {
    const u64 shifted = u64{index} + kFirstSize;
    const unsigned top_bit = std::bit_width(shifted) - 1;
    return {top_bit - kFirstBits, shifted ^ u64{1} << top_bit};
  }

  std::array<std::unique_ptr<T[]>, 33 - kFirstBits> segments_;
  u32 size_ = 0;
};

}  // namespace ptdecode

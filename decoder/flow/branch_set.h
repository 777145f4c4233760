#pragma once

#include "decoder/code/block_cache.h"
#include "decoder/code/host_cpu.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ptdecode {

/// The taken edges whose kind of branch has one of some flags. Testing an edge takes no load and no branch.
class BranchSet {
 public:
  /// The most edges that `mask_of` takes.
  static constexpr size_t kMaskWidth = 64;

  /// With no flags, all taken edges.
  explicit constexpr BranchSet(u16 flags) {
    for (size_t kind = 0; kind < std::size(kFlagsOfKind); ++kind) {
      if (flags == 0 || (kFlagsOfKind[kind] & flags) != 0) bits_ |= 2U << tag_of(static_cast<BranchKind>(kind));
    }
  }

  bool contains(Edge edge) const { return (bits_ >> std::bit_cast<u32>(edge) % sizeof(Block) & 1) != 0; }

  /// Bit n tells whether it contains `edges[n]`. They must lie in an EdgeArray, since a few more are read.
  u64 mask_of(const Edge* edges, size_t count) const {
#ifdef __x86_64__
    if (has_modern_cpu()) return mask_by_vectors(edges, count);
#endif
    u64 mask = 0;
    for (size_t at = 0; at < count; ++at) mask |= u64{contains(edges[at])} << at;
    return mask;
  }

  /// Calls `visit` with a pointer to each edge of [begin, end) that it contains. Which those are cannot be predicted,
  /// so they are not tested one by one.
  template <class Visit>
  [[gnu::always_inline]] void for_each(const Edge* begin, const Edge* end, Visit&& visit) const {
    for (size_t count = 0; begin != end; begin += count) {
      count = std::min<size_t>(kMaskWidth, end - begin);
      for (u64 mask = mask_of(begin, count); mask != 0; mask &= mask - 1) visit(begin + std::countr_zero(mask));
    }
  }

 private:
#ifdef __x86_64__
  PTDECODE_MODERN_CPU u64 mask_by_vectors(const Edge* edges, size_t count) const {
    const __m256i bits = _mm256_set1_epi32(static_cast<int>(bits_));
    const __m256i low = _mm256_set1_epi32(sizeof(Block) - 1);
    u64 mask = 0;
    for (size_t at = 0; at < count; at += 8) {
      const __m256i eight = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(edges + at));
      const __m256i in_sign = _mm256_sllv_epi32(bits, _mm256_andnot_si256(eight, low));
      mask |= static_cast<u64>(_mm256_movemask_ps(_mm256_castsi256_ps(in_sign))) << at;
    }
    return _bzhi_u64(mask, count);
  }
#endif

  u32 bits_ = 0;
};

inline constexpr BranchSet kCallsAndReturns(kCall | kReturn);

}  // namespace ptdecode

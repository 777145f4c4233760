#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "decoder/bytes.h"
#include "ptdecode/calls.h"

namespace ptdecode {

/// Counts values in 32 buckets for each doubling, so a quantile is off by at most 1/64. The extremes are exact.
class Histogram {
 public:
  static u32 bucket_of(u64 value) {
    const u32 shift = std::bit_width(value | kSteps) - (kStepBits + 1);
    return shift * kSteps + (value >> shift);
  }

  void add(u64 value) {
    ++count_in(bucket_of(value));
    widen(value, value);
  }

  /// The two halves of `add`, for values that come in bulk.
  u64& count_in(u32 bucket) {
    if (bucket - first_ >= counts_.size()) [[unlikely]] {
      cover(bucket);
    }
    return counts_[bucket - first_];
  }
  void widen(u64 least, u64 most) {
    min_ = std::min(min_, least);
    max_ = std::max(max_, most);
  }

  /// Calls `visit(bucket, count)` for those that are not empty, in rising order.
  template <class Visit>
  void for_each_bucket(const Visit& visit) const {
    for (u32 index = 0; index < counts_.size(); ++index) {
      if (counts_[index] != 0) visit(first_ + index, counts_[index]);
    }
  }

  void merge(const Histogram& other);

  u64 count() const;
  u64 min() const { return min_; }
  u64 max() const { return max_; }

  /// The value that `percent` of all do not exceed; 0 if there is none.
  u64 quantile(unsigned percent) const;

  /// Two buckets for each doubling, from the least value to the greatest.
  std::vector<DurationBucket> coarse() const;

  /// The one of those that would hold `value`, without calls.
  static DurationBucket coarse_bucket_of(u64 value);

 private:
  static constexpr u32 kStepBits = 5;
  static constexpr u32 kSteps = 1 << kStepBits;

  static u64 least_of(u32 bucket);
  void cover(u32 bucket);

  std::vector<u64> counts_;
  u32 first_ = 0;
  u64 min_ = kNever;
  u64 max_ = 0;
};

}  // namespace ptdecode

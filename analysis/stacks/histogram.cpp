#include "analysis/stacks/histogram.h"

#include <numeric>

namespace ptdecode {

u64 Histogram::least_of(u32 bucket) {
  return bucket < kSteps ? bucket : u64{kSteps + bucket % kSteps} << (bucket / kSteps - 1);
}

void Histogram::cover(u32 bucket) {
  if (counts_.empty()) first_ = bucket;
  if (bucket < first_) {
    counts_.insert(counts_.begin(), first_ - bucket, 0);
    first_ = bucket;
  }
  counts_.resize(std::max<size_t>(counts_.size(), bucket - first_ + 1));
}

void Histogram::merge(const Histogram& other) {
  for (u32 index = 0; index < other.counts_.size(); ++index) {
    cover(other.first_ + index);
    counts_[other.first_ + index - first_] += other.counts_[index];
  }
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

u64 Histogram::count() const { return std::accumulate(counts_.begin(), counts_.end(), u64{0}); }

u64 Histogram::quantile(unsigned percent) const {
  const u64 total = count();
  const u64 rank = (total * percent + 99) / 100;
  if (rank == total) return max_;
  if (rank <= 1) return min_;
  u32 bucket = first_;
  for (u64 seen = counts_[0]; seen < rank;) seen += counts_[++bucket - first_];
  const u64 least = least_of(bucket);
  return std::clamp(least + (least_of(bucket + 1) - least) / 2, min_, max_);
}

DurationBucket Histogram::coarse_bucket_of(u64 value) {
  const u64 width = std::max<u64>(std::bit_floor(value) / 2, 1);
  const u64 least = value & ~(width - 1);
  return {least, least + (width - 1), 0};
}

std::vector<DurationBucket> Histogram::coarse() const {
  std::vector<DurationBucket> buckets;
  for (u32 index = 0; index < counts_.size(); ++index) {
    const u64 value = least_of(first_ + index);
    if (buckets.empty() || value > buckets.back().most) buckets.push_back(coarse_bucket_of(value));
    buckets.back().calls += counts_[index];
  }
  return buckets;
}

}  // namespace ptdecode

#include "analysis/counts/sums.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "ptdecode/errors.h"

namespace ptdecode::counts {
namespace {

auto key(const RangeCount& range) { return std::tie(range.first, range.last, range.thumb); }
auto key(const BranchCount& branch) { return std::tie(branch.from, branch.to, branch.kind); }
std::string_view key(const std::string& path) { return path; }

std::pair<std::string_view, std::string_view> key(const BinaryCounts& binary) {
  return {binary.build_id, binary.build_id.empty() ? key(binary.paths.at(0)) : std::string_view()};
}

constexpr auto kBefore = [](const auto& a, const auto& b) { return key(a) < key(b); };

void absorb(RangeCount& kept, const RangeCount& same) { kept.count = sum(kept.count, same.count); }
void absorb(BranchCount& kept, const BranchCount& same) {
  kept.count = sum(kept.count, same.count);
  kept.mispredicted = sum(kept.mispredicted, same.mispredicted);
}
void absorb(std::string& /*kept*/, const std::string& /*same*/) {}
void absorb(BinaryCounts& kept, const BinaryCounts& same);

template <class T>
void join_neighbours(std::vector<T>& sorted) {
  size_t kept = 0;
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (key(sorted[kept]) == key(sorted[i])) {
      absorb(sorted[kept], sorted[i]);
    } else if (++kept != i) {
      sorted[kept] = std::move(sorted[i]);
    }
  }
  if (!sorted.empty()) sorted.resize(kept + 1);
}

template <class T>
void put_in_order(std::vector<T>& list) {
  if (!std::is_sorted(list.begin(), list.end(), kBefore)) std::sort(list.begin(), list.end(), kBefore);
  join_neighbours(list);
}

template <class T>
std::vector<T> merged(const std::vector<T>& a, const std::vector<T>& b) {
  std::vector<T> both;
  both.reserve(a.size() + b.size());
  std::merge(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both), kBefore);
  join_neighbours(both);
  return both;
}

void absorb(BinaryCounts& kept, const BinaryCounts& same) {
  kept.paths = merged(kept.paths, same.paths);
  kept.ranges = merged(kept.ranges, same.ranges);
  kept.branches = merged(kept.branches, same.branches);
}

}  // namespace

std::uint64_t sum(std::uint64_t a, std::uint64_t b) {
  if (a > UINT64_MAX - b) throw LimitExceeded("a count does not fit in 64 bits");
  return a + b;
}

void require_exact(const Counts& counts, const std::string& purpose) {
  if (!counts.sampled()) return;
  throw CannotAnswer("Arm SPE samples single operations and has no control flow, so it cannot give " + purpose);
}

void normalize(std::vector<BinaryCounts>& binaries) {
  for (BinaryCounts& binary : binaries) {
    put_in_order(binary.paths);
    put_in_order(binary.ranges);
    put_in_order(binary.branches);
  }
  put_in_order(binaries);
}

std::vector<BinaryCounts> sum(const std::vector<BinaryCounts>& a, const std::vector<BinaryCounts>& b) {
  return merged(a, b);
}

}  // namespace ptdecode::counts

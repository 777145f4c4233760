#pragma once

#include <algorithm>

#include "auxtrace/samples/sample.h"

namespace ptdecode {

/// The last branches of one thread.
class BranchStack {
 public:
  /// Keeps at least `capacity` branches.
  explicit BranchStack(size_t capacity) : ring_(capacity == 0 ? 0 : std::bit_ceil(capacity)) {}

  void push(u64 from, u64 to, u16 flags) {
    constexpr u64 kEntryInTx = 4;
    constexpr u64 kEntryAbort = 8;
    ring_[pushed_++ & (ring_.size() - 1)] = {
        from, to, ((flags & kInTx) != 0 ? kEntryInTx : 0) | ((flags & kTxAbort) != 0 ? kEntryAbort : 0)};
  }

  void clear() { pushed_ = 0; }

  /// Appends up to `count` branches, newest first, leaving out the `skipped` newest.
  void append_to(std::vector<BranchEntry>& entries, size_t count, size_t skipped = 0) const {
    for (size_t age = skipped; age < std::min(size(), skipped + count); ++age) entries.push_back(at(age));
  }

  /// How many branches came after the event of a sample at `ip`, before the kernel recorded it.
  size_t branches_since(u64 ip, u64 kernel_start) const {
    size_t age = 0;
    for (; age < size(); ++age) {
      const BranchEntry& entry = at(age);
      if (entry.to != 0 && entry.to < kernel_start) break;
      if (ip < kernel_start) continue;
      if (entry.from < kernel_start || (age != 0 && entry.to <= ip && ip <= at(age - 1).from)) break;
    }
    return age;
  }

 private:
  size_t size() const { return std::min<u64>(pushed_, ring_.size()); }
  const BranchEntry& at(size_t age) const { return ring_[(pushed_ - 1 - age) & (ring_.size() - 1)]; }

  std::vector<BranchEntry> ring_;
  u64 pushed_ = 0;
};

}  // namespace ptdecode

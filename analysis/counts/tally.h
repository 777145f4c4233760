#pragma once

#include <map>
#include <tuple>

#include "analysis/counts/range_table.h"
#include "analysis/counts/resolver.h"
#include "ptdecode/counts.h"
#include "session/binaries/binary.h"
#include "session/sideband/timeline.h"

namespace ptdecode::counts {

/// A range that is not counted yet.
struct OpenRange {
  explicit operator bool() const { return first != 0; }

  /// An interrupt tells where it struck, and so where a branch just before it went, if the trace did not.
  void learn_target(u64 address) {
    if (taken && next == 0) next = address;
  }

  BlockId first = 0;  ///< 0 if there is no range
  BlockId last = 0;
  bool taken = false;  ///< it is complete, and only the block of its branch's target is unknown
  u64 next = 0;        ///< the address at which execution goes on; 0 if unknown
  SpaceId space = 0;
};

/// What was counted in one recording: by block while it is decoded, and by address in the end.
class Tally {
 public:
  Tally(const BlockCache& cache, const Timeline& timeline)
      : cache_(cache), timeline_(timeline), blocks_(cache.blocks()), ranges_(blocks_) {}

  RangeTable& ranges() { return ranges_; }

  /// Counts the range, if there is one, as far as it got. There is then none.
  void close(OpenRange& range);

  /// A branch instruction that ran, with nothing known of those before it.
  void add_lone_branch(SpaceId space, u64 from, u64 to, u16 flags);

  /// `other` is of the same recording.
  void add(const Tally& other);

  /// Normalized.
  std::vector<BinaryCounts> resolve() const;

 private:
  CodeOffset start_of(BlockId block) const;
  CodeOffset end_of(BlockId block) const;
  CodeOffset offset_of(SpaceId space, u64 address) const;

  const BlockCache& cache_;
  const Timeline& timeline_;
  Blocks blocks_;
  RangeTable ranges_;
  std::map<std::tuple<CodeOffset, CodeOffset, u16>, u64> branches_;  ///< those to no block: by source, target and flags
  std::map<CodeOffset, u64> instructions_;
};

}  // namespace ptdecode::counts

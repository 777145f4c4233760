#pragma once

#include <map>
#include <tuple>

#include "analysis/counts/run_table.h"
#include "ptdecode/counts.h"
#include "session/binaries/binary.h"

namespace ptdecode::counts {

/// A place in a binary. Without one, it is nowhere known.
struct Place {
  const Binary* binary = nullptr;
  u64 offset = 0;

  bool operator<(const Place& other) const { return std::tie(binary, offset) < std::tie(other.binary, other.offset); }
};

/// What was counted in one recording: by block while it is decoded, and by address in the end.
class Tally {
 public:
  explicit Tally(const BlockCache& cache) : cache_(cache), blocks_(cache.blocks()), runs_(blocks_) {}

  RunTable& runs() { return runs_; }

  /// The branch that ends `block`, where the flow has no block for its target.
  void add_branch(BlockId block, Place to);

  /// A branch instruction that ran, with nothing known of those before it.
  void add_lone_branch(Place from, Place to, u16 flags);

  /// Normalized.
  std::vector<BinaryCounts> resolve() const;

 private:
  Place start_of(BlockId block) const;
  Place end_of(BlockId block) const;

  const BlockCache& cache_;
  Blocks blocks_;
  RunTable runs_;
  std::map<std::tuple<Place, Place, u16>, u64> branches_;  ///< by source, target and flags
  std::map<Place, u64> instructions_;
};

}  // namespace ptdecode::counts

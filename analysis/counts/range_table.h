#pragma once

#include <vector>

#include "decoder/code/block_cache.h"

namespace ptdecode::counts {

/// Whether it changes the privilege level. For a profile that is no branch, but a pause in the code around it.
constexpr bool is_far(BranchKind kind) { return kind >= BranchKind::Syscall; }

/// Counts ranges by their blocks, each with the branch that ends it, so that one look-up serves both.
class RangeTable {
 public:
  struct Entry {
    BlockId first = 0;  ///< 0 in an empty slot
    BlockId last = 0;
    BlockId target = 0;  ///< 0 if no branch is counted with the range
    u32 count = 0;       ///< small, so that a slot never straddles two cache lines
  };

  explicit RangeTable(Blocks blocks) : blocks_(blocks), slots_(size_t{1} << kInitialBits) {}

  void add(BlockId first, BlockId last, BlockId target, u32 count = 1);

  /// Adds the ranges that end before `final`, which is an edge too, or before a taken far branch. Returns the edge at
  /// which it stopped. `first` is the start of the range that is open, before and after.
  const Edge* add_edges(const Edge* edge, const Edge* final, BlockId& first);

  /// In an order that differs from run to run. A range whose count is too large for one entry has several.
  std::vector<Entry> entries() const;

 private:
  static constexpr unsigned kInitialBits = 12;

  size_t probe(const Entry& range) const;
  void grow();

  Blocks blocks_;
  std::vector<Entry> slots_;
  std::vector<Entry> full_;
  unsigned shift_ = 64 - kInitialBits;
  size_t used_ = 0;
};

}  // namespace ptdecode::counts

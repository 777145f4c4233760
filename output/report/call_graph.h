// The call chains under a row.
#pragma once

#include "analysis/report/table.h"

namespace ptdecode::report {

/// A stretch of frames in which no chain ends or turns off.
struct Limb {
  std::span<const CellId> path;  ///< from the root to this limb's end
  size_t first = 0;              ///< where in `path` the limb begins
  Count self;                    ///< the chains that end here
  Count total;
  std::vector<Limb> limbs;  ///< the heaviest first
};

/// Keeps references to its arguments, and its results point into the table.
class CallGraphs {
 public:
  CallGraphs(const Plan& plan, const Table& table);

  /// The tree of a row's chains, without the limbs below the threshold.
  std::vector<Limb> tree(const Row& row) const;

  /// The limbs of a tree at which chains end that reach the threshold, the heaviest first.
  std::vector<const Limb*> ends(const std::vector<Limb>& tree) const;

  /// Appends what perf prints under the row.
  void print(const Row& row, std::string& out) const;

 private:
  struct Chain {
    std::span<const CellId> frames;
    Count count;
  };

  std::vector<Limb> grow(std::span<const Chain> chains, size_t depth) const;
  void print_tree(const Row& row, const std::vector<Limb>& tree, std::string& out) const;
  void print_limbs(const std::vector<Limb>& limbs, const std::string& margin, std::string& out) const;
  std::string name(CellId frame) const { return printable(table_.symbol_name(frame)); }
  std::string value(const Count& count) const;

  const Plan& plan_;
  const Table& table_;
  u64 least_period_ = 0;
};

}  // namespace ptdecode::report

// The rows of a report, merged from what the workers counted.
#pragma once

#include <functional>
#include <string>
#include <tuple>

#include "analysis/report/plan.h"
#include "analysis/report/tally.h"

namespace ptdecode::report {

/// The value of one key.
struct Cell {
  std::string name;         ///< of the thread, binary, symbol or source line; empty for code without a symbol
  u64 number = 0;           ///< an id, cpu, address or cycle count; for a symbol, its start
  u64 extent = 0;           ///< only tells apart cells that read the same
  std::string_view binary;  ///< likewise
  char level = '.';         ///< of a symbol, as in "[k]"

  bool operator==(const Cell&) const = default;
  bool operator<(const Cell& other) const {
    return std::tie(name, number, extent, binary, level) <
           std::tie(other.name, other.number, other.extent, other.binary, other.level);
  }
  u64 hash() const { return mix(mix(std::hash<std::string>()(name), number), extent); }
};

using CellId = u32;

/// A call chain with all its samples. Its frames are Symbol cells, in the order in which graphs show them.
struct Stack {
  std::vector<CellId> frames;
  Count count;
};

/// The frames of a stack from `first` on.
struct StackTail {
  u32 stack;
  u32 first;
};

struct Row {
  std::vector<CellId> cells;  ///< by key
  Count self;
  Count total;  ///< with its children, if those are counted
  std::vector<StackTail> tails;
  size_t depth = 0;  ///< of the longest tail
};

struct Table {
  std::string event;
  Count count;            ///< filtered samples too
  std::vector<Row> rows;  ///< the heaviest first
  Numbering<Cell> cells;
  std::vector<Stack> stacks;
  size_t longest_thread_name = 0;

  double percent(u64 period) const {
    return count.period != 0 ? 100.0 * static_cast<double>(period) / static_cast<double>(count.period) : 0;
  }

  /// The rows that reach --percent-limit.
  std::span<const Row> shown_rows(const Plan& plan) const;

  /// What a frame or a Symbol cell is called; an address if it has no name.
  std::string symbol_name(CellId cell) const;
};

/// Gives the name that a thread had last.
using ThreadNamer = std::function<std::string(i32 tid)>;

/// Merges one event's counts. The result, but for its CellIds, does not depend on how they were shared out.
Table make_table(const Plan& plan, std::span<const Tally* const> tallies, u32 event, const ThreadNamer& name_of);

}  // namespace ptdecode::report

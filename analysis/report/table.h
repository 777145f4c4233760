// The rows of a report, merged from what the workers counted.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>

#include "analysis/report/plan.h"
#include "analysis/report/tally.h"

namespace ptdecode::report {

/// The value of one key.
struct Cell {
  std::string name;    ///< of the thread, binary, symbol or source line; empty for code without a symbol
  u64 number = 0;      ///< an id, cpu, address or cycle count; for a symbol, its start
  u64 extent = 0;      ///< only tells apart cells that read the same
  std::string binary;  ///< likewise
  char level = '.';    ///< of a symbol, as in "[k]"

  bool operator==(const Cell&) const = default;
  bool operator<(const Cell& other) const {
    return std::tie(name, number, extent, binary, level) <
           std::tie(other.name, other.number, other.extent, other.binary, other.level);
  }
  u64 hash() const { return mix(mix(std::hash<std::string>()(name), number), extent); }
};

using CellId = u32;

/// A call chain with all its samples. Its frames are Symbol cells, in the order in which graphs show them.
struct CountedChain {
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
  size_t depth = 0;                             ///< of the longest tail
  std::shared_ptr<OperationFigures> figures{};  ///< in a table of operations
};

struct Table {
  std::string event;
  Count count;            ///< filtered samples too
  std::vector<Row> rows;  ///< the heaviest first
  Numbering<Cell> cells;
  std::vector<CountedChain> stacks;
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

/// Merges one event's counts. The result, but for its CellIds, does not depend on how they were shared out. It keeps
/// nothing of a tally or its recording.
class TableBuilder {
 public:
  struct Added {
    u64 samples = 0;
    bool shown = false;  ///< some of them are in a row
  };

  explicit TableBuilder(const Plan& plan) : plan_(plan) {}

  Added add(const Tally& tally, u32 event, const ThreadNamer& name_of);
  Table finish();

 private:
  struct RowKey {
    std::vector<CellId> cells;

    bool operator==(const RowKey&) const = default;
    u64 hash() const;
  };

  /// The tally that is being added.
  struct Source {
    const Tally* tally = nullptr;
    const ThreadNamer* name_of = nullptr;
    std::vector<CellId> who_cells;    ///< by Who and column
    std::vector<CellId> place_cells;  ///< by Place and column
    Added added;
  };

  void add_sample(u32 who, u32 self, std::span<const u32> chain, const Count& count);
  void add_operations(u32 who, std::span<const u32> places, const Count& count, const OperationFigures& figures);
  void credit(u32 index, const Count& count, bool is_self);
  u32 row_of(u32 who, std::span<const u32> places);
  CellId cell_of(size_t column, u32 who, std::span<const u32> places);
  CellId place_cell_id(u32 place, size_t column, const Key& key);
  bool precedes(const Row& a, const Row& b) const;

  const Plan& plan_;
  Table table_;
  Numbering<RowKey> row_numbers_;
  RowKey key_;
  u64 paths_ = 0;
  std::vector<u64> last_path_;  ///< by row: the latest that counted for it
  Source source_;
};

}  // namespace ptdecode::report

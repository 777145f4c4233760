// Fills a large table of integers and its index by writing their pages. Through INSERT and CREATE INDEX, SQLite alone
// takes a microsecond for each row: see docs/performance.md.
#pragma once

#include "output/sqlite/btree.h"
#include "output/sqlite/database.h"

namespace ptdecode::sqlite {

class BulkLoader {
 public:
  static constexpr size_t kMostColumns = 16;

  /// The table must be empty, and its first column its INTEGER PRIMARY KEY. `index` must be its only one, on just the
  /// column `indexed`, whose values are small and not negative. Until `finish`, others may use only temporary tables.
  BulkLoader(Database& database, const std::string& table, const std::string& index, size_t indexed);

  /// Rows whose keys do not rise are left to SQLite, so most should.
  void add(std::span<const Integer> row);
  void finish();

 private:
  /// The keys of the rows that have one value in the indexed column.
  struct KeyList {
    std::string steps;  ///< from each to the next, as varints of protocol buffers
    u64 last = 0;
  };

  void write_index();

  PageFile file_;
  TreeWriter table_;
  TreeWriter index_;
  size_t indexed_;
  StagedTable late_rows_;
  i64 last_key_ = 0;
  std::vector<KeyList> key_lists_;  ///< by that value
};

}  // namespace ptdecode::sqlite

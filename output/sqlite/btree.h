// Writes the b-trees of a SQLite file from sorted cells, as "Database File Format" in SQLite's manual lays them out.
#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode::sqlite {

/// SQLite's own kind, which is big-endian. Writes at most 9 bytes, and returns their end.
char* put_varint(char* out, u64 value);

/// A database that no transaction is using. Every function throws std::runtime_error if the file fails.
class PageFile {
 public:
  explicit PageFile(const std::string& path);

  size_t page_size() const { return page_size_; }

  /// Returns the new page's number.
  u32 append(std::string_view page);
  void replace(u32 number, std::string_view page);

  /// Must follow the last page. It also makes open connections drop what they have cached.
  void commit();

 private:
  void write(u64 offset, std::string_view bytes);
  void check() const;

  std::string path_;
  std::fstream file_;
  size_t page_size_ = 0;
  u32 pages_ = 0;
  u32 changes_ = 0;
};

/// One page of a b-tree. Cells fill it from its end, and pointers to them from its start.
class TreePage {
 public:
  enum class Type : u8 { IndexInterior = 2, TableInterior = 5, IndexLeaf = 10, TableLeaf = 13 };

  TreePage(Type type, size_t size) : type_(type), bytes_(size, '\0'), content_(size) {}

  size_t room() const { return content_ - pointer_at(cells_); }

  /// It must have room for the cell and a pointer. The result lasts as long as the cell is in the page.
  std::string_view add(std::string_view cell);
  void remove_last(size_t cell_size);

  /// `right_child` is for an interior page.
  std::string_view finish(u32 right_child = 0);

 private:
  size_t pointer_at(size_t cell) const { return (type_ >= Type::IndexLeaf ? 8 : 12) + 2 * cell; }

  Type type_;
  std::string bytes_;
  size_t content_;  ///< where the last cell starts
  size_t cells_ = 0;
};

/// Fills an empty table or index. No cell may need an overflow page.
class TreeWriter {
 public:
  enum class Kind : bool { Table, Index };

  TreeWriter(PageFile& file, Kind kind, u32 root);

  /// `key` is the part of the cell that an interior page holds: a table's rowid, or all of an index's cell.
  void add(std::string_view cell, std::string_view key);
  void finish();

 private:
  struct Child {
    u32 page;
    std::string key;  ///< no key in the page is greater
  };

  TreePage new_leaf() const;
  std::vector<Child> add_level(const std::vector<Child>& children);

  PageFile& file_;
  Kind kind_;
  u32 root_;
  TreePage leaf_ = new_leaf();
  std::string_view last_key_;  ///< in `leaf_`
  std::vector<Child> leaves_;
};

}  // namespace ptdecode::sqlite

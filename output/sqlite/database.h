// As much of SQLite as it takes to fill a new database.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode::sqlite {

/// Nothing is NULL. SQLite's integers are signed, so one of 2^63 or more is stored as its two's complement.
using Value = std::variant<std::monostate, i64, std::string>;

template <class Integer>
Value integer(Integer number) {
  return static_cast<i64>(number);
}

/// NULL unless it is `known`.
template <class Integer>
Value integer_if(bool known, Integer number) {
  return known ? integer(number) : Value();
}

/// Every function throws std::runtime_error if SQLite fails, or cannot be loaded.
class Database {
 public:
  explicit Database(const std::string& path);

  void execute(const std::string& sql);

  /// Throws unless `status` says that all went well.
  void check(int status) const;
  sqlite3* handle() const { return handle_.get(); }

 private:
  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// Inserts rows into one table, many with each statement.
class Inserter {
 public:
  Inserter(Database& database, std::string table, size_t columns);

  void add(std::initializer_list<Value> row);

  /// Must follow the last row.
  void flush();

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Statement prepare(size_t rows) const;
  void insert(sqlite3_stmt* statement);

  Database& database_;
  std::string table_;
  size_t columns_;
  Statement full_;
  std::vector<Value> values_;
};

}  // namespace ptdecode::sqlite

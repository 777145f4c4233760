// As much of SQLite as it takes to fill a new database.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode::sqlite {

/// Nothing is NULL. SQLite's integers are signed, so one of 2^63 or more is stored as its two's complement.
using Integer = std::optional<i64>;
using Value = std::variant<Integer, std::string>;

template <class Number>
Integer integer(Number number) {
  return static_cast<i64>(number);
}

/// NULL unless it is `known`.
template <class Number>
Integer integer_if(bool known, Number number) {
  return known ? integer(number) : std::nullopt;
}

inline Integer id_or_null(i32 id) { return integer_if(id >= 0, id); }

/// Every function throws std::runtime_error if SQLite fails, or cannot be loaded.
class Database {
 public:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  explicit Database(const std::string& path);

  const std::string& path() const { return path_; }
  void execute(const std::string& sql);
  Statement prepare(const std::string& sql);

  /// Runs a statement with these parameters. Returns the first value of its first row, if it gives one.
  Integer run(const Statement& statement, std::span<const Value> parameters);

  /// Of a table or an index.
  u32 root_page(const std::string& name);

 private:
  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// Adds rows to one table.
class Inserter {
 public:
  Inserter(Database& database, const std::string& table);

  void add(const std::vector<Value>& row) { database_.run(insert_, row); }

 protected:
  Database& database_;

 private:
  Database::Statement insert_;
};

/// Gathers a table's rows in a temporary one, so that the database's file is left alone meanwhile.
class StagedTable : public Inserter {
 public:
  StagedTable(Database& database, const std::string& table);

  /// Moves the rows into the table.
  void publish();

 private:
  std::string table_;
};

}  // namespace ptdecode::sqlite

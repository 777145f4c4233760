// As much of SQLite as it takes to fill a new database.
#pragma once

#include <sqlite3.h>

#include <functional>
#include <future>
#include <memory>
#include <span>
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

inline Value id_or_null(i32 id) { return integer_if(id >= 0, id); }

/// Every function throws std::runtime_error if SQLite fails, or cannot be loaded.
class Database {
 public:
  explicit Database(const std::string& path);

  void execute(const std::string& sql);

  /// Starts `work` on another thread, once the work before is done. Nothing else may use the handle until `wait`.
  void start(std::function<void()> work);

  /// Throws what the work threw.
  void wait();

  /// For destructors.
  void wait_quietly() const noexcept {
    if (work_.valid()) work_.wait();
  }

  /// Throws unless `status` says that all went well.
  void check(int status) const;
  sqlite3* handle() const { return handle_.get(); }

 private:
  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::future<void> work_;
};

/// Inserts rows into one table, many with each statement, and on another thread while the caller makes more.
class Inserter {
 public:
  Inserter(Database& database, std::string table, size_t columns);
  ~Inserter() { database_.wait_quietly(); }
  Inserter(const Inserter&) = delete;
  Inserter& operator=(const Inserter&) = delete;

  void add(std::initializer_list<Value> row);

  /// Must follow the last row.
  void flush();

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Statement prepare(size_t rows) const;
  void insert(sqlite3_stmt* statement, std::span<const Value> values, const Value* bound) const;
  void insert_whole_statements(std::span<const Value> values) const;

  Database& database_;
  std::string table_;
  size_t columns_;
  Statement full_;
  std::vector<Value> values_;
  std::vector<Value> in_work_;
};

}  // namespace ptdecode::sqlite

#include "output/sqlite/database.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

namespace ptdecode::sqlite {
namespace {

constexpr size_t kRowsPerStatement = 50;

void* load_function(const char* name) {
  static void* const library = dlopen("libsqlite3.so.0", RTLD_LAZY | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error("a database needs libsqlite3.so.0, which cannot be loaded");
  return function;
}

/// A function of SQLite, which is loaded on first use so that no other command waits for it to start.
#define LIBSQLITE(name) reinterpret_cast<decltype(&sqlite3_##name)>(load_function("sqlite3_" #name))

}  // namespace

Database::Database(const std::string& path) : path_(path), handle_(nullptr, LIBSQLITE(close_v2)) {
  sqlite3* opened = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  const int status = LIBSQLITE(open_v2)(path.c_str(), &opened, flags, nullptr);
  handle_.reset(opened);
  check(status);
}

void Database::execute(const std::string& sql) {
  check(LIBSQLITE(exec)(handle(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  throw std::runtime_error(fmt::format("cannot build the database {}: {}", path_, LIBSQLITE(errmsg)(handle())));
}

Inserter::Inserter(Database& database, std::string table, size_t columns)
    : database_(database), table_(std::move(table)), columns_(columns), full_(prepare(kRowsPerStatement)) {}

void Inserter::add(std::initializer_list<Value> row) {
  values_.insert(values_.end(), row);
  if (values_.size() == kRowsPerStatement * columns_) insert(full_.get());
}

void Inserter::flush() {
  if (!values_.empty()) insert(prepare(values_.size() / columns_).get());
}

Inserter::Statement Inserter::prepare(size_t rows) const {
  const std::string row = fmt::format("({})", fmt::join(std::string(columns_, '?'), ","));
  // OR FAIL spares SQLite the journal with which it could undo half a statement.
  const std::string sql =
      fmt::format("INSERT OR FAIL INTO {} VALUES {}", table_, fmt::join(std::vector(rows, row), ","));
  sqlite3_stmt* statement = nullptr;
  database_.check(LIBSQLITE(prepare_v2)(database_.handle(), sql.c_str(), -1, &statement, nullptr));
  return {statement, LIBSQLITE(finalize)};
}

void Inserter::insert(sqlite3_stmt* statement) {
  static const auto bind_integer = LIBSQLITE(bind_int64);
  static const auto bind_text = LIBSQLITE(bind_text64);
  static const auto bind_null = LIBSQLITE(bind_null);
  static const auto step = LIBSQLITE(step);
  static const auto reset = LIBSQLITE(reset);
  int parameter = 0;
  for (const Value& value : values_) {
    ++parameter;
    if (const auto* number = std::get_if<i64>(&value)) {
      bind_integer(statement, parameter, *number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      database_.check(bind_text(statement, parameter, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8));
    } else {
      bind_null(statement, parameter);
    }
  }
  database_.check(step(statement));
  reset(statement);
  values_.clear();
}

}  // namespace ptdecode::sqlite

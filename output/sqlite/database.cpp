#include "output/sqlite/database.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

#include "decoder/shared_library.h"

namespace ptdecode::sqlite {
namespace {

void* load_function(const char* name) {
  static void* const library = load_library("libsqlite3.so.0");
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error("a database needs libsqlite3.so.0, which cannot be loaded");
  return function;
}

/// A function of SQLite, which is loaded on first use so that no other command waits for it to start.
#define LIBSQLITE(name) reinterpret_cast<decltype(&sqlite3_##name)>(load_function("sqlite3_" #name))

Database::Statement prepare_insert(Database& database, const std::string& table) {
  const std::string parameters(LIBSQLITE(column_count)(database.prepare("SELECT * FROM " + table).get()), '?');
  return database.prepare(fmt::format("INSERT INTO {} VALUES ({})", table, fmt::join(parameters, ",")));
}

/// Returns its name.
std::string create_stage(Database& database, const std::string& table) {
  database.execute(fmt::format("CREATE TEMP TABLE staged_{0} AS SELECT * FROM {0} LIMIT 0", table));
  return "staged_" + table;
}

}  // namespace

Database::Database(const std::string& path) : path_(path), handle_(nullptr, LIBSQLITE(close_v2)) {
  sqlite3* opened = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  const int status = LIBSQLITE(open_v2)(path.c_str(), &opened, flags, nullptr);
  handle_.reset(opened);
  check(status);
}

void Database::execute(const std::string& sql) {
  check(LIBSQLITE(exec)(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Database::Statement Database::prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  check(LIBSQLITE(prepare_v2)(handle_.get(), sql.c_str(), -1, &statement, nullptr));
  return {statement, LIBSQLITE(finalize)};
}

Integer Database::run(const Statement& statement, std::span<const Value> parameters) {
  static const auto bind_integer = LIBSQLITE(bind_int64);
  static const auto bind_text = LIBSQLITE(bind_text64);
  static const auto bind_null = LIBSQLITE(bind_null);
  static const auto step = LIBSQLITE(step);
  static const auto column = LIBSQLITE(column_int64);
  static const auto reset = LIBSQLITE(reset);
  int index = 0;
  for (const Value& value : parameters) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      check(bind_text(statement.get(), ++index, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8));
    } else if (const Integer number = std::get<Integer>(value)) {
      check(bind_integer(statement.get(), ++index, *number));
    } else {
      check(bind_null(statement.get(), ++index));
    }
  }
  const Integer first = step(statement.get()) == SQLITE_ROW ? integer(column(statement.get(), 0)) : std::nullopt;
  check(reset(statement.get()));  // it repeats the error of the step
  return first;
}

u32 Database::root_page(const std::string& name) {
  const Value parameter = name;
  return run(prepare("SELECT rootpage FROM sqlite_master WHERE name = ?"), {&parameter, 1}).value();
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  throw std::runtime_error(fmt::format("cannot build the database {}: {}", path_, LIBSQLITE(errmsg)(handle_.get())));
}

Inserter::Inserter(Database& database, const std::string& table)
    : database_(database), insert_(prepare_insert(database, table)) {}

StagedTable::StagedTable(Database& database, const std::string& table)
    : Inserter(database, create_stage(database, table)), table_(table) {}

void StagedTable::publish() { database_.execute(fmt::format("INSERT INTO {0} SELECT * FROM staged_{0}", table_)); }

}  // namespace ptdecode::sqlite

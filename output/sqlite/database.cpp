#include "output/sqlite/database.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

#include "decoder/shared_library.h"

namespace ptdecode::sqlite {
namespace {

constexpr size_t kRowsPerStatement = 50;
constexpr size_t kRowsPerWork = 100 * kRowsPerStatement;

void* load_function(const char* name) {
  static void* const library = load_library("libsqlite3.so.0");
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
  wait();
  check(LIBSQLITE(exec)(handle(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::start(std::function<void()> work) {
  wait();
  work_ = std::async(std::launch::async, std::move(work));
}

void Database::wait() {
  if (work_.valid()) work_.get();
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  throw std::runtime_error(fmt::format("cannot build the database {}: {}", path_, LIBSQLITE(errmsg)(handle())));
}

Inserter::Inserter(Database& database, std::string table, size_t columns)
    : database_(database), table_(std::move(table)), columns_(columns), full_(prepare(kRowsPerStatement)) {}

void Inserter::add(std::initializer_list<Value> row) {
  values_.insert(values_.end(), row);
  if (values_.size() != kRowsPerWork * columns_) return;
  database_.wait();
  in_work_.swap(values_);
  values_.clear();
  database_.start([this] { insert_whole_statements(in_work_); });
}

void Inserter::flush() {
  database_.wait();
  const size_t rest = values_.size() / columns_ % kRowsPerStatement;
  insert_whole_statements(std::span(values_).first(values_.size() - rest * columns_));
  if (rest != 0) insert(prepare(rest).get(), std::span(values_).last(rest * columns_), nullptr);
  values_.clear();
}

void Inserter::insert_whole_statements(std::span<const Value> values) const {
  const size_t size = kRowsPerStatement * columns_;
  for (size_t at = 0; at < values.size(); at += size) {
    insert(full_.get(), values.subspan(at, size), at != 0 ? &values[at - size] : nullptr);
  }
}

Inserter::Statement Inserter::prepare(size_t rows) const {
  database_.wait();
  const std::string row = fmt::format("({})", fmt::join(std::string(columns_, '?'), ","));
  // OR FAIL spares SQLite the journal with which it could undo half a statement.
  const std::string sql =
      fmt::format("INSERT OR FAIL INTO {} VALUES {}", table_, fmt::join(std::vector(rows, row), ","));
  sqlite3_stmt* statement = nullptr;
  database_.check(LIBSQLITE(prepare_v2)(database_.handle(), sql.c_str(), -1, &statement, nullptr));
  return {statement, LIBSQLITE(finalize)};
}

/// `bound`, if not null, has the values of the statement's last use. Half of them mostly stay.
void Inserter::insert(sqlite3_stmt* statement, std::span<const Value> values, const Value* bound) const {
  static const auto bind_integer = LIBSQLITE(bind_int64);
  static const auto bind_text = LIBSQLITE(bind_text64);
  static const auto bind_null = LIBSQLITE(bind_null);
  static const auto step = LIBSQLITE(step);
  static const auto reset = LIBSQLITE(reset);
  int parameter = 0;
  for (const Value& value : values) {
    ++parameter;
    if (bound != nullptr && bound[parameter - 1] == value) continue;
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
}

}  // namespace ptdecode::sqlite

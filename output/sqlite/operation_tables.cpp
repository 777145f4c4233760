// docs/spe.md describes these tables.
#include "output/sqlite/operation_tables.h"

#include <fmt/core.h>

#include <map>

#include "analysis/common/operations.h"
#include "analysis/common/symbolizer.h"
#include "output/text/escape.h"
#include "session/session.h"

namespace ptdecode::sqlite {
namespace {

constexpr auto kOperationSchema = R"(
CREATE TABLE places(place_key INTEGER PRIMARY KEY, function TEXT, binary TEXT, link_address INTEGER, file TEXT,
  line INTEGER);
CREATE TABLE operation_rows(time INTEGER, pid INTEGER, tid INTEGER, cpu INTEGER, place_key INTEGER, pc INTEGER,
  kind TEXT, subclass INTEGER, events INTEGER, total_latency INTEGER, issue_latency INTEGER,
  translation_latency INTEGER, target INTEGER, previous_target INTEGER, data_address INTEGER, tag INTEGER,
  physical_address INTEGER, source TEXT, source_code INTEGER, exception_level INTEGER, non_secure INTEGER,
  context INTEGER, timestamp INTEGER);
)";

/// The view has a column for each event with a name.
std::string operations_view() {
  std::string columns;
  for (unsigned bit = 0; bit < 64; ++bit) {
    const std::string name = event_names(u64{1} << bit).front();
    if (!name.starts_with("bit_")) columns += fmt::format(", events >> {} & 1 AS {}", bit, name);
  }
  return "CREATE VIEW operations AS SELECT *" + columns + " FROM operation_rows JOIN places USING (place_key);";
}

Value text_if_any(std::string_view text) { return text.empty() ? Value() : Value(printable_utf8(text)); }

/// Gives each instruction a row.
class PlaceTable {
 public:
  PlaceTable(Database& database, const Timeline& timeline, bool inlines)
      : rows_(database, "places"), symbolizer_(timeline), inlines_(inlines) {}

  u32 key_of(const Task& task, u64 address) {
    const Location& location = symbolizer_.resolve(task, address);
    const Binary* const binary = location.binary();
    const auto [entry, is_new] = keys_.try_emplace({binary, binary != nullptr ? location.offset : 0}, keys_.size() + 1);
    if (is_new) add(entry->second, location);
    return entry->second;
  }

 private:
  void add(u32 key, const Location& location) {
    const Binary* const binary = location.binary();
    if (binary == nullptr) return rows_.add({integer(key), {}, {}, {}, {}, {}});
    const std::vector<SourceLine> lines = binary->lines(location.offset);
    const SourceLine line = lines.empty() ? SourceLine() : lines.front();
    const bool inlined = inlines_ && lines.size() > 1 && !line.function.empty();
    rows_.add({integer(key), text_if_any(inlined ? line.function : location.symbol.name),
               text_if_any(binary->short_name()), integer(binary->link_address(location.offset)),
               text_if_any(line.file), integer_if(!line.file.empty(), line.line)});
  }

  Inserter rows_;
  Symbolizer symbolizer_;
  bool inlines_;
  std::map<std::pair<const Binary*, u64>, u32> keys_;
};

}  // namespace

void add_operation_tables(Database& database, Session& session, const CallReaderOptions& options) {
  database.execute(kOperationSchema + operations_view());
  PlaceTable places(database, session.timeline(), options.inlines);
  Inserter rows(database, "operation_rows");
  Inserter errors(database, "errors");
  Inserter threads(database, "threads");
  const auto time_of = [](const RawSample& sample) { return integer_if(sample.time != 0, sample.time); };

  struct Life {
    Task task;
    u64 first;
    u64 last;
  };
  std::map<std::pair<i32, i32>, Life> lives;

  const auto add_row = [&](const RawSample& sample, const Operation& o) {
    Life& life = lives.try_emplace({sample.task.pid, sample.task.tid}, Life{{}, sample.time, 0}).first->second;
    life = {sample.task, life.first, sample.time};
    const auto part = [&](Operation::Part which, u64 value) { return integer_if(o.has(which), value); };
    rows.add({time_of(sample),
              id_or_null(sample.task.pid),
              id_or_null(sample.task.tid),
              id_or_null(sample.cpu),
              integer(places.key_of(sample.task, o.pc)),
              integer(o.pc),
              std::string(name_of(o.kind)),
              part(Operation::kKind, o.subclass),
              part(Operation::kEvents, o.events),
              part(Operation::kTotalLatency, o.total_latency),
              part(Operation::kIssueLatency, o.issue_latency),
              part(Operation::kTranslationLatency, o.translation_latency),
              part(Operation::kTarget, o.target),
              part(Operation::kPreviousTarget, o.previous_target),
              part(Operation::kDataAddress, o.data_address),
              part(Operation::kDataAddress, o.tag),
              part(Operation::kPhysicalAddress, o.physical_address),
              o.source != Operation::Source::Unknown ? Value(std::string(name_of(o.source))) : Value(),
              part(Operation::kSourceCode, o.source_code),
              integer(o.exception_level),
              integer(o.non_secure),
              integer_if(o.has_context(), o.context),
              part(Operation::kTimestamp, o.timestamp)});
  };
  const auto add_error = [&](const RawSample& error) {
    errors.add({time_of(error), id_or_null(error.task.pid), id_or_null(error.task.tid), id_or_null(error.cpu),
                integer(error.payload), describe(static_cast<ErrorCode>(error.payload))});
  };
  for_each_operation(session, options.decode, options.filter, true, add_row, add_error);

  for (const auto& [ids, life] : lives) {
    threads.add({id_or_null(life.task.pid), id_or_null(life.task.tid), printable_utf8(comm_of(life.task)),
                 integer_if(life.first != 0, life.first), integer_if(life.last != 0, life.last)});
  }
}

}  // namespace ptdecode::sqlite

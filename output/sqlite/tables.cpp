// The tables of `export --format sqlite`. docs/sql.md describes them.
#include <fmt/core.h>

#include <fstream>
#include <map>

#include "analysis/calls/call_recorder.h"
#include "analysis/calls/resolution.h"
#include "analysis/calls/thread_events.h"
#include "output/sqlite/bulk_loader.h"
#include "output/sqlite/operation_tables.h"
#include "output/text/escape.h"
#include "session/bundle/scratch_folder.h"

namespace ptdecode {
namespace sqlite {
namespace {

constexpr int kSchemaVersion = 1;
constexpr int kApplicationId = 0x70746463;  // "ptdc"

constexpr auto kCommonSchema = R"(
CREATE TABLE info(key TEXT PRIMARY KEY, value);
CREATE TABLE threads(pid INTEGER, tid INTEGER, name TEXT, first INTEGER, last INTEGER);
CREATE TABLE errors(time INTEGER, pid INTEGER, tid INTEGER, cpu INTEGER, code INTEGER, message TEXT);
)";

// A call is stored as numbers alone, because a C++ name can be hundreds of bytes. The view `calls` adds names and ids.
// Its DISTINCT removes nothing: it keeps SQLite from merging the view into a join by `id`, where no index could then be
// made, and the join would take quadratic time.
constexpr auto kCallSchema = R"(
CREATE TABLE functions(function_key INTEGER PRIMARY KEY, name TEXT, binary TEXT, inlined_mark TEXT);
CREATE TABLE call_rows(serial INTEGER PRIMARY KEY, parent_serial INTEGER, function_key INTEGER, number INTEGER,
  pid INTEGER, tid INTEGER, cpu INTEGER, start INTEGER, duration INTEGER, self INTEGER, off_cpu INTEGER,
  untraced INTEGER, lost INTEGER, instructions INTEGER, whole INTEGER, inlined INTEGER);
CREATE TABLE events(time INTEGER, pid INTEGER, tid INTEGER, cpu INTEGER, kind TEXT, value INTEGER);
CREATE VIEW calls AS SELECT DISTINCT
  f.name || CASE WHEN c.inlined THEN f.inlined_mark ELSE '#' END || c.number AS id,
  pf.name || CASE WHEN p.inlined THEN pf.inlined_mark ELSE '#' END || p.number AS parent,
  f.name AS function, f.binary, c.pid, c.tid, c.cpu, c.start, c.duration, c.self, c.off_cpu, c.untraced, c.lost,
  c.instructions, c.whole, c.inlined, c.serial, c.parent_serial
  FROM call_rows c JOIN functions f ON f.function_key = c.function_key
  LEFT JOIN call_rows p ON p.serial = c.parent_serial LEFT JOIN functions pf ON pf.function_key = p.function_key;
CREATE INDEX calls_by_function ON call_rows(function_key);
CREATE INDEX functions_by_name ON functions(name);
CREATE INDEX events_by_thread ON events(tid, time);
CREATE INDEX errors_by_thread ON errors(tid, time);
)";
constexpr size_t kFunctionKeyColumn = 2;

/// Fills the tables of threads, events and errors.
class ThreadTables final : public StepObserver {
 public:
  ThreadTables(Database& database, Session& session)
      : finder_(session, 0, [this](const TracedThread& thread, const ThreadEvent& event) { add_event(thread, event); }),
        events_(database, "events"),
        errors_(database, "errors"),
        threads_(database, "threads") {}

  void took(const Step& step, const Stack* stack) override {
    finder_.took(step, stack);
    if (step.kind != Step::Kind::Edges || stack == nullptr || !stack->running()) return;
    const TracedThread& thread = stack->thread();
    if (thread.index >= seen_.size()) seen_.resize(thread.index + 1);
    seen_[thread.index] = {thread.task, thread.first, thread.now};
  }

  void error(const TracedThread& thread, ErrorCode code) override {
    errors_.add({integer(thread.now), id_or_null(thread.task.pid), id_or_null(thread.task.tid), id_or_null(thread.cpu),
                 integer(code), describe(code)});
  }

  void publish() {
    for (const std::optional<Seen>& seen : seen_) {
      if (!seen) continue;
      threads_.add({id_or_null(seen->task.pid), id_or_null(seen->task.tid), printable_utf8(comm_of(seen->task)),
                    integer(seen->first), integer(seen->last)});
    }
    for (StagedTable* table : {&threads_, &events_, &errors_}) table->publish();
  }

 private:
  struct Seen {
    Task task;
    u64 first = 0;
    u64 last = 0;
  };

  void add_event(const TracedThread& thread, const ThreadEvent& event) {
    constexpr std::array kKinds{"cpu", "frequency", "ipc", "ptwrite", "tx_begin", "tx_commit", "tx_abort"};
    events_.add({integer(event.time), id_or_null(thread.task.pid), id_or_null(thread.task.tid), id_or_null(thread.cpu),
                 kKinds.at(static_cast<size_t>(event.kind)), integer(event.value)});
  }

  ThreadEventFinder finder_;
  StagedTable events_;
  StagedTable errors_;
  StagedTable threads_;
  std::vector<std::optional<Seen>> seen_;  ///< by index
};

/// Returns the key of each function that has a call. Keys count from 1, in the order of the rows.
std::map<FunctionId, u32> add_calls(BulkLoader& rows, CallRecorder& recorder) {
  std::map<FunctionId, u32> keys;
  std::vector<u32> key_of;
  for (auto batch = recorder.next_batch(); !batch.empty(); batch = recorder.next_batch()) {
    key_of.resize(recorder.names().size());
    for (const CallRecord& call : batch) {
      u32& key = key_of[call.function];
      if (key == 0) key = keys.emplace(call.function, keys.size() + 1).first->second;
      rows.add(std::array{integer(call.serial), integer_if(call.parent != 0, call.parent), integer(key),
                          integer(call.number), id_or_null(call.pid), id_or_null(call.tid), id_or_null(call.cpu),
                          integer(call.start), integer(call.duration), integer(call.self), integer(call.off_cpu),
                          integer(call.untraced), integer(call.lost), integer(call.instructions), integer(call.whole),
                          integer(call.inlined)});
    }
  }
  return keys;
}

void add_call_tables(Database& database, Session& session, const CallReaderOptions& options) {
  database.execute(fmt::format("{} COMMIT;", kCallSchema));
  ThreadTables threads(database, session);
  StagedTable functions(database, "functions");
  StagedTable info(database, "info");
  BulkLoader calls(database, "call_rows", "calls_by_function", kFunctionKeyColumn);
  CallRecorder recorder(session, options, &threads);

  database.execute("BEGIN");  // it opens the file only when a table of that is used, which is after the loader
  for (const auto& [id, key] : add_calls(calls, recorder)) {
    const FunctionInfo& function = recorder.names()[id];
    functions.add({integer(key), printable_utf8(function.name), printable_utf8(function.binary),
                   recorder.sets_inlined_apart(id) ? "#i" : "#"});
  }
  info.add({"unit", recorder.timed() ? "ns" : "instructions"});
  info.add({"resolution", integer_if(recorder.timed(), ClockResolution::measure(session, options.decode).nanoseconds)});

  calls.finish();
  for (StagedTable* table : {&functions, &info}) table->publish();
  threads.publish();
}

void build(Session& session, const CallReaderOptions& options, const std::string& path) {
  Database database(path);
  database.execute(
      fmt::format("PRAGMA page_size = 16384; PRAGMA cache_size = -4096; PRAGMA journal_mode = OFF;"
                  "PRAGMA synchronous = OFF; PRAGMA application_id = {0}; PRAGMA user_version = {1}; BEGIN; {2}"
                  "INSERT INTO info VALUES('version', {1});",
                  kApplicationId, kSchemaVersion, kCommonSchema));
  (session.traits({}).has_operations() ? add_operation_tables : add_call_tables)(database, session, options);
  database.execute("COMMIT;");
}

}  // namespace
}  // namespace sqlite

void write_sqlite(const Trace& trace, const CallReaderOptions& options, const TextSink& sink) {
  const ScratchFolder folder;
  const std::string path = folder.path() + "/calls.sqlite";
  sqlite::build(session_of(trace), options, path);
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 20, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() != 0)
    sink({piece.data(), static_cast<size_t>(file.gcount())});
  if (!file.eof()) throw std::runtime_error("cannot read back the database " + path);
}

}  // namespace ptdecode

// Every call as events, as rows of a database and beside a timeline's counters.
#include "ptdecode/call_readers.h"

#include <endian.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "output/sqlite/bulk_loader.h"
#include "output/text/json.h"
#include "ptdecode/c_api.h"
#include "ptdecode/calls.h"
#include "ptdecode/samples.h"
#include "ptdecode/stacks.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::test {
namespace {

using std::uint64_t;
using testing::ElementsAre;
using testing::HasSubstr;
using Strings = std::vector<std::string>;

TEST(CallEvents, NestAndAgreeWithTheTable) {
  for (const char* name : {"pt-stacks", "pt-stacks-overflow", "pt-multi", "etm4-stacks", "bts-thread"}) {
    const Trace trace = open_case(name);
    std::map<uint64_t, std::vector<CallEvent>> stacks;
    std::map<std::string, uint64_t> entries;
    CallEvents events(trace);
    for (const CallEvent& event : events) {
      std::vector<CallEvent>& stack = stacks[event.stack];
      if (event.kind == CallEvent::Kind::Enter) {
        stack.push_back(event);
        if ((event.flags & (CallEvent::kUnseen | CallEvent::kAbsence)) == 0) ++entries[std::string(event.function)];
        continue;
      }
      ASSERT_FALSE(stack.empty()) << name;
      ASSERT_EQ(stack.back().function, event.function) << name;
      ASSERT_EQ(stack.back().depth, event.depth) << name;
      stack.pop_back();
    }
    for (const auto& [id, stack] : stacks) EXPECT_TRUE(stack.empty()) << name;
    std::map<std::string, uint64_t> calls;
    for (const FunctionCalls& row : measure_calls(trace).functions) {
      if (row.calls != 0) calls[row.function] += row.calls;
    }
    EXPECT_EQ(entries, calls) << name;
  }
}

TEST(CallEvents, AreTheSameInC) {
  const std::string symfs = sim::symfs_path();
  const ptdecode_open_options options{.size = sizeof options, .symfs = symfs.c_str()};
  ptdecode_trace* trace = ptdecode_open(sim::perf_data_path("etm4-service").c_str(), &options, nullptr);
  ptdecode_call_events* reader = ptdecode_call_events_new(trace, 1, nullptr, nullptr);
  ptdecode_close(trace);
  CallEvents events(open_case("etm4-service"), {.inlines = true});
  auto expected = events.begin();
  size_t inlined = 0;
  const ptdecode_call_event* batch = nullptr;
  for (ptrdiff_t count = 0; (count = ptdecode_call_events_next(reader, &batch, nullptr)) > 0;) {
    for (const ptdecode_call_event& event : std::span(batch, count)) {
      ASSERT_FALSE(expected == events.end());
      ASSERT_EQ(std::tuple(event.kind, event.flags, event.depth, event.time, std::string_view(event.function)),
                std::tuple(static_cast<int>(expected->kind), expected->flags, expected->depth, expected->time,
                           expected->function));
      inlined += static_cast<size_t>((event.flags & PTDECODE_CALL_INLINED) != 0);
      ++expected;
    }
  }
  EXPECT_TRUE(expected == events.end());
  EXPECT_GT(inlined, 0);
  ptdecode_call_events_free(reader);
  EXPECT_EQ(ptdecode_call_events_new(nullptr, 0, nullptr, nullptr), nullptr);
}

/// A line for each row, as Python's own SQLite reads them.
Strings query_file(const std::string& path, const std::string& statements) {
  constexpr auto kScript = R"(import sqlite3, sys
for statement in sys.argv[2].split(";"):
    for row in sqlite3.connect(sys.argv[1]).execute(statement):
        print(*row))";
  const Outcome outcome = run({"python3", "-c", kScript, path, statements});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return split_lines(outcome.out);
}

/// Loads random rows of `wide` and, through SQLite, of its twin. Small pages make the trees three or four levels deep.
void expect_loader_equals_sqlite(const std::string& path, size_t rows, const std::function<void()>& prepare = {}) {
  sqlite::Database database(path);
  database.execute(
      "PRAGMA page_size = 512; PRAGMA synchronous = OFF; CREATE TABLE loaded(key INTEGER PRIMARY KEY, kind, value);"
      "CREATE INDEX by_kind ON loaded(kind); CREATE TABLE inserted(key INTEGER PRIMARY KEY, kind, value)");
  if (prepare) prepare();
  sqlite::StagedTable twin(database, "inserted");
  sqlite::BulkLoader loader(database, "loaded", "by_kind", 1);
  database.execute("BEGIN");
  std::mt19937_64 random(rows);
  for (size_t index = 0; index < rows; ++index) {
    const size_t key = index % 50 == 49 ? 2 * (index - 40) + 1 : 2 * index + 2;  // some come late
    const i64 value = static_cast<i64>(random()) >> random() % 64;
    const std::array row{sqlite::integer(index + 1 == rows ? key | u64{1} << 60 : key), sqlite::integer(random() % 300),
                         sqlite::integer_if(index % 7 != 0, value)};
    loader.add(row);
    twin.add({row.begin(), row.end()});
  }
  loader.finish();
  twin.publish();
  database.execute("COMMIT");
  EXPECT_THAT(query_file(path,
                         "select count(*) from loaded;"
                         "select count(*) from (select * from loaded intersect select * from inserted);"
                         "select count(*) from loaded indexed by by_kind where kind >= 0"),
              ElementsAre(std::to_string(rows), std::to_string(rows), std::to_string(rows)));
}

TEST(Sqlite, BulkLoaderWritesWhatSqliteWould) {
  for (const size_t rows : {0, 1, 45, 700, 30'000}) {
    const TempDir folder;
    expect_loader_equals_sqlite(folder / "rows.sqlite", rows);
    EXPECT_THAT(query_file(folder / "rows.sqlite", "pragma integrity_check"), ElementsAre("ok")) << rows;
  }
}

TEST(Sqlite, BulkLoaderPassesOverThePageOfLocks) {
  const TempDir folder;
  const std::string path = folder / "rows.sqlite";
  expect_loader_equals_sqlite(path, 700, [&] {
    // A hole makes the file end just before that page, at 1 GiB.
    const u32 pages = (1 << 30) / 512 - 3;
    std::string start = read_file(path);
    const u32 field = htobe32(pages);
    write_file(path, start.replace(28, sizeof field, reinterpret_cast<const char*>(&field), sizeof field));
    std::filesystem::resize_file(path, u64{pages} * 512);
  });
}

/// A case as a database.
class CallDatabase {
 public:
  explicit CallDatabase(const std::string& name, const Strings& more = {}) {
    Strings command{PTDECODE_TOOL, "export", "--format", "sqlite", "-o", folder_ / "calls.sqlite"};
    command.insert(command.end(), {"--symfs", sim::symfs_path(), sim::perf_data_path(name)});
    command.insert(command.end(), more.begin(), more.end());
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  Strings query(const std::string& statements) const { return query_file(folder_ / "calls.sqlite", statements); }

 private:
  TempDir folder_;
};

TEST(Sqlite, AgreesWithCalls) {
  const CallDatabase database("pt-service");
  const Call call = measure_calls(open_case("pt-service"), {.function = "handle_request"}).slowest.at(0);
  EXPECT_THAT(database.query("select id, tid, start, duration, self, off_cpu, untraced, instructions from calls "
                             "where function = 'kv::handle_request' order by duration desc limit 1"),
              ElementsAre(fmt::format("{} {} {} {} {} {} {} {}", call.id, call.tid, call.start, call.duration,
                                      call.self, call.unseen.off_cpu, call.unseen.untraced, call.instructions)));
  EXPECT_THAT(database.query("select p.function, count(*) from calls c join calls p on c.parent = p.id "
                             "where c.function = 'kv::handle_request' group by 1;"
                             "select count(*) - count(distinct id) from calls;"
                             "select name, count(*) from threads group by 1; pragma integrity_check"),
              ElementsAre("serve 1000", "0", "service 2", "ok"));
}

TEST(Sqlite, KeepsTheColumnsOfVersion1) {
  EXPECT_THAT(CallDatabase("pt-thread")
                  .query("pragma user_version; select value from info where key = 'unit';"
                         "select id, parent, function, binary, pid, tid, cpu, start, duration, self, off_cpu, untraced,"
                         " lost, instructions, whole, inlined, serial, parent_serial from calls limit 0;"
                         "select function_key, number from call_rows limit 0;"
                         "select function_key, name, binary from functions limit 0;"
                         "select pid, tid, name, first, last from threads limit 0;"
                         "select time, pid, tid, cpu, kind, value from events limit 0;"
                         "select time, pid, tid, cpu, code, message from errors limit 0"),
              ElementsAre("1", "instructions"));
}

TEST(Sqlite, HasEventsAndErrors) {
  const auto count = [](const char* name, const char* event) {
    return std::to_string(sim::load_truth(name).events.at(event));
  };
  EXPECT_THAT(CallDatabase("pt-tsx").query("select count(*) from events where kind = 'tx_begin';"
                                           "select count(*) from events where kind in ('tx_commit', 'tx_abort')"),
              ElementsAre(count("pt-tsx", "tx_begins"), count("pt-tsx", "tx_begins")));
  EXPECT_THAT(CallDatabase("pt-overflow").query("select count(*) from errors where message like 'Overflow%'"),
              ElementsAre(count("pt-overflow", "overflows")));
}

TEST(Sqlite, AnswersTheManualsQueries) {
  const CallDatabase database("pt-service", {"--inline"});
  const std::string manual = read_file(PTDECODE_SOURCE "/docs/sql.md");
  const std::string fence = "```sql\n";
  size_t queries = 0;
  for (size_t at = manual.find(fence); at != std::string::npos; at = manual.find(fence, at), ++queries) {
    at += fence.size();
    const std::string query = manual.substr(at, manual.find("```", at) - at);
    EXPECT_FALSE(database.query(query).empty()) << query;
  }
  EXPECT_GE(queries, 4);
}

Json timeline_events(const Trace& trace) {
  std::string text;
  write_timeline(trace, {.format = TimelineFormat::Chrome}, [&](std::string_view piece) { text += piece; });
  return Json::parse(text)["traceEvents"];
}

uint64_t nanoseconds_of(const Json& event) { return std::llround(event["ts"].get<double>() * 1000); }

TEST(Timeline, MarksPtwritesWithoutMovingSlices) {
  const Trace trace = open_case("pt-ptwrite");
  Strings expected;
  for (const Sample& sample : Samples(trace, {.itrace = "w"})) {
    expected.push_back(fmt::format("ptwrite {:#x} {}", sample.payload, sample.time));
  }
  Strings markers;
  uint64_t main_start = 0;
  for (const Json& event : timeline_events(trace)) {
    if (event["ph"] == "i")
      markers.push_back(fmt::format("{} {}", event["name"].get<std::string>(), nanoseconds_of(event)));
    if (event["ph"] == "B" && event["name"] == "main") main_start = nanoseconds_of(event);
  }
  EXPECT_FALSE(markers.empty());
  EXPECT_EQ(markers, expected);
  EXPECT_EQ(main_start, measure_calls(trace, {.function = "main"}).slowest.at(0).start);
}

std::vector<double> counter_values(const Json& events, const std::string& name) {
  std::vector<double> values;
  for (const Json& event : events) {
    if (event["ph"] == "C" && event["name"] == name) values.push_back(event["args"].front());
  }
  return values;
}

TEST(Timeline, ShowsTheCpuOfAThread) {
  const sim::Truth truth = sim::load_truth("pt-cpu");
  std::vector<double> expected;
  for (const sim::TrueBranch& branch : truth.threads.at(0).branches) {
    if (expected.empty() || expected.back() != branch.cpu) expected.push_back(branch.cpu);
  }
  EXPECT_GT(expected.size(), 1);
  EXPECT_EQ(counter_values(timeline_events(open_case("pt-cpu")), "cpu"), expected);
}

TEST(Timeline, ShowsFrequencyAndIpc) {
  const Trace trace = open_case("pt-cyc");
  double instructions = 0;
  double cycles = 0;
  bool resumed = false;  // the count of such a sample has the cycles of the kernel
  for (const Sample& sample : Samples(trace, {.itrace = "b", .ipc = true})) {
    resumed |= (sample.flags & Sample::kTraceBegin) != 0;
    if (sample.ipc_cycles == 0 || std::exchange(resumed, false)) continue;
    instructions += static_cast<double>(sample.ipc_instructions);
    cycles += static_cast<double>(sample.ipc_cycles);
  }
  const Json events = timeline_events(trace);
  std::vector<double> ipc = counter_values(events, "IPC");
  ASSERT_GT(ipc.size(), 10);
  std::ranges::sort(ipc);
  EXPECT_NEAR(ipc[ipc.size() / 2], instructions / cycles, instructions / cycles / 5);
  const auto megahertz = static_cast<int>(counter_values(events, "MHz").at(0));
  EXPECT_THAT(
      run({PTDECODE_TOOL, "script", "--itrace=p", "--symfs", sim::symfs_path(), sim::perf_data_path("pt-cyc")}).out,
      HasSubstr(fmt::format("freq: {:4} MHz", megahertz)));
}

}  // namespace
}  // namespace ptdecode::test

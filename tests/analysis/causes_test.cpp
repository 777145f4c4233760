// From a slow call to its cause: explanations, ids and spans, against the marked lines of sim/programs/service.cpp and
// the simulator's truth.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "ptdecode/call_readers.h"
#include "ptdecode/calls.h"
#include "ptdecode/errors.h"
#include "ptdecode/samples.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::test {
namespace {

using std::uint64_t;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Strings = std::vector<std::string>;

constexpr uint64_t kRequests = 500;

unsigned marked_line(const std::string& mark) {
  const Strings lines = split_lines(read_file(PTDECODE_SOURCE "/tests/sim/programs/service.cpp"));
  return 1 + (std::ranges::find_if(lines, [&](auto& line) { return line.ends_with("// " + mark); }) - lines.begin());
}

std::string marked_place(const std::string& mark) { return "service.cpp:" + std::to_string(marked_line(mark)); }

Explanation explain(const std::string& name, CallOptions options) {
  options.explain = true;
  return measure_calls(open_case(name), options).explanation.value_or(Explanation{});
}

/// The causes whose path goes through the marked line.
std::vector<Cause> causes_at(const Explanation& explanation, const std::string& mark, Cause::Kind kind) {
  std::vector<Cause> found;
  const auto is_marked = [line = marked_line(mark)](const Cause::Frame& frame) {
    return frame.file.ends_with("service.cpp") && frame.line == line;
  };
  for (const Cause& cause : explanation.causes) {
    if (cause.kind == kind && std::ranges::any_of(cause.path, is_marked)) found.push_back(cause);
  }
  return found;
}

/// The true duration of each request of the first thread, in nanoseconds.
std::vector<double> true_durations(const sim::Truth& truth) {
  const auto handler = std::ranges::find_if(
      truth.functions, [](auto& function) { return function.name.find("handle_request") != std::string::npos; });
  std::vector<double> durations;
  const sim::TrueBranch* call = nullptr;
  for (const sim::TrueBranch& branch : truth.threads.at(0).branches) {
    if (branch.kind == sim::BranchKind::Call && branch.to == handler->address) call = &branch;
    if (branch.kind == sim::BranchKind::Return && branch.from - handler->address < handler->size) {
      durations.push_back(static_cast<double>(branch.time - call->time));
    }
  }
  return durations;
}

class PlantedCauses : public testing::TestWithParam<const char*> {
 protected:
  const sim::Truth truth_ = sim::load_truth(GetParam());
  const uint64_t processes_ = truth_.threads.size();
};

TEST_P(PlantedCauses, AreEachFoundOnceWithTheirLines) {
  const Explanation found = explain(GetParam(), {.function = "handle_request", .slower_than = "p93"});
  for (const auto& [mark, calls] : std::map<std::string, uint64_t>{{"HASH", 10}, {"WALK", 5}, {"SORT", 5}}) {
    const std::vector<Cause> causes = causes_at(found, mark, Cause::Kind::Running);
    ASSERT_FALSE(causes.empty()) << mark;
    // The simulated processor stalls at random, which can make another call slow in the same place.
    EXPECT_GE(causes[0].calls, calls * processes_) << mark;
    EXPECT_LE(causes[0].calls, calls * processes_ * 3 / 2) << mark;
    for (const Cause& other : std::span(causes).subspan(1)) EXPECT_LT(other.extra, causes[0].extra / 5) << mark;
    EXPECT_EQ(causes[0].path.at(0).function, "kv::handle_request");
  }
  const Cause hash = causes_at(found, "HASH", Cause::Kind::Running).at(0);
  EXPECT_EQ(hash.path.at(1).function, "kv::Codec::legacy_hash");
  EXPECT_TRUE(hash.path.at(1).inlined);

  const std::vector<double> durations = true_durations(truth_);
  ASSERT_EQ(durations.size(), kRequests);
  std::vector<double> extras;
  for (size_t id = 17; id < kRequests; id += 50) extras.push_back(durations[id] - durations[id + 1]);
  std::ranges::sort(extras);
  const double extra = extras[extras.size() / 2];  // the mean has the interrupts too
  EXPECT_NEAR(hash.extra, extra, extra / 5);
}

TEST_P(PlantedCauses, WaitingBelongsToTheFrameThatBlocked) {
  const Explanation found = explain(GetParam(), {.function = "handle_request", .slower_than = "p93"});
  const std::vector<Cause> causes = causes_at(found, "WAIT", Cause::Kind::Blocked);
  ASSERT_EQ(causes.size(), 1);
  EXPECT_EQ(causes[0].calls, 4 * processes_);
  EXPECT_EQ(causes[0].path.back().function, "kv::wait_for_disk");
}

TEST_P(PlantedCauses, ASpanHasOnlyThoseWithinIt) {
  const CallOptions span{.from = marked_place("FROM"), .to = marked_place("TO"), .slower_than = "p97"};
  const FunctionCalls row = measure_calls(open_case(GetParam()), span).functions.at(0);
  EXPECT_EQ(row.calls, kRequests * processes_);
  EXPECT_EQ(row.whole_calls, kRequests * processes_);
  const Explanation found = explain(GetParam(), span);
  EXPECT_EQ(causes_at(found, "WALK", Cause::Kind::Running).at(0).path.back().function, "kv::walk_tree");
  EXPECT_EQ(causes_at(found, "WAIT", Cause::Kind::Blocked).size(), 1);
  EXPECT_EQ(causes_at(found, "HASH", Cause::Kind::Running).size(), 0);
}

INSTANTIATE_TEST_SUITE_P(Corpus, PlantedCauses, testing::Values("pt-service", "etm4-service"));

TEST(Explain, ChoosesCallsByDurationOrPercentile) {
  const Trace trace = open_case("pt-service");
  const std::vector<Call> slowest = measure_calls(trace, {.function = "handle_request", .top = 30}).slowest;
  ASSERT_EQ(slowest.size(), 30);
  const std::string limit = std::to_string(slowest[20].duration) + "ns";
  EXPECT_EQ(explain("pt-service", {.function = "handle_request", .slower_than = limit}).slow_calls, 20);
  EXPECT_EQ(explain("pt-service", {.function = "handle_request"}).slow_calls, 10);
  EXPECT_EQ(explain("pt-service", {.function = "handle_request", .slower_than = "1s"}).causes.size(), 0);
  for (const char* bad : {"p100", "p", "pnan", "10", "fast"}) {
    EXPECT_THROW(explain("pt-service", {.function = "handle_request", .slower_than = bad}), BadOption) << bad;
  }
}

TEST(Explain, StartsAtAnInlinedOrRecursiveFunction) {
  const Cause inlined = explain("pt-service", {.function = "Journal::append", .slower_than = "p99.5"}).causes.at(0);
  EXPECT_EQ(inlined.path.at(0).function, "kv::Journal::append");
  EXPECT_EQ(inlined.kind, Cause::Kind::Blocked);
  const std::vector<Cause> recursive = explain("pt-service", {.function = "walk_tree"}).causes;
  ASSERT_FALSE(recursive.empty());
  for (const Cause& cause : recursive) EXPECT_LE(cause.path.size(), 1);
}

TEST(Explain, AddsUpRecordingsInAnyOrder) {
  const auto causes_of = [](const std::string& first, const std::string& second) {
    const RecordingSet set{{sim::perf_data_path(first), sim::perf_data_path(second)}, {sim::symfs_path()}};
    std::string text;
    write_calls(measure_calls(set, {.function = "kv::handle_request", .explain = true, .slower_than = "p93"}),
                CallLayout{}, [&](std::string_view piece) { text += piece; });
    return text;
  };
  EXPECT_THAT(causes_of("pt-service", "etm4-service"), testing::ContainsRegex("\n +(28|29|30) [^\n]*legacy_hash"));
  EXPECT_EQ(causes_of("pt-service", "etm4-service"), causes_of("etm4-service", "pt-service"));
}

TEST(Explain, SaysWhenTraceWasLost) {
  const std::vector<Cause> causes = explain("pt-overflow", {.function = "main"}).causes;
  EXPECT_GT(std::ranges::count(causes, Cause::Kind::Lost, &Cause::kind), 0);
}

TEST(Explain, TheReadmeShowsWhatItPrints) {
  const std::string demo = PTDECODE_SOURCE "/testdata/demo/";
  const Outcome outcome = run({PTDECODE_TOOL, "calls", demo + "service.data", "--symfs", demo + "symfs", "--function",
                               "handle_request", "--explain", "--slower-than", "p95"});
  const std::string readme = read_file(PTDECODE_SOURCE "/README.md");
  const size_t start = outcome.out.find("Why ");
  const Strings lines = split_lines(outcome.out.substr(start, outcome.out.find("Look closer") - start));
  EXPECT_GE(lines.size(), 6);
  for (const std::string& line : lines) EXPECT_THAT(readme, HasSubstr(line));
}

class CallIds : public testing::TestWithParam<const char*> {};

TEST_P(CallIds, SelectExactlyTheCall) {
  const Trace trace = open_case(GetParam());
  const sim::Truth truth = sim::load_truth(GetParam());
  CallRecords reader(trace);
  std::vector<CallRecord> records;
  for (const CallRecord& record : reader) {
    if (record.whole && record.instructions != 0) records.push_back(record);
  }
  ASSERT_GT(records.size(), 100);
  for (const size_t third : {1, 2}) {
    const CallRecord& record = records[records.size() * third / 3];
    const std::string function(reader.function_name(record.function));
    const std::string id = function + "#" + std::to_string(record.number);
    const DecodeOptions decode{.call = find_call(trace, id)};
    std::vector<uint64_t> ours;
    for (const Sample& sample : Samples(trace, {.itrace = "i1i", .decode = decode})) {
      ours.push_back(sample.ip);
      EXPECT_EQ(sample.tid, record.tid);
      EXPECT_TRUE(decode.call->times.first <= sample.time && sample.time <= decode.call->times.last) << id;
    }
    std::vector<uint64_t> expected;
    const auto all = std::span(truth.thread(record.tid).instructions);
    for (const auto& each : all.subspan(decode.call->first, record.instructions)) expected.push_back(each.address);
    EXPECT_EQ(ours, expected) << id;

    const Call call = measure_calls(trace, {.decode = decode, .function = function}).slowest.at(0);
    EXPECT_EQ(call.id, id);
    EXPECT_EQ(call.start, record.start) << id;
    EXPECT_EQ(call.duration, record.duration) << id;
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, CallIds, testing::Values("pt-service", "pt-thread", "pt-cpu", "etm4-service"));

TEST(CallId, CountsByStartWhateverTheFilters) {
  const Trace trace = open_case("pt-multi");
  std::map<std::pair<std::string, uint64_t>, CallRecord> by_id;
  CallRecords all(trace);
  for (const CallRecord& record : all) by_id[{std::string(all.function_name(record.function)), record.number}] = record;
  for (const auto& [id, record] : by_id) {
    if (id.second != 1) {
      ASSERT_LE(by_id.at({id.first, id.second - 1}).start, record.start) << id.first << '#' << id.second;
    }
  }
  CallRecords some(trace, {.decode = {.cpus = {1}, .times = parse_times(trace, "10%-90%")}});
  size_t count = 0;
  for (const CallRecord& record : some) {
    ASSERT_EQ(by_id.at({std::string(some.function_name(record.function)), record.number}).start, record.start);
    ++count;
  }
  EXPECT_GT(count, 0);
  EXPECT_LT(count, by_id.size());
}

TEST(CallId, WorksInEveryCommand) {
  const Call call = measure_calls(open_case("etm4-service"), {.function = "Index::compact"}).slowest.at(0);
  ASSERT_THAT(call.id, testing::StartsWith("kv::Index::compact#"));
  const auto out = [&](Strings arguments) {
    arguments.insert(arguments.end(), {"--call", call.id.substr(call.id.find("compact"))});
    const Outcome outcome = run_on_case("etm4-service", arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };
  const Strings branches = split_lines(out({"script", "--itrace=cr", "-F", "flags,ip,sym,addr"}));
  EXPECT_THAT(branches.at(0), testing::ContainsRegex("call .*handle_request.* => .*compact"));
  EXPECT_THAT(branches.back(), testing::ContainsRegex("return .* => .*handle_request"));
  EXPECT_THAT(out({"report", "--itrace=i1i"}), HasSubstr("(approx.): " + std::to_string(call.instructions) + "\n"));
  uint64_t folded = 0;
  for (const std::string& line : split_lines(out({"export", "--format", "folded", "-o", "-"}))) {
    folded += std::stoull(line.substr(line.rfind(' ')));
  }
  EXPECT_EQ(folded, call.instructions);
  EXPECT_THAT(out({"export", "--format", "lcov", "-o", "-"}),
              HasSubstr("DA:" + std::to_string(marked_line("HASH")) + ",0"));
}

TEST(CallId, NamesInlinedCallsToo) {
  const Trace trace = open_case("etm4-service");
  const Call call = measure_calls(trace, {.function = "legacy_hash"}).slowest.at(0);
  const CallExtent extent = find_call(trace, call.id);
  EXPECT_TRUE(extent.inlined);
  EXPECT_EQ(extent.instructions, call.instructions);
  EXPECT_EQ(measure_calls(trace, {.decode = {.call = extent}, .function = "legacy_hash"}).slowest.at(0).duration,
            call.duration);
}

TEST(CallId, ABadOneIsNamed) {
  const Trace trace = open_case("etm4-service");
  for (const char* bad : {"serve", "serve#", "serve#0", "#1", "serve#1x", "serve#-1"}) {
    EXPECT_THROW(find_call(trace, bad), BadOption) << bad;
  }
  EXPECT_THAT([&] { find_call(trace, "handle_request#501"); }, ThrowsMessage<CannotAnswer>(HasSubstr("has 500")));
  EXPECT_THAT([&] { find_call(trace, "handle_reqest#1"); },
              ThrowsMessage<CannotAnswer>(HasSubstr("kv::handle_request")));
  EXPECT_THAT([&] { find_call(trace, "kv::wa*#1"); }, ThrowsMessage<CannotAnswer>(HasSubstr("names 2 functions")));
  EXPECT_THAT(run_on_case("pt-service", {"calls", "--call", "serve#1", sim::perf_data_path("pt-cyc")}).err,
              HasSubstr("one recording"));
}

TEST(Spans, EndAtFunctionsAndAddressesAlike) {
  const Trace trace = open_case("etm4-service");
  const auto row = [&](const std::string& from, const std::string& to) {
    return measure_calls(trace, {.from = from, .to = to}).functions.at(0);
  };
  const FunctionCalls period = row("handle_request", "handle_request");
  EXPECT_EQ(period.calls, kRequests);
  EXPECT_EQ(period.whole_calls, kRequests - 1);
  EXPECT_EQ(row("handle_request+0", "handle_request+0").instructions, period.instructions);

  // Most requests do not reach the end, and must not lengthen the span of the next.
  const FunctionCalls rare = row("handle_request", "wait_for_disk");
  EXPECT_EQ(rare.whole_calls, 4);
  EXPECT_LT(rare.instructions, 4 * 1000);

  const std::string entry = fmt::format("{:#x}", sim::load_truth("etm4-service").function("serve").address);
  EXPECT_EQ(row(entry, "handle_request").instructions, row("serve", "handle_request").instructions);
  EXPECT_THROW(row("service.cpp:1", "serve"), CannotAnswer);
  EXPECT_THROW(row("serve", ""), BadOption);
}

TEST(Spans, EndAtPtwriteValues) {
  const CallOptions span{.from = "ptwrite:0xfeed000000000005", .to = "ptwrite:0xfeed000000000003"};
  const Trace trace = open_case("pt-ptwrite");
  std::map<uint64_t, uint64_t> times;
  for (const Sample& sample : Samples(trace, {.itrace = "w"})) times[sample.payload] = sample.time;
  const CallProfile profile = measure_calls(trace, span);
  ASSERT_EQ(profile.slowest.size(), 1);
  EXPECT_EQ(profile.slowest[0].start, times.at(0xfeed000000000005));
  EXPECT_EQ(profile.slowest[0].duration, times.at(0xfeed000000000003) - times.at(0xfeed000000000005));
}

TEST(Clock, IsCalledTooCoarseOnlyForShortCalls) {
  EXPECT_THAT(measure_calls(open_case("pt-cpu")).clock_note, HasSubstr("intel_pt/cyc/"));
  EXPECT_THAT(run_on_case("pt-cpu", {"calls"}).out, HasSubstr("too coarse"));
  EXPECT_THAT(run_on_case("pt-cpu", {"calls", "--format", "csv"}).err, HasSubstr("too coarse"));
  EXPECT_EQ(measure_calls(open_case("pt-cpu"), {.function = "main"}).clock_note, "");
  EXPECT_EQ(measure_calls(open_case("pt-cyc")).clock_note, "");
}

TEST(CallRows, AreSortedAndCut) {
  Strings names;
  for (const auto& row : measure_calls(open_case("pt-service"), {.order = CallOrder::Max, .top = 1}).functions) {
    names.push_back(row.function);
  }
  EXPECT_THAT(names, ElementsAre("serve"));
  const Strings lines =
      split_lines(run_on_case("pt-service", {"calls", "--sort", "name", "--top", "2", "--format", "csv"}).out);
  EXPECT_THAT(lines, ElementsAre(testing::_, HasSubstr("_start"), HasSubstr("kv::Index::compact")));
  EXPECT_THAT(run_on_case("pt-service", {"calls", "--sort", "size"}).err, HasSubstr("p99"));

  const CallProfile profile = measure_calls(open_case("pt-service"));
  for (const bool colour : {false, true}) {
    write_calls(profile, {.colour = colour},
                [&](std::string_view text) { EXPECT_EQ(text.find('\033') != text.npos, colour); });
  }
}

}  // namespace
}  // namespace ptdecode::test

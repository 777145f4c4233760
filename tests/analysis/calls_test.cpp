// Stacks, calls and their exports, against the simulator's truth and in the programs that read them.
#include "ptdecode/calls.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "analysis/stacks/call_tree.h"
#include "analysis/stacks/histogram.h"
#include "ptdecode/samples.h"
#include "ptdecode/stacks.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Strings = std::vector<std::string>;
using Folded = std::map<std::string, u64>;

constexpr auto kMarkup = "</script><b>bold&amp</b>";
constexpr auto kTemplate = "Ring<unsigned long, 300>::fill";

std::string exported(const std::string& name, const std::string& format, Strings more = {}) {
  more.insert(more.begin(), {"export", "--format", format, "-o", "-"});
  const Outcome outcome = run_on_case(name, more);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

Folded folded(const std::string& name, const Strings& more = {}) {
  Folded stacks;
  for (const std::string& line : split_lines(exported(name, "folded", more))) {
    stacks[line.substr(0, line.rfind(' '))] += std::stoull(line.substr(line.rfind(' ')));
  }
  return stacks;
}

u64 sum(const Folded& stacks) {
  u64 total = 0;
  for (const auto& [stack, weight] : stacks) total += weight;
  return total;
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Whether it is the program's, and spelled alike in the truth. The C++ runtime has a mangled twin of some C functions.
bool is_plain(const sim::TrueFunction& function) {
  return function.binary.starts_with("/opt/demo/") && function.name[0] != '_' && function.name[0] != '[' &&
         function.name.find("encoded_value") == std::string::npos;
}

/// Keeps the depth of each stack, and the names that the decoder and the truth spell alike: the program's plain ones.
Folded comparable(const Folded& stacks, const sim::Truth& truth, bool keep_names = true) {
  std::map<std::string, std::string> spelling;
  for (const sim::TrueFunction& function : truth.functions) {
    const std::string name = function.name.substr(0, function.name.find(".cold"));
    if (keep_names && is_plain(function)) spelling[function.name] = spelling[name] = name;
  }
  Folded result;
  for (const auto& [stack, weight] : stacks) {
    std::string key = ";";
    for (size_t at = 0; at <= stack.size();) {
      const size_t end = std::min(stack.find(';', at), stack.size());
      const auto found = spelling.find(stack.substr(at, end - at));
      key += (found != spelling.end() ? found->second : "?") + ";";
      at = end + 1;
    }
    result[key] += weight;
  }
  return result;
}

/// The instructions whose stack is the true one, but for outer frames that the trace never shows.
u64 agreeing_instructions(const std::string& name, const sim::Truth& truth, bool keep_names = true) {
  const Folded stacks = comparable(folded(name), truth, keep_names);
  std::vector<std::pair<std::string, u64>> ours(stacks.begin(), stacks.end());
  std::ranges::sort(ours, std::greater(), [](const auto& stack) { return stack.first.size(); });
  Folded unclaimed = comparable(truth.folded(), truth, keep_names);
  u64 agreeing = 0;
  for (auto& [stack, weight] : ours) {
    for (auto& [true_stack, rest] : unclaimed) {
      const u64 shared = true_stack.ends_with(stack) ? std::min(weight, rest) : 0;
      agreeing += shared;
      weight -= shared;
      rest -= shared;
    }
  }
  return agreeing;
}

class TrueStacks : public testing::TestWithParam<const char*> {};

TEST_P(TrueStacks, EveryInstructionIsInItsStack) {
  const sim::Truth truth = sim::load_truth(GetParam());
  EXPECT_EQ(comparable(folded(GetParam()), truth), comparable(truth.folded(), truth));
}

TEST_P(TrueStacks, CallsAreCounted) {
  const sim::Truth truth = sim::load_truth(GetParam());
  std::map<std::string, std::pair<u64, u64>> ours;
  for (const FunctionCalls& row : measure_calls(open_case(GetParam())).functions) {
    ours[row.function].first += row.calls;
    ours[row.function].second += row.calls - row.tail_calls;
  }
  std::map<std::string, std::pair<u64, u64>> expected;
  for (const sim::TrueFunction& function : truth.functions) {
    if (!is_plain(function) || function.name.ends_with(".cold") || function.name == "signal_handler") continue;
    expected[function.name].first += function.entries;
    expected[function.name].second += function.calls;
  }
  ASSERT_FALSE(expected.empty());
  for (const auto& [name, counts] : expected) EXPECT_EQ(ours[name], counts) << name;
}

INSTANTIATE_TEST_SUITE_P(Corpus, TrueStacks,
                         testing::Values("pt-stacks-tail", "pt-stacks-plt", "pt-stacks-exceptions", "pt-stacks-longjmp",
                                         "pt-stacks-signals", "pt-stacks-coroutines", "pt-stacks-migrate", "pt-multi",
                                         "pt-thread", "pt-cyc", "pt-i386", "pt-tsx", "etm4-raytrace", "etm4-cpu",
                                         "etm4-a32"));

TEST(Stacks, AreMostlyRightWhereTheTraceLacksSomething) {
  // BTS does not show what runs between a signal and the next branch. On Arm one coroutine is briefly taken for
  // another.
  const std::map<std::string, double> least_shares{{"bts-stacks", 0.9998},
                                                   {"etm4-stacks", 0.9999},
                                                   {"pt-stacks-overflow", 0.97},
                                                   {"pt-stacks-midway", 1},
                                                   {"pt-kernel", 0.99}};
  for (const auto& [name, share] : least_shares) {
    const sim::Truth truth = sim::load_truth(name);
    EXPECT_GE(agreeing_instructions(name, truth), share * truth.instructions) << name;
    if (!name.starts_with("bts")) {
      EXPECT_EQ(sum(folded(name)), truth.instructions) << name;
    }
  }
}

TEST(Stacks, CallersTurnUpAfterAStartInMidStack) {
  EXPECT_THAT(folded("pt-stacks-midway"), testing::Contains(testing::Key(HasSubstr("main;run;work;qsort_r"))));
  for (const auto& [stack, weight] : folded("pt-stacks-midway")) {
    EXPECT_TRUE(stack.find("qsort_r") == std::string::npos || stack.find("main;run;work;") != std::string::npos)
        << stack;
  }
}

TEST(Stacks, StrippedCodeIsSplitIntoFunctions) {
  const sim::Truth truth = sim::load_truth("pt-stacks-stripped");
  EXPECT_GE(agreeing_instructions("pt-stacks-stripped", truth, false), 0.99 * truth.instructions);
  const std::vector<FunctionCalls> rows = measure_calls(open_case("pt-stacks-stripped")).functions;
  EXPECT_GT(std::ranges::count_if(rows, [](auto& row) { return row.function.starts_with("stripped+0x"); }), 30);
}

TEST(Stacks, FiltersDivideTheInstructions) {
  const sim::Truth truth = sim::load_truth("pt-multi");
  const sim::TrueThread& thread = truth.threads.back();
  EXPECT_EQ(sum(folded("pt-multi", {"--tid", std::to_string(thread.tid)})), thread.instructions.size());
  EXPECT_EQ(sum(folded("pt-multi", {"--symbols", "trace_ray"})), truth.function("trace_ray").instructions);
  EXPECT_EQ(sum(folded("pt-multi", {"--cpu", "0,1"})) + sum(folded("pt-multi", {"--cpu", "2,3"})), truth.instructions);
  const u64 early = sum(folded("pt-multi", {"--time", "50%/1"}));
  EXPECT_GT(early, 0);
  EXPECT_LT(early, truth.instructions);
}

TEST(Stacks, TimeAddsUp) {
  const CallProfile profile = measure_calls(open_case("pt-stacks-migrate"));
  EXPECT_GT(profile.unseen.off_cpu, 0);
  const u64 total = sum(folded("pt-stacks-migrate", {"--weight", "time"}));
  EXPECT_EQ(total, profile.duration + profile.unseen.untraced + profile.unseen.off_cpu);
  const std::vector<sim::TrueBranch> branches = sim::load_truth("pt-stacks-migrate").threads[0].branches;
  EXPECT_NEAR(total, branches.back().time - branches.front().time, total / 100.0);
}

TEST(Stacks, DoNotDependOnJobs) {
  for (const char* format : {"folded", "pprof", "html", "perfetto", "chrome"}) {
    EXPECT_TRUE(exported("pt-multi", format, {"--jobs", "1"}) == exported("pt-multi", format, {"--jobs", "3"}));
  }
}

TEST(Calls, AccountForEveryCallInTheTrace) {
  constexpr u16 kIntoKernel = Sample::kSyscallRet | Sample::kAsync | Sample::kInterrupt;
  u64 local_calls = 0;
  for (const char* name : {"pt-multi", "pt-thread", "pt-i386", "etm4-cpu"}) {
    const Trace trace = open_case(name);
    u64 in_trace = 0;
    for (const Sample& sample : Samples(trace, {.itrace = "c"})) {
      in_trace += static_cast<u64>((sample.flags & (Sample::kCall | kIntoKernel)) == Sample::kCall);
    }
    u64 counted = 0;
    for (const FunctionCalls& row : measure_calls(trace).functions) {
      if (row.function != "signal_handler") counted += row.calls - row.tail_calls + row.local_calls;
      local_calls += row.local_calls;
    }
    EXPECT_EQ(counted, in_trace) << name;
  }
  EXPECT_GT(local_calls, 0);
}

TEST(Calls, ExplainTheSlowCall) {
  const CallProfile profile = measure_calls(open_case("pt-stacks-slow"), {.function = "handle_request"});
  ASSERT_EQ(profile.functions.size(), 1);
  EXPECT_EQ(profile.functions[0].whole_calls, 50);
  const Call& slowest = profile.slowest.at(0);
  EXPECT_EQ(slowest.duration, profile.functions[0].max);
  EXPECT_EQ(slowest.callees.at(0).function, "rebuild_cache");
  EXPECT_EQ(profile.typical.value_or(Call{}).callees.at(0).function, "spin");
  u64 parts = slowest.self + slowest.unseen.untraced + slowest.unseen.off_cpu + slowest.unseen.lost;
  for (const Call::Callee& callee : slowest.callees) parts += callee.duration;
  EXPECT_EQ(parts, slowest.duration);

  const auto print = [](const char* format) {
    return run_on_case("pt-stacks-slow", {"calls", "--function", "handle_request", "--explain", "--format", format})
        .out;
  };
  EXPECT_THAT(print("text"), HasSubstr("rebuild_cache"));
  EXPECT_THAT(print("csv"), HasSubstr("\nrebuild_cache,1,"));
  EXPECT_THAT(print("json"), HasSubstr(R"({"function":"handle_request","binary":"stacks","calls":50,)"));
}

TEST(Calls, BadRequestsAreNamed) {
  EXPECT_THAT(run_on_case("pt-stacks-slow", {"calls", "--function", "request"}).err, HasSubstr("handle_request"));
  EXPECT_THAT(run_on_case("pt-stacks-slow", {"calls", "--explain"}).err, HasSubstr("--function"));
  EXPECT_THAT(run_on_case("pt-stacks-slow", {"export", "--min-duration", "3"}).err, HasSubstr("no duration"));
}

TEST(Histogram, QuantilesAreCloseAndExtremesExact) {
  Histogram low;
  Histogram high;
  for (u64 value = 1; value <= 100'000; ++value) (value <= 30'000 ? low : high).add(value);
  high.merge(low);
  EXPECT_EQ(high.count(), 100'000);
  EXPECT_EQ(high.max(), 100'000);
  EXPECT_NEAR(high.quantile(50), 50'000, 50'000 / 64.0);
  EXPECT_NEAR(high.quantile(99), 99'000, 99'000 / 64.0);
}

TEST(CallTree, AFullTreeChargesTheLongestKnownPrefix) {
  CallTree deep;
  CallTree::NodeId node = deep.root();
  for (FunctionId function = 1; function <= 10; ++function) deep[node = deep.child(node, function)].self = {1, 2};
  CallTree small;
  EXPECT_FALSE(small.merge(deep, small.root(), small.size() + 2));
  const CallTree::NodeId first = small.find(small.root(), 1);
  EXPECT_EQ(small[first].self.instructions, 1);
  EXPECT_EQ(small[small.find(first, 2)].self.time, 18);
}

/// The fields with this number.
Strings messages(const std::string& bytes, int number) {
  Strings found;
  for (protozero::pbf_reader reader(bytes); reader.next(number);) found.push_back(reader.get_bytes());
  return found;
}

TEST(Formats, TimelinesHaveASliceForEachCall) {
  const std::string json = exported("pt-stacks-slow", "chrome");
  EXPECT_EQ(occurrences(json, R"("name":"handle_request")"), 50);
  EXPECT_EQ(occurrences(json, R"("ph":"B")"), occurrences(json, R"("ph":"E")"));
  size_t events = 0;
  for (const std::string& packet : messages(exported("pt-stacks-slow", "perfetto"), 1)) {
    events += messages(packet, 11).size();
  }
  EXPECT_EQ(events, 2 * occurrences(json, R"("ph":"B")") + occurrences(json, R"("ph":"C")"));
  EXPECT_THAT(json, HasSubstr("[off cpu]"));
  EXPECT_EQ(occurrences(exported("pt-overflow", "chrome"), "Overflow"),
            sim::load_truth("pt-overflow").events.at("overflows"));
  EXPECT_THAT(exported("pt-overflow", "chrome"), HasSubstr("[lost trace]"));
}

TEST(Formats, PprofHoldsEveryInstruction) {
  const TempDir folder;
  write_file(folder / "p.gz", exported("pt-multi", "pprof"));
  u64 total = 0;
  for (const std::string& sample : messages(run({"gzip", "-dc", folder / "p.gz"}).out, 2)) {
    for (protozero::pbf_reader reader(sample); reader.next(2);) total += reader.get_packed_uint64().front();
  }
  EXPECT_EQ(total, sim::load_truth("pt-multi").instructions);
}

TEST(Formats, ThePageKeepsNamesOutOfItsMarkup) {
  const std::string page = exported("pt-stacks-names", "html");
  EXPECT_THAT(page, HasSubstr("bold"));
  EXPECT_THAT(page, Not(HasSubstr(kMarkup)));
  EXPECT_THAT(page, HasSubstr("\"frames\":[0,-1," + std::to_string(sim::load_truth("pt-stacks-names").instructions)));
}

/// Where tests/install-consumers puts it.
std::string consumer(const std::string& name) {
  const auto variable = [](const char* key, const std::string& otherwise) {
    const char* value = std::getenv(key);
    return value != nullptr && *value != '\0' ? value : otherwise;
  };
  const std::string cache = variable("XDG_CACHE_HOME", variable("HOME", "") + "/.cache");
  return variable("PTDECODE_CONSUMERS", cache + "/ptdecode/consumers") + "/" + name;
}

bool on_path(const std::string& program) { return run({"sh", "-c", "command -v " + program}).status == 0; }

TEST(Consumers, PerfettoReadsBothTimelines) {
  if (!std::filesystem::exists(consumer("perfetto")) || !on_path("node")) {
    GTEST_SKIP() << "needs node, and Perfetto from tests/install-consumers, which needs micromamba";
  }
  const auto query = [](const std::string& file, const std::string& sql) {
    const std::string script = PTDECODE_SOURCE "/tests/analysis/trace_processor.js";
    return split_lines(run({"node", script, consumer("perfetto"), file, sql}).out);
  };
  const Call slowest = measure_calls(open_case("pt-stacks-slow"), {.function = "handle_request"}).slowest.at(0);
  for (const char* format : {"perfetto", "chrome"}) {
    const TempDir folder;
    write_file(folder / "all", exported("pt-stacks-slow", format));
    EXPECT_THAT(
        query(folder / "all",
              "select printf('%d %d %d %s', count(*), max(s.dur), s.ts, p.name) from slice s join slice p on "
              "p.id = s.parent_id where s.name = 'handle_request' union all "
              "select name from stats where value > 0 and severity != 'info'"),
        ElementsAre("50 " + std::to_string(slowest.duration) + " " + std::to_string(slowest.start) + " run_slow_call"))
        << format;

    EXPECT_THAT(query(folder / "all",
                      "select printf('%d', count(*) > 0) from counter c join counter_track t on t.id = c.track_id "
                      "where t.name like 'MHz%' and c.value > 100"),
                ElementsAre("1"))
        << format;

    const std::string least = std::to_string(slowest.duration / 2) + "ns";
    EXPECT_EQ(occurrences(exported("pt-stacks-slow", "chrome", {"--min-duration", least}), "handle_request"), 1);
    run_on_case("pt-stacks-slow", {"export", "--format", format, "--split", "100", "-o", folder / "part.trace"});
    EXPECT_THAT(query(folder / "part.1.trace", "select printf('%d %d', count(*) >= 100, min(dur) >= 0) from slice"),
                ElementsAre("1 1"));
  }
}

TEST(Consumers, PprofReadsTheProfile) {
  if (!on_path("go")) GTEST_SKIP() << "needs Go, for its pprof";
  const TempDir folder;
  write_file(folder / "p.gz", exported("pt-stacks-names", "pprof"));
  const std::string top = run({"go", "tool", "pprof", "-top", "-nodefraction=0", folder / "p.gz"}).out;
  const sim::Truth truth = sim::load_truth("pt-stacks-names");
  EXPECT_THAT(top, HasSubstr("of " + std::to_string(truth.instructions) + " total"));
  EXPECT_THAT(top,
              testing::ContainsRegex(" " + std::to_string(truth.function("spin").instructions) + " [^\n]* spin\n"));
  EXPECT_THAT(top, HasSubstr(kTemplate));
}

}  // namespace
}  // namespace ptdecode::test

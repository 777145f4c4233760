// What the page is made of: it stays within its bounds, and what it keeps is exact.
#include "analysis/survey/survey.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "ptdecode/errors.h"
#include "tests/support/samples.h"
#include "tests/support/traced_program.h"

namespace ptdecode::test {
namespace {

using Path = std::vector<FunctionId>;
using Sums = std::map<Path, u64>;

constexpr FunctionId kFunctions = 12;

/// Own instructions by stack, with recursion and some that are rare.
Sums random_stacks(unsigned seed) {
  std::mt19937 random(seed);
  Sums stacks;
  for (int count = 0; count < 300; ++count) {
    Path stack(1 + random() % 6);
    for (FunctionId& function : stack) function = random() % 20 != 0 ? random() % 3 : random() % kFunctions;
    stacks[stack] += 1 + random() % 1000;
  }
  return stacks;
}

FlameGraph<Cost> graph_of(const Sums& stacks) {
  CallTree tree;
  for (const auto& [stack, instructions] : stacks) {
    CallTree::NodeId node = tree.root();
    for (const FunctionId function : stack) node = tree.child(node, function);
    tree[node].self += {instructions, 2 * instructions};
  }
  return top_down(tree);
}

/// Each box has the sum of the stacks that begin with its path, and what is left out makes up the rest.
void expect_exact(const FlameGraph<Cost>& graph, const Sums& stacks) {
  Sums totals;
  for (const auto& [stack, instructions] : stacks) {
    for (Path prefix = stack;; prefix.pop_back()) {
      totals[prefix] += instructions;
      if (prefix.empty()) break;
    }
  }
  Sums selves;
  Path path;
  for (const auto& [depth, function, total] : graph.boxes) {
    if (depth != 0) {
      path.resize(depth - 1);
      selves[path] -= total.instructions;
      if (function == kLeftOutFrame) continue;
      path.push_back(function);
    }
    EXPECT_EQ(total.instructions, totals[path]);
    EXPECT_EQ(total.time, 2 * totals[path]);
    selves[path] += total.instructions;
  }
  for (const auto& [stack, self] : selves) EXPECT_EQ(self, stacks.contains(stack) ? stacks.at(stack) : 0);
}

size_t boxes_of(const FlameGraph<Cost>& graph, FunctionId function) {
  return std::ranges::count(graph.boxes, function, &FlameGraph<Cost>::Box::function);
}

size_t real_boxes(const FlameGraph<Cost>& graph) { return graph.boxes.size() - 1 - boxes_of(graph, kLeftOutFrame); }

TEST(FlameGraphs, KeepTheWidestAndEachFunction) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Sums stacks = random_stacks(seed);
    const FlameGraph<Cost> whole = graph_of(stacks);
    FlameGraph<Cost> graph = whole;
    graph.keep_widest(80, [](FunctionId) { return true; });
    expect_exact(graph, stacks);
    EXPECT_THAT(real_boxes(graph), testing::AllOf(testing::Ge(80), testing::Le(120)));
    EXPECT_EQ(real_boxes(graph) + graph.left_out, real_boxes(whole));
    for (FunctionId id = 0; id < kFunctions; ++id) EXPECT_EQ(boxes_of(graph, id) != 0, boxes_of(whole, id) != 0);
  }
}

TEST(FlameGraphs, TurnBottomUp) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Sums stacks = random_stacks(seed);
    Sums reversed;
    for (const auto& [stack, instructions] : stacks) reversed[{stack.rbegin(), stack.rend()}] = instructions;
    const FlameGraph<Cost> narrow = bottom_up(graph_of(stacks), 40, {});
    expect_exact(narrow, reversed);
    EXPECT_EQ(real_boxes(narrow), 40);
    const FlameGraph<Cost> whole = bottom_up(graph_of(stacks), kNever, {});
    expect_exact(whole, reversed);
    EXPECT_EQ(whole.left_out, 0);
  }
}

TEST(FlameGraphs, CountARecursiveCallOnce) {
  const Sums stacks = random_stacks(1);
  Sums expected;
  for (const auto& [stack, instructions] : stacks) {
    std::set<Path> pairs;
    for (size_t depth = 1; depth < stack.size(); ++depth) pairs.insert({stack[depth - 1], stack[depth]});
    for (const Path& pair : pairs) expected[pair] += instructions;
  }
  Sums edges;
  for (const CallEdge& edge : call_edges(graph_of(stacks))) edges[{edge.caller, edge.callee}] = edge.total.instructions;
  EXPECT_EQ(edges, expected);
}

std::string row_text(const FunctionCalls& row) {
  return fmt::format("{} {} {} {} {} {} {} {}", row.function, row.binary, row.calls, row.instructions,
                     row.total_instructions, row.total, row.median, row.max);
}

TEST(Survey, GivesEachThreadWhatAFilterDoes) {
  for (const char* name : {"pt-multi", "pt-kernel"}) {
    const Trace trace = open_case(name);
    const Survey survey(trace, {});
    ASSERT_GT(survey.threads.size(), 2) << name;
    for (const SurveyedThreads& threads : survey.threads) {
      CallOptions options;
      if (threads.choice.kind == ThreadChoice::Kind::Thread) options.filter.tids = {threads.choice.tid};
      if (threads.choice.kind == ThreadChoice::Kind::Process) options.filter.pids = {threads.choice.pid};
      const CallProfile profile = measure_calls(trace, options);
      std::set<std::string> expected;
      for (const FunctionCalls& row : profile.functions) expected.insert(row_text(row));
      for (const auto& [id, row] : threads.real.functions)
        EXPECT_TRUE(expected.contains(row_text(row))) << row.function;
      EXPECT_EQ(threads.real.function_count, profile.functions.size()) << name;
      EXPECT_EQ(threads.choice.instructions, profile.instructions) << name;
      EXPECT_EQ(threads.real.top_down.boxes[0].total.instructions, profile.instructions) << name;
    }
  }
}

TEST(Survey, OffersOnlyTheBusiestOfManyThreads) {
  const Trace trace = open_case("pt-256cpu");
  FunctionNames names({});
  const ThreadGroups groups(session_of(trace), names, {}, {});
  const auto offered = std::ranges::count(groups.choices(), ThreadChoice::Kind::Thread, &ThreadChoice::kind);
  EXPECT_EQ(offered, ThreadGroups::kMostChoices);
  EXPECT_GE(groups.choices().front().threads, 300);
  EXPECT_EQ(groups.threads_left_out(), groups.choices().front().threads - offered);
}

TEST(Survey, OffersNoThreadsIfAGoroutineMoves) {
  const TracedProgram program("goroutines.c");
  const Trace trace = program.open();
  const Survey survey(trace, {});
  EXPECT_TRUE(survey.groups.stacks_move());
  ASSERT_EQ(survey.threads.size(), 1);
  EXPECT_GT(survey.groups.threads_left_out(), 1);
  EXPECT_EQ(survey.threads[0].real.top_down.boxes[0].total.instructions, measure_calls(trace).instructions);
}

TEST(Survey, HasTheTimelineOfEachListedCall) {
  for (const char* name : {"etm4-service", "pt-thread"}) {
    const Trace trace = open_case(name);
    const Survey survey(trace, {});
    ASSERT_FALSE(survey.slow_calls.empty());
    for (const SlowCalls& slow : survey.slow_calls) {
      for (const ListedCall& listed : slow.calls) {
        ASSERT_FALSE(listed.timeline.empty()) << listed.call.id;
        EXPECT_EQ(listed.timeline.front().duration, listed.call.duration);
        for (const TimelineSlice& slice : listed.timeline)
          EXPECT_LE(slice.start + slice.duration, listed.call.duration);
      }
    }
  }
}

TEST(Survey, ExplainsTheFunctionsThatAreAskedFor) {
  const Trace trace = open_case("pt-service");
  const Survey survey(trace, {.functions = {"legacy_hash"}});
  EXPECT_EQ(survey.slow_calls.at(0).function, "kv::Codec::legacy_hash");
  EXPECT_FALSE(survey.slow_calls[0].calls.at(0).timeline.empty());
  EXPECT_THROW(Survey(trace, {.functions = {"legacy_hush"}}), CannotAnswer);
}

}  // namespace
}  // namespace ptdecode::test

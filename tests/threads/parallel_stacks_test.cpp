// What the workers sum up and the merge stitches must be what one thread finds step by step.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "analysis/stacks/call_table.h"
#include "output/viewers/writers.h"
#include "tests/support/corpus.h"

namespace ptdecode {
namespace {

struct Setting {
  DecodeOptions decode{};
  Filter filter{};
  StackDetail detail{};
};

/// All that the table and the tree hold, in a form that does not depend on ids.
std::vector<std::string> follow(const Trace& trace, const Setting& run, bool step_by_step) {
  FunctionNames names(run.filter);
  StackTracker tracker(session_of(trace), names, run.decode, run.filter, run.detail);
  CallTable table;
  TreeBuilder builder(names, run.detail.lines);
  StackObserver needs_order;
  std::vector<StackObserver*> observers{&table, &builder};
  if (step_by_step) observers.push_back(&needs_order);
  tracker.run(observers);

  std::vector<std::string> lines;
  const CallProfile profile = table.profile(names, tracker.timed());
  lines.push_back(fmt::format("{} {} {}", profile.unseen.untraced, profile.unseen.off_cpu, profile.unseen.lost));
  for (const FunctionCalls& row : profile.functions) {
    const std::array numbers{row.calls, row.tail_calls, row.local_calls, row.instructions, row.total_instructions,
                             row.self,  row.total,      row.whole_calls, row.median,       row.p99,
                             row.max};
    lines.push_back(fmt::format("{} {}", row.function, fmt::join(numbers, " ")));
  }
  CallTree& tree = builder.tree();
  tree.sort(names);
  size_t depth = 0;
  const auto enter = [&](CallTree::NodeId id) {
    const CallTree::Node& node = tree[id];
    lines.push_back(fmt::format("{} {}:{} {} {}", ++depth, names[node.function].name, names.line(node.line).number,
                                node.self.instructions, node.self.time));
    return true;
  };
  tree.walk(enter, [&](CallTree::NodeId) { --depth; });
  return lines;
}

void expect_the_same(const std::string& name, Setting run) {
  const Trace trace = test::open_case(name);
  if (!run.decode.times.empty()) run.decode.times = parse_times(trace, "20%-40%,60%-70%");
  run.detail.chunk_bytes = 4096;
  const std::vector<std::string> expected = follow(trace, run, true);
  ASSERT_GT(expected.size(), 2) << name;
  run.decode.jobs = 3;
  const std::vector<std::string> stitched = follow(trace, run, false);
  const auto [ours, theirs] = std::ranges::mismatch(stitched, expected);
  EXPECT_EQ(ours != stitched.end() ? *ours : "", theirs != expected.end() ? *theirs : "") << name;
}

TEST(Stitching, GivesWhatOneThreadFinds) {
  for (const char* name : {"pt-stacks", "pt-stacks-migrate", "pt-stacks-overflow", "pt-stacks-midway", "pt-multi",
                           "pt-thread", "pt-thread-tsc", "pt-cyc", "pt-kernel", "pt-filter", "pt-snapshot", "pt-i386",
                           "pt-tsx", "bts-stacks", "etm4-stacks", "etm4-a32"}) {
    expect_the_same(name, {});
  }
}

TEST(Stitching, WithInlinedFunctionsAndLines) {
  for (const char* name : {"pt-stacks", "etm4-raytrace"}) {
    expect_the_same(name, {.detail = {.inlines = true}});
    expect_the_same(name, {.detail = {.lines = true}});
    expect_the_same(name, {.detail = {.inlines = true, .lines = true}});
  }
}

TEST(Stitching, WithFilters) {
  expect_the_same("pt-stacks-migrate", {.decode = {.cpus = {1, 2}}});
  expect_the_same("pt-stacks-migrate", {.decode = {.times = {TimeRange{}}}});
  expect_the_same("pt-stacks", {.filter = {.symbols = {"spin"}}});
}

}  // namespace
}  // namespace ptdecode

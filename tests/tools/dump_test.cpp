#include <gtest/gtest.h>

#include <algorithm>

#include "tests/sim/truth_reader.h"
#include "tests/support/process.h"

namespace ptdecode::test {
namespace {

size_t lines_with(const char* name, const char* part, std::string_view text) {
  const Outcome dump = run({PTDECODE_TOOL, "dump", part, sim::perf_data_path(name), "--symfs", sim::symfs_path()});
  EXPECT_EQ(dump.status, 0) << dump.err;
  return std::ranges::count_if(split_lines(dump.out),
                               [&](const std::string& line) { return line.find(text) != line.npos; });
}

size_t true_branches(const char* name, sim::BranchKind kind) {
  return std::ranges::count(sim::load_truth(name).threads.front().branches, kind, &sim::TrueBranch::kind);
}

TEST(Dump, ListsThePacketsOfEveryFormat) {
  using enum sim::BranchKind;
  EXPECT_EQ(lines_with("pt-thread", "--packets", "TIP.PGE"), true_branches("pt-thread", Begin));
  const size_t padding = lines_with("bts-thread", "--packets", " 0 -> 0");
  EXPECT_EQ(lines_with("bts-thread", "--packets", " -> ") - padding, sim::load_truth("bts-thread").branches);
  for (const char* name : {"etm4-thread", "ete-thread"}) {
    const size_t exceptions = true_branches(name, Syscall) + true_branches(name, Interrupt);
    EXPECT_GT(exceptions, 10);
    EXPECT_EQ(lines_with(name, "--packets", "I_EXCEPT "), exceptions) << name;
  }
}

TEST(Dump, ListsBuffersAndTheFlow) {
  EXPECT_EQ(lines_with("pt-thread", "--queues", "ring offset"),
            sim::load_truth("pt-thread").events.at("auxtrace_records"));
  EXPECT_EQ(lines_with("pt-thread", "--flow", " jcc taken"), true_branches("pt-thread", sim::BranchKind::Conditional));
}

}  // namespace
}  // namespace ptdecode::test

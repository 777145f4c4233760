// Holds the simulator's truth to what the sample programs' sources say must happen.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::sim {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::IsSupersetOf;

// The stacks in which a function ran. The C library's frames above main() are left out.
std::set<std::string> stacks_of(const Truth& truth, const std::string& function) {
  std::set<std::string> stacks;
  for (const auto& [stack, count] : truth.folded()) {
    const size_t main = stack.find(";main;");
    if (stack.ends_with(";" + function)) stacks.insert(main == std::string::npos ? stack : stack.substr(main + 1));
  }
  return stacks;
}

class StacksProgram : public testing::TestWithParam<const char*> {
 protected:
  const Truth truth_ = load_truth(GetParam());
};

TEST_P(StacksProgram, HasTheStacksOfItsSource) {
  EXPECT_THAT(stacks_of(truth_, "tail_odd"), ElementsAre("main;run_tail_calls;tail_odd"));
  EXPECT_THAT(stacks_of(truth_, "after_catch"),
              ElementsAre(testing::MatchesRegex("main;run_exceptions(.cold)?;after_catch")));
  EXPECT_THAT(stacks_of(truth_, "after_longjmp"), ElementsAre("main;run_longjmp;try_jumper;after_longjmp"));
  EXPECT_THAT(stacks_of(truth_, "after_signal"), ElementsAre("main;run_signals;try_signal;after_signal"));
  EXPECT_THAT(stacks_of(truth_, "in_handler"),
              ElementsAre("main;run_signals;try_signal;send_signal;kill;signal_handler;in_handler"));
  EXPECT_THAT(stacks_of(truth_, "produce"), ElementsAre(EndsWith("producer;produce")));
  EXPECT_THAT(stacks_of(truth_, "resume"), ElementsAre("main;run_coroutines;resume"));
  EXPECT_THAT(stacks_of(truth_, "spin"),
              IsSupersetOf({"main;run_tail_calls;spin", "main;run_names;</script><b>bold&amp</b>;spin"}));
}

TEST_P(StacksProgram, HasTheCallsOfItsSource) {
  EXPECT_EQ(truth_.function("tail_even").calls, 1);
  EXPECT_EQ(truth_.function("tail_even").entries, 5000);
  EXPECT_EQ(truth_.function("thrower").calls, 6);
  EXPECT_EQ(truth_.function("signal_handler").calls, 0);
  EXPECT_EQ(truth_.function("signal_handler").entries, 4);
  EXPECT_EQ(truth_.function("handle_request").calls, 50);
  EXPECT_EQ(truth_.function("rebuild_cache").calls, 1);
}

INSTANTIATE_TEST_SUITE_P(EachFormat, StacksProgram, testing::Values("pt-stacks", "bts-stacks", "etm4-stacks"));

TEST(Truth, FollowsTheStackThroughA32AndT32) {
  const std::set<std::string> stacks = stacks_of(load_truth("etm4-a32"), "interpret");
  EXPECT_THAT(stacks, ElementsAre("main;run;work;interpret"));
}

TEST(Truth, KnowsTheFramesFromBeforeTheTraceStarts) {
  const Truth truth = load_truth("pt-stacks-midway");
  const TrueInstruction& first = truth.threads.at(0).instructions.at(0);
  EXPECT_TRUE(first.after_gap);
  EXPECT_THAT(truth.folded_stack(first), testing::HasSubstr(";main;run"));
}

TEST(Truth, ExecEmptiesTheStack) {
  EXPECT_EQ(load_truth("pt-multi").folded().count("_start;main;save_picture;crc32"), 1);
}

TEST(Truth, PutsKernelFramesOnTopOfTheInterruptedOnes) {
  EXPECT_THAT(stacks_of(load_truth("pt-kernel-module"), "module_ioctl"),
              testing::Contains(testing::MatchesRegex("main;.*;entry_SYSCALL_64;do_syscall_64;module_ioctl")));
}

TEST(Truth, ListingsAddUpToTheSummary) {
  const Truth truth = load_truth("pt-multi");
  uint64_t instructions = 0;
  uint64_t branches = 0;
  for (const TrueThread& thread : truth.threads) {
    instructions += thread.instructions.size();
    branches += thread.branches.size();
    EXPECT_EQ(thread.branches.back().instructions, thread.instructions.size());
  }
  EXPECT_EQ(instructions, truth.instructions);
  EXPECT_EQ(branches, truth.branches);
  EXPECT_EQ(truth.function("trace_ray").binary, "/opt/demo/raytrace");
}

// These cases have threads, forks and loaded libraries, whose paths through the C library vary most easily.
TEST(Corpus, IsTheSameWhenMadeAgainInAnotherFolder) {
  namespace fs = std::filesystem;
  const fs::path corpus = PTDECODE_CORPUS;
  const test::TempDir build;
  fs::copy(corpus.parent_path() / "sim", build / "sim", fs::copy_options::recursive);
  const fs::path script = fs::path(PTDECODE_SOURCE) / "tests/sim/make_corpus.py";
  for (const char* name : {"pt-multi", "pt-256cpu"}) {
    const test::Outcome outcome = test::run({"python3", "-B", script, "--build", build.path(), "--only", name, "--seed",
                                             test::read_file(corpus / "seed.txt")});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    for (const char* file : {"perf.data", "truth.json"}) {
      EXPECT_TRUE(test::read_file(build / "corpus" / name / file) == test::read_file(corpus / name / file)) << name;
    }
  }
}

TEST(Truth, ListsCasesByPattern) {
  EXPECT_THAT(list_cases("*-raytrace"), ElementsAre("bts-raytrace", "etm4-raytrace", "pt-raytrace"));
  EXPECT_THROW(load_truth("no-such-case"), std::runtime_error);
}

}  // namespace
}  // namespace ptdecode::sim

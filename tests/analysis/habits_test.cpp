// Each habit of analysis/stacks/habits.cpp, and what is said when stacks cannot be followed.
#include <gmock/gmock.h>

#include "output/viewers/writers.h"
#include "tests/support/traced_program.h"

namespace ptdecode::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

class Go : public testing::Test {
 protected:
  static const Trace& trace() {
    static const TracedProgram program("goroutines.c");
    static const Trace opened = program.open();
    return opened;
  }

  static std::map<std::string, std::uint64_t> stacks(const std::string& leaf) {
    static const std::string folded = stacks_text(trace());
    return stacks_of(leaf, folded);
  }
};

TEST_F(Go, GoroutinesThatWaitAtOneAddressAreToldApart) {
  EXPECT_THAT(stacks("leaf_a"), ElementsAre(Key("stage_a;leaf_a")));
  EXPECT_THAT(stacks("leaf_b"), ElementsAre(Key("stage_b;leaf_b")));
  EXPECT_THAT(stacks("runtime.gopark"),
              ElementsAre(Key("stage_a;receive;runtime.gopark"), Key("stage_b;receive;runtime.gopark")));
  EXPECT_EQ(row_of("stage_a", measure_calls(trace())).whole_calls, 1);
  EXPECT_THAT(trace().warnings(), Not(Contains(HasSubstr("does not tell which"))));
}

TEST_F(Go, AlsoWhereAChunkEndsRightAfterTheSwitch) {
  FunctionNames names({});
  StackTracker tracker(session_of(trace()), names, {}, {}, {.chunk_bytes = 256});
  const CallTree tree = viewers::grow_tree(session_of(trace()), tracker, StackWeight::Instructions);
  std::string folded;
  viewers::write_folded({tree, names, true, StackWeight::Instructions}, [&](std::string_view text) { folded += text; });
  for (const char* leaf : {"leaf_a", "leaf_b", "receive", "runtime.gopark"}) {
    EXPECT_EQ(stacks_of(leaf, folded), stacks(leaf));
  }
}

TEST_F(Go, TheSchedulerHasAStackOfItsOwn) {
  EXPECT_THAT(stacks("runtime.goschedImpl"), Contains(Key("runtime.mcall;runtime.goschedImpl")));
  for (const auto& [stack, weight] : stacks("runtime.schedule")) {
    EXPECT_THAT(stack, Not(testing::ContainsRegex("stage_|odd_jobs|mover|goexit")));
  }
}

TEST_F(Go, SystemstackIsACall) {
  EXPECT_THAT(stacks("on_system_stack"), ElementsAre(Key("odd_jobs;runtime.systemstack.abi0;on_system_stack")));
}

TEST_F(Go, GrowingAStackIsPartOfTheGoroutine) {
  EXPECT_THAT(stacks("runtime.newstack"), Contains(Key("odd_jobs;runtime.morestack.abi0;runtime.newstack")));
  EXPECT_THAT(stacks("after_growth"), ElementsAre(Key("odd_jobs;after_growth")));
}

TEST_F(Go, APreemptedGoroutineGoesOn) {
  EXPECT_THAT(stacks("after_preemption"), ElementsAre(Key("odd_jobs;after_preemption")));
  EXPECT_EQ(row_of("odd_jobs", measure_calls(trace())).whole_calls, 1);
}

TEST_F(Go, RecoveryUnwinds) { EXPECT_THAT(stacks("after_recovery"), ElementsAre(Key("odd_jobs;after_recovery"))); }

TEST_F(Go, AGoroutineMovesToAnotherThread) {
  EXPECT_THAT(stacks("after_moving"), ElementsAre(Key("mover;after_moving")));
  EXPECT_EQ(row_of("mover", measure_calls(trace())).whole_calls, 1);
}

TEST_F(Go, GoexitIsNobodysCaller) {
  EXPECT_THAT(stacks("stage_a"), ElementsAre(Key("stage_a")));
  EXPECT_THAT(stacks("runtime.goexit1"), ElementsAre(Key("runtime.goexit.abi0;runtime.goexit1")));
}

TEST(Contexts, ThatDoNotTakeTurnsAreToldApart) {
  const TracedProgram program("coroutines.c");
  const Trace trace = program.open();
  const std::string folded = stacks_text(trace);
  EXPECT_THAT(stacks_of("leaf_a", folded), ElementsAre(Key("coroutine_a;leaf_a")));
  EXPECT_THAT(stacks_of("leaf_b", folded), ElementsAre(Key("coroutine_b;leaf_b")));
  EXPECT_EQ(row_of("run_coroutines", measure_calls(trace)).whole_calls, 1);
  EXPECT_THAT(trace.warnings(), IsEmpty());
}

TEST(Speculation, CallsThatNeverReturnMakeNoFrames) {
  const TracedProgram program("speculation.c");
  const Trace trace = program.open();
  EXPECT_THAT(stacks_of("after", stacks_text(trace)),
              ElementsAre(Key("main;driver;after"), Key("main;driver;fill_with_int3;after"),
                          Key("main;driver;fill_with_loops;after")));
  const CallProfile profile = measure_calls(trace);
  EXPECT_EQ(row_of("fill_with_int3", profile).local_calls, 160);
  EXPECT_EQ(row_of("drop_and_return", profile).tail_calls, 10);
  EXPECT_THAT(trace.warnings(), IsEmpty());
}

TEST(Speculation, ARetpolineInThePltIsAJump) {
  for (const std::string binding : {"lazy", "now"}) {
    const TracedProgram program("speculation.c", "-fuse-ld=lld -Wl,-z,retpolineplt,-z," + binding);
    const Trace trace = program.open();
    EXPECT_EQ(row_of("driver", measure_calls(trace)).whole_calls, 10) << binding;
    EXPECT_THAT(stacks_text(trace), testing::ContainsRegex(";main;driver;_*snprintf [0-9]")) << binding;
    EXPECT_THAT(trace.warnings(), IsEmpty()) << binding;
  }
}

TEST(Doubts, AJumpToNoKnownStackIsReported) {
  const TracedProgram program("coroutines.c", "", "jump");
  const Trace trace = program.open();
  measure_calls(trace);
  EXPECT_THAT(trace.warnings(), ElementsAre(HasSubstr("1 x a switch of stacks or a long jump")));
}

TEST(DeepStacks, AreStartedAnewAndCanBeBounded) {
  const TracedProgram program("coroutines.c", "", "recurse 70000");
  const Trace trace = program.open();
  EXPECT_EQ(row_of("recurse", measure_calls(trace)).calls, 70001);
  EXPECT_THAT(trace.warnings(), ElementsAre(HasSubstr("1 x a stack reached 65536 frames")));
  const std::string folded = stacks_text(trace, {.max_stack = 3});
  EXPECT_THAT(stacks_of("leaf_a", folded), ElementsAre(Key("[outer frames];recurse;recurse;leaf_a")));
  std::uint64_t instructions = 0;
  for (const std::string& line : split_lines(folded)) instructions += std::stoull(line.substr(line.rfind(' ')));
  EXPECT_EQ(instructions, measure_calls(trace).instructions);
}

}  // namespace
}  // namespace ptdecode::test

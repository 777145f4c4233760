// Instruction samples of simulated CoreSight and BTS recordings, and their call chains, against what really ran.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "auxtrace/samples/call_stack.h"
#include "session/pipeline/sample_cursor.h"
#include "tests/sim/truth_reader.h"

namespace ptdecode::test {
namespace {

template <class OnSample>
void for_each_sample(const std::string& name, const SamplingOptions& options, OnSample&& on_sample) {
  Session session(PerfData::open(sim::perf_data_path(name)), {.symfs = sim::symfs_path()});
  SampleCursor cursor(session, options);
  for (Batch batch; cursor.next(batch);) batch.for_each([&](const RawSample& sample) { on_sample(sample, batch); });
}

class EtmTruth : public testing::TestWithParam<std::string> {};

TEST_P(EtmTruth, EveryInstructionIsSampled) {
  std::map<int, std::vector<u64>> wanted;
  for (const sim::TrueThread& thread : sim::load_truth(GetParam()).threads) {
    for (const sim::TrueInstruction& instruction : thread.instructions)
      wanted[thread.tid].push_back(instruction.address);
  }
  for (const bool reference : {false, true}) {
    std::map<int, std::vector<u64>> got;
    for_each_sample(
        GetParam(),
        {.decode = {.jobs = 2}, .itrace = parse_itrace("i1i"), .chunk_bytes = 12000, .reference = reference},
        [&](const RawSample& sample, const Batch&) { got[sample.task.tid].push_back(sample.ip); });
    EXPECT_TRUE(got == wanted) << (reference ? "OpenCSD" : "built in");
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, EtmTruth, testing::ValuesIn(sim::list_cases("et[em]*")));

TEST(EtmChains, AreTheTrueStacks) {
  const sim::Truth truth = sim::load_truth("etm4-raytrace");
  size_t seen = 0;
  size_t wrong = 0;
  for_each_sample("etm4-raytrace", {.itrace = parse_itrace("i1ig64")},
                  [&](const RawSample& sample, const Batch& batch) {
                    const sim::TrueInstruction& instruction = truth.threads.at(0).instructions.at(seen++);
                    const auto chain = batch.chain_of(sample).subspan(2);  // after the context and the address
                    wrong += static_cast<size_t>(!std::ranges::equal(chain, truth.return_addresses(instruction.stack)));
                  });
  EXPECT_EQ(seen, truth.instructions);
  EXPECT_EQ(wrong, 0);
}

TEST(EtmChains, KeepACallThatAnExceptionFollowsAtOnce) {
  CallStack stack;
  stack.follow_branch(kBranch | kCall, 0x1000, 4, 0);
  stack.follow_branch(kBranch | kAsync | kTraceEnd, 0x2000, 0, 0);
  stack.follow_branch(kBranch | kTraceBegin, 0, 0, 0x2000);
  std::vector<u64> chain;
  stack.append_chain(0x2000, 8, kNever, chain);
  EXPECT_EQ(chain, (std::vector<u64>{PERF_CONTEXT_USER, 0x2000, 0x1004}));
}

TEST(EtmBranchStacks, EndWithASampleAtEachBreak) {
  // From every instruction and branch: the last instruction before each break, and the branches since the one before.
  using Ending = std::tuple<u64, u64, size_t>;  // address, instructions since the start, branches
  constexpr size_t kDepth = 16;
  std::vector<Ending> wanted;
  Ending last;
  size_t branches = 0;
  for_each_sample("etm4-overflow", {.itrace = parse_itrace("i1ibe")}, [&](const RawSample& sample, const Batch&) {
    const bool breaks = sample.kind == SampleKind::Error || (sample.flags & kTraceEnd) != 0;
    if (sample.kind == SampleKind::Instruction) {
      last = {sample.ip, std::get<1>(last) + 1, std::min(branches, kDepth)};
    } else if (breaks && std::get<1>(last) != 0 && (wanted.empty() || wanted.back() != last)) {
      wanted.push_back(last);
    } else if (!breaks) {
      branches = (sample.flags & kTraceBegin) != 0 ? 0 : branches + 1;
    }
  });
  ASSERT_GT(wanted.size(), 20);

  for (const char* itrace : {"i100000000il16", "i10000msl16", "i777il16"}) {
    SCOPED_TRACE(itrace);
    std::vector<Ending> got;
    u64 instructions = 0;
    for_each_sample("etm4-overflow", {.itrace = parse_itrace(itrace), .chunk_bytes = 3000},
                    [&](const RawSample& sample, const Batch& batch) {
                      instructions += sample.period;
                      const bool periodic = sample.period == 777 && std::get<1>(wanted.at(got.size())) != instructions;
                      if (!periodic) got.emplace_back(sample.ip, instructions, batch.branches_of(sample).size());
                    });
    EXPECT_EQ(got, wanted);
  }
}

TEST(EtmCycles, GiveCycleSamples) {
  u64 instructions = 0;
  u64 cycles = 0;
  for_each_sample("etm4-cycacc", {.itrace = parse_itrace("y1000i")}, [&](const RawSample& sample, const Batch&) {
    instructions += sample.ipc_instructions;
    cycles += sample.period;
  });
  EXPECT_NEAR(instructions, sim::load_truth("etm4-cycacc").instructions, 2000);
  EXPECT_GT(cycles, instructions / 10);
}

// BTS cannot tell what ran before its first record and after its last.
TEST(BtsTruth, InstructionsBetweenTheFirstBranchAndTheLastAreSampled) {
  const sim::Truth truth = sim::load_truth("bts-thread");
  const sim::TrueThread& thread = truth.threads.at(0);
  std::vector<u64> wanted;
  for (u64 i = thread.branches.front().instructions; i < thread.branches.back().instructions; ++i) {
    wanted.push_back(thread.instructions[i].address);
  }
  std::vector<u64> got;
  for_each_sample("bts-thread", {.itrace = parse_itrace("i1i")},
                  [&](const RawSample& sample, const Batch&) { got.push_back(sample.ip); });
  EXPECT_EQ(got.size(), wanted.size());
  EXPECT_TRUE(got == wanted);
}

}  // namespace
}  // namespace ptdecode::test

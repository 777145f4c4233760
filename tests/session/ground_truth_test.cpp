// Samples against what really ran.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "tests/sim/truth_reader.h"
#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

using Branch = std::pair<u64, u64>;

template <class T>
void expect_same(const std::vector<T>& got, const std::vector<T>& wanted, const char* what) {
  EXPECT_TRUE(got == wanted) << got.size() << " " << what << " for " << wanted.size()
                             << "; the first to differ is number "
                             << std::ranges::mismatch(got, wanted).in1 - got.begin();
}

class GroundTruth : public testing::TestWithParam<std::string> {};

TEST_P(GroundTruth, EveryBranchAndInstructionOfEveryThread) {
  const sim::Truth truth = sim::load_truth(GetParam());
  const Trace trace = open_case(GetParam());
  const std::deque<BriefSample> samples = brief_samples(trace, options_for("i1ibe", 2));
  const bool coresight = truth.format == "cs_etm";  // it reports exceptions in its own way

  std::map<std::tuple<SampleKind, int, int>, std::vector<const BriefSample*>> streams;  // idle threads go by cpu
  for (const BriefSample& sample : samples)
    streams[{sample.kind, sample.tid, sample.tid == 0 ? sample.cpu : -1}].push_back(&sample);

  for (const sim::TrueThread& thread : truth.threads) {
    SCOPED_TRACE(testing::Message() << "thread " << thread.tid);
    std::vector<Branch> branches;
    std::vector<Branch> true_branches;
    for (const BriefSample* sample : streams[{SampleKind::Branch, thread.tid, thread.idle_cpu}]) {
      if (!coresight || (sample->ip != 0 && sample->addr != 0)) branches.emplace_back(sample->ip, sample->addr);
    }
    for (const sim::TrueBranch& branch : thread.branches) {
      if (!coresight || (branch.from != 0 && branch.to != 0 && !branch.cut))
        true_branches.emplace_back(branch.from, branch.to);
    }
    expect_same(branches, true_branches, "branches");
    if (truth.format == "intel_bts") continue;  // it does not show what runs before the first branch, or after the last

    std::vector<u64> addresses;
    std::vector<u64> true_addresses;
    for (const BriefSample* sample : streams[{SampleKind::Instruction, thread.tid, thread.idle_cpu}])
      addresses.push_back(sample->ip);
    true_addresses.reserve(thread.instructions.size());
    for (const sim::TrueInstruction& instruction : thread.instructions) true_addresses.push_back(instruction.address);
    expect_same(addresses, true_addresses, "instructions");
  }

  if (truth.format != "intel_pt") return;
  const auto count = [&](const char* event) { return truth.events.contains(event) ? truth.events.at(event) : 0; };
  EXPECT_EQ(std::ranges::count(samples, SampleKind::Error, &BriefSample::kind),
            count("overflows") + count("truncations"));
}

std::vector<std::string> whole_cases() {
  std::vector<std::string> cases = sim::list_cases();
  // The first lacks trace, and the second the time to tell which thread ran.
  std::erase_if(cases, [](const std::string& name) { return name == "pt-damaged" || name == "pt-nomtc"; });
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Corpus, GroundTruth, testing::ValuesIn(whole_cases()),
                         [](const auto& name) { return test_name(name.param); });

class EveryFormat : public testing::TestWithParam<std::string> {};

TEST_P(EveryFormat, InstructionSamplesHaveTheTrueCallChainAndLastBranches) {
  constexpr size_t kBranches = 8;
  const sim::Truth truth = sim::load_truth(GetParam());
  const sim::TrueThread& thread = truth.threads.at(0);
  const std::vector<WholeSample> samples = all_samples(open_case(GetParam()), options_for("i1ig64l8"));
  ASSERT_GT(samples.size(), 500U);

  // BTS starts at the first branch's target.
  const size_t unseen = truth.format == "intel_bts" ? thread.branches.at(0).instructions : 0;
  ASSERT_EQ(unseen + samples.size(),
            truth.format == "intel_bts" ? thread.branches.back().instructions : thread.instructions.size());
  size_t branches_before = 0;
  size_t deepest = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    const size_t number = unseen + i + 1;
    const sim::TrueInstruction& instruction = thread.instructions.at(number - 1);
    ASSERT_EQ(samples[i].ip, instruction.address) << "sample " << i;
    ASSERT_EQ(samples[i].callers, truth.return_addresses(instruction.stack)) << "sample " << i;
    deepest = std::max(deepest, samples[i].callers.size());

    while (branches_before < thread.branches.size() && thread.branches[branches_before].instructions < number)
      ++branches_before;
    size_t older = branches_before;
    for (const BranchEntry& entry : samples[i].last_branches) {
      if (entry.from == 0 || entry.to == 0) break;  // formats differ in how they show a trip into the kernel
      const sim::TrueBranch& branch = thread.branches.at(--older);
      ASSERT_EQ(Branch(entry.from, entry.to), Branch(branch.from, branch.to)) << "sample " << i;
    }
  }
  EXPECT_GT(deepest, 3U);
  const auto full = [](const WholeSample& sample) { return sample.last_branches.size() == kBranches; };
  EXPECT_GT(std::ranges::count_if(samples, full), samples.size() * 9 / 10);
}

INSTANTIATE_TEST_SUITE_P(Raytrace, EveryFormat, testing::Values("pt-raytrace", "bts-raytrace", "etm4-raytrace"),
                         [](const auto& name) { return test_name(name.param); });

}  // namespace
}  // namespace ptdecode::test

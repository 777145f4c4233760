// The public readers, Samples and ControlFlow, against what really ran.
#include <gmock/gmock.h>

#include <future>
#include <map>
#include <sstream>

#include "ptdecode/flow.h"
#include "ptdecode/samples.h"
#include "ptdecode/script.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

static_assert(std::ranges::input_range<Samples> && std::ranges::input_range<ControlFlow>);

using BranchKey = std::tuple<u64, int, u64, u64>;  // time, tid, from, to

std::vector<BranchKey> rest_of(Samples& samples) {
  std::vector<BranchKey> keys;
  for (const Sample& sample : samples) keys.emplace_back(sample.time, sample.tid, sample.ip, sample.target);
  return keys;
}

std::vector<BranchKey> keys_of(const Trace& trace, const SampleOptions& options = {.itrace = "b"}) {
  Samples samples(trace, options);
  return rest_of(samples);
}

std::vector<BranchKey> rest_of(ControlFlow& flow) {
  std::vector<BranchKey> keys;
  for (const BlockRun& run : flow) {
    for (const BasicBlock& block : flow.blocks(run)) keys.emplace_back(run.time, run.tid, block.address, block.size);
  }
  return keys;
}

std::vector<BranchKey> from_time(std::vector<BranchKey> keys, u64 time) {
  std::erase_if(keys, [&](const BranchKey& key) { return std::get<0>(key) < time; });
  return keys;
}

class EachFormat : public testing::TestWithParam<std::string> {};

TEST_P(EachFormat, SamplesAreThoseOfScript) {
  const Trace trace = open_case(GetParam());
  std::string text;
  write_script(trace, {.itrace = "bi100i", .fields = {"comm,pid,tid,event,ip,sym,symoff,dso"}},
               [&](std::string_view piece) { text += piece; });
  std::istringstream words(text);
  size_t count = 0;
  for (const Sample& sample : Samples(trace, {.itrace = "bi100i"})) {
    std::string comm, ids, event, ip, symbol, binary;
    words >> comm >> ids >> event >> ip >> symbol >> binary;
    words.ignore(1000, '\n');
    const CodeLocation location = trace.locate(sample.space, sample.ip);
    ASSERT_EQ(std::tie(comm, ids, event),
              std::tuple(sample.comm, std::to_string(sample.pid) + "/" + std::to_string(sample.tid),
                         std::string(sample.event) + ":"));
    ASSERT_EQ(std::stoull(ip, nullptr, 16), sample.ip);
    ASSERT_EQ(sample.kind, event.starts_with("branches") ? Sample::Kind::Branch : Sample::Kind::Instruction);
    if (!location.symbol.empty()) {
      const size_t plus = symbol.rfind('+');
      ASSERT_EQ(symbol.substr(0, plus), location.symbol);
      ASSERT_EQ(std::stoull(symbol.substr(plus + 1), nullptr, 16), location.symbol_offset);
      ASSERT_EQ(binary, "(" + std::string(location.binary) + ")");
    }
    ++count;
  }
  EXPECT_GT(count, 1000);
  EXPECT_EQ(count, std::ranges::count(text, '\n'));
}

INSTANTIATE_TEST_SUITE_P(Readers, EachFormat, testing::Values("pt-raytrace", "bts-raytrace", "etm4-raytrace"),
                         [](const auto& name) { return test_name(name.param); });

class TrueFlow : public testing::TestWithParam<std::string> {};

TEST_P(TrueFlow, BlocksHoldEveryInstructionAndBranch) {
  const sim::Truth truth = sim::load_truth(GetParam());
  std::map<int, std::vector<u64>> addresses;
  std::map<int, std::vector<u64>> sources;
  u64 total = 0;
  ControlFlow flow(open_case(GetParam()), {.jobs = 2});
  for (const BlockRun& run : flow) {
    u32 instructions = 0;
    const std::span<const BasicBlock> blocks = flow.blocks(run);
    for (const BasicBlock& block : blocks) {
      for (u64 rest = block.starts; rest != 0; rest &= rest - 1) {
        addresses[run.tid].push_back(block.address + std::countr_zero(rest));
      }
      instructions += block.instructions;
      if (block.taken && (block.flags & (Sample::kSyscallRet | Sample::kInterrupt)) == 0)
        sources[run.tid].push_back(addresses[run.tid].back());
      ASSERT_TRUE(block.taken || &block == &blocks.back() || (&block)[1].address == block.address + block.size);
    }
    ASSERT_EQ(instructions, run.instructions);
    total += instructions;
  }
  EXPECT_EQ(total, truth.instructions);
  for (const sim::TrueThread& thread : truth.threads) {
    EXPECT_TRUE(std::ranges::equal(addresses[thread.tid], thread.instructions, {}, {}, &sim::TrueInstruction::address));
    std::vector<u64> true_sources;
    for (const sim::TrueBranch& branch : thread.branches) {
      if (branch.kind <= sim::BranchKind::Return) true_sources.push_back(branch.from);
    }
    EXPECT_TRUE(sources[thread.tid] == true_sources) << sources[thread.tid].size() << " for " << true_sources.size();
  }
}

INSTANTIATE_TEST_SUITE_P(Readers, TrueFlow, testing::Values("pt-multi", "pt-cyc", "pt-i386", "etm4-cpu", "etm4-a32"),
                         [](const auto& name) { return test_name(name.param); });

TEST(Readers, ATargetIsWhereTheThreadWentOn) {
  ControlFlow flow(open_case("pt-cyc"));
  u64 target = 0;
  size_t checked = 0;
  for (const BlockRun& run : flow) {
    if (target != 0) {
      ASSERT_EQ(flow.blocks(run).front().address, target);
      ++checked;
    }
    target = run.target;
  }
  EXPECT_GT(checked, 1000);
}

TEST(Readers, OverflowsAreErrorsAndGaps) {
  const Trace trace = open_case("pt-overflow");
  const u64 overflows = sim::load_truth("pt-overflow").events.at("overflows");
  u64 errors = 0;
  for (const Sample& sample : Samples(trace, {.itrace = "e", .filter = {.tids = {-2}}})) {
    EXPECT_EQ(std::tie(sample.kind, sample.event, sample.payload),
              std::tuple(Sample::Kind::Error, "Overflow packet", 7));
    ++errors;
  }
  EXPECT_EQ(errors, overflows);
  EXPECT_EQ(std::ranges::count_if(ControlFlow(trace), &BlockRun::after_gap), overflows);
}

TEST(Readers, StacksAreTheSamplers) {
  const Trace trace = open_case("pt-kernel");
  const std::vector<WholeSample> expected = all_samples(trace, options_for("i100ig64l4"));
  auto next = expected.begin();
  for (const Sample& sample : Samples(trace, {.itrace = "i100ig64l4"})) {
    ASSERT_TRUE(next != expected.end() && sample.call_chain.front() == next->ip);
    ASSERT_TRUE(std::ranges::equal(sample.call_chain.subspan(1), next->callers));
    ASSERT_TRUE(
        std::ranges::equal(sample.branch_stack, next->last_branches, {}, &StackedBranch::from, &BranchEntry::from));
    ++next;
  }
  EXPECT_TRUE(next == expected.end() && expected.size() > 1000);
}

TEST(Readers, FiltersChooseSamples) {
  const Trace trace = open_case("pt-multi");
  const int tid = sim::load_truth("pt-multi").threads.back().tid;
  std::vector<BranchKey> of_thread;
  std::vector<BranchKey> of_symbol;
  for (const Sample& sample : Samples(trace, {.itrace = "b"})) {
    const BranchKey key(sample.time, sample.tid, sample.ip, sample.target);
    if (sample.tid == tid) of_thread.push_back(key);
    if (trace.locate(sample.space, sample.ip).symbol == "work") of_symbol.push_back(key);
  }
  ASSERT_FALSE(of_thread.empty() || of_symbol.empty());
  EXPECT_TRUE(keys_of(trace, {.itrace = "b", .filter = {.tids = {tid}}}) == of_thread);
  EXPECT_TRUE(keys_of(trace, {.itrace = "b", .filter = {.symbols = {"work"}}}) == of_symbol);
}

TEST(Readers, SeekingGivesTheRestOfAFullPass) {
  for (const char* name : {"pt-multi", "etm4-cpu"}) {
    const Trace trace = open_case(name);
    Samples samples(trace, {.itrace = "bi1000i"});
    ControlFlow flow(trace);
    const std::vector<BranchKey> all_samples = rest_of(samples);
    const std::vector<BranchKey> all_blocks = rest_of(flow);
    for (const size_t tenths : {7, 2}) {
      const u64 time = std::get<0>(all_samples[all_samples.size() * tenths / 10]);
      samples.seek(time);
      flow.seek(time);
      EXPECT_TRUE(rest_of(samples) == from_time(all_samples, time)) << name;
      EXPECT_TRUE(rest_of(flow) == from_time(all_blocks, time)) << name;
    }
    samples.seek(UINT64_MAX);
    EXPECT_TRUE(samples.next_batch().empty());
  }
}

TEST(Readers, ATraceWithoutTimeRefusesToSeek) {
  Samples samples(open_case("pt-thread"));
  EXPECT_THAT([&] { samples.seek(1); }, ThrowsMessage<std::runtime_error>(HasSubstr("no time")));
  EXPECT_FALSE(samples.next_batch().empty());
}

TEST(Readers, CancellingEndsThem) {
  std::atomic<bool> cancel = false;
  const Trace trace = open_case("pt-multi");
  Samples samples(trace, {.itrace = "b", .decode = {.cancel = &cancel}});
  ControlFlow flow(trace, {.cancel = &cancel});
  EXPECT_FALSE(samples.next_batch().empty() || flow.next_batch().empty());
  cancel = true;
  EXPECT_TRUE(samples.next_batch().empty() && flow.next_batch().empty());
}

TEST(Readers, MistakesAreRefused) {
  const Trace trace = open_case("pt-thread");
  EXPECT_THROW(Samples(trace, {.itrace = "b?"}), std::runtime_error);
  ControlFlow flow(trace);
  const BlockRun& run = flow.next_batch().front();
  const BlockRun copy = run;
  EXPECT_THROW(flow.blocks(copy), std::invalid_argument);
  EXPECT_EQ(trace.locate(AddressSpace{0x7fffffff7fffffff}, flow.blocks(run)[0].address).binary, "");
}

TEST(Readers, LinesAndCodeAreTheBinarys) {
  const Trace trace = open_case("pt-raytrace");
  const sim::TrueFunction main = sim::load_truth("pt-raytrace").function("main");
  Samples samples(trace, {.itrace = "i1i", .filter = {.symbols = {"main"}}});
  const Sample& entry = samples.next_batch().front();
  const CodeLocation location = trace.locate(entry.space, entry.ip);
  EXPECT_EQ(std::tie(location.binary, location.link_address), std::tie(main.binary, main.address));
  const std::vector<SourceLocation> lines = trace.lines(entry.space, entry.ip);
  ASSERT_FALSE(lines.empty());
  EXPECT_THAT(lines.back().file, testing::EndsWith("raytrace.c"));
  EXPECT_EQ(lines.back().function, "main");
  const std::span<const std::byte> code = trace.code(entry.space, entry.ip);
  ASSERT_GE(code.size(), main.size);
  EXPECT_THAT(read_file(sim::symfs_path().string() + main.binary),
              HasSubstr(std::string(reinterpret_cast<const char*>(code.data()), main.size)));
  EXPECT_TRUE(trace.code(entry.space, 0).empty());
}

TEST(Readers, SeveralTracesAreReadAtOnce) {
  const std::string contents = read_file(sim::perf_data_path("pt-zstd"));
  const Trace in_memory = Trace::from_memory(std::as_bytes(std::span(contents)), {.symfs = sim::symfs_path()});
  const Trace other = open_case("etm4-cpu");
  const auto read = [](const Trace& trace) { return std::async(std::launch::async, [=] { return keys_of(trace); }); };
  std::future<std::vector<BranchKey>> results[] = {read(in_memory), read(in_memory), read(other)};
  const std::vector<BranchKey> expected = keys_of(open_case("pt-zstd"));
  EXPECT_TRUE(results[0].get() == expected && results[1].get() == expected);
  EXPECT_TRUE(results[2].get() == keys_of(open_case("etm4-cpu")));
}

}  // namespace
}  // namespace ptdecode::test

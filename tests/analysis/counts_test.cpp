#include "ptdecode/counts.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "analysis/counts/counts_file.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/surplus.h"

namespace ptdecode::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using u64 = std::uint64_t;

constexpr u64 kOutside = BranchCount::kOutside;
constexpr u64 kKernel = u64{1} << 63;
constexpr u64 kPage = 4096;

auto fails_with(const std::string& text) { return ThrowsMessage<std::runtime_error>(HasSubstr(text)); }

/// The truth has run-time addresses, which agree with link addresses only within a page.
struct CountSummary {
  std::map<std::pair<u64, u64>, u64> ranges;  ///< by start and length
  std::map<std::pair<u64, BranchCount::Kind>, u64> sources;
  std::map<u64, u64> targets;
};

CountSummary summarize_counts(const Counts& counts) {
  CountSummary summary;
  for (const BinaryCounts& binary : counts.binaries()) {
    if (!binary.paths[0].starts_with('/') || binary.paths[0].ends_with(".ko")) continue;
    for (const RangeCount& range : binary.ranges) {
      if (range.first < kKernel) summary.ranges[{range.first % kPage, range.last - range.first}] += range.count;
    }
    for (const BranchCount& branch : binary.branches) {
      if (branch.from < kKernel) summary.sources[{branch.from % kPage, branch.kind}] += branch.count;
      if (branch.to < kKernel) summary.targets[branch.to % kPage] += branch.count;
    }
  }
  return summary;
}

/// Of user space. A range ends at a taken branch, at a gap, and wherever the next instruction is elsewhere.
void add_thread(const sim::TrueThread& thread, CountSummary& summary) {
  std::set<u64> ends;
  for (const sim::TrueBranch& branch : thread.branches) {
    if (branch.kind > sim::BranchKind::Return || branch.from >= kKernel) continue;
    ++summary.sources[{branch.from % kPage, static_cast<BranchCount::Kind>(branch.kind)}];
    if (branch.to != 0) ++summary.targets[branch.to % kPage];
    ends.insert(branch.instructions - 1);
  }
  u64 first = 0;
  const sim::TrueInstruction* last = nullptr;
  const auto close = [&] {
    if (last != nullptr) ++summary.ranges[{first % kPage, last->address - first}];
    last = nullptr;
  };
  for (size_t i = 0; i < thread.instructions.size(); ++i) {
    const sim::TrueInstruction& instruction = thread.instructions[i];
    if (instruction.after_gap) close();
    if (instruction.address >= kKernel) continue;
    if (last != nullptr && last->address + last->size != instruction.address) close();
    if (last == nullptr) first = instruction.address;
    last = &instruction;
    if (ends.contains(i)) close();
  }
  close();
}

CountSummary summarize_counts(const sim::Truth& truth) {
  CountSummary summary;
  for (const sim::TrueThread& thread : truth.threads) add_thread(thread, summary);
  return summary;
}

template <class Map>
void expect_same(const Map& counted, const Map& expected) {
  EXPECT_FALSE(expected.empty());
  EXPECT_EQ(surplus(counted, expected), surplus(expected, counted));
}

u64 branches_of(const Counts& counts) {
  u64 total = 0;
  for (const BinaryCounts& binary : counts.binaries()) {
    for (const BranchCount& branch : binary.branches) total += branch.from != kOutside ? branch.count : 0;
  }
  return total;
}

std::string saved_bytes(const Counts& counts) {
  std::string bytes;
  counts.save([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::string case_name(const testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

/// How often each A64 instruction ran.
std::map<u64, u64> instructions_of(const CountSummary& summary) {
  std::map<u64, u64> counts;
  for (const auto& [range, count] : summary.ranges) {
    for (u64 offset = 0; offset <= range.second; offset += 4) counts[(range.first + offset) % kPage] += count;
  }
  return counts;
}

class AgainstTruth : public testing::TestWithParam<const char*> {};

TEST_P(AgainstTruth, RangesAndBranches) {
  const CountSummary counted = summarize_counts(Counts(open_case(GetParam())));
  const sim::Truth truth = sim::load_truth(GetParam());
  const CountSummary expected = summarize_counts(truth);
  expect_same(counted.sources, expected.sources);
  expect_same(counted.targets, expected.targets);
  // Where a CoreSight buffer wraps, a real machine loses what comes next, so a range ends. The simulator goes on.
  if (truth.events.contains("wraps") || truth.events.contains("collisions")) {
    expect_same(instructions_of(counted), instructions_of(expected));
  } else {
    expect_same(counted.ranges, expected.ranges);
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, AgainstTruth,
                         testing::Values("pt-raytrace", "pt-thread", "pt-cyc", "pt-multi", "pt-256cpu", "pt-i386",
                                         "pt-overflow", "pt-snapshot-thread", "pt-tsx", "pt-kernel", "pt-kernel-kaslr",
                                         "etm4-raytrace", "etm4-a32", "etm4-cpu", "etm4-cycacc", "etm4-overflow",
                                         "etm4-snapshot", "ete-trbe"),
                         case_name);

class NearTruth : public testing::TestWithParam<const char*> {};

// BTS does not show what runs before a thread's first branch and after its last, and a gap on one cpu may hide where
// a paused thread went on.
TEST_P(NearTruth, BranchesAreExactAndAFewRangesAreCut) {
  const CountSummary counted = summarize_counts(Counts(open_case(GetParam())));
  CountSummary expected = summarize_counts(sim::load_truth(GetParam()));
  expect_same(counted.sources, expected.sources);
  expect_same(counted.targets, expected.targets);
  const auto cut = surplus(expected.ranges, counted.ranges);
  EXPECT_LE(cut.size(), expected.ranges.size() / 10);
  for (const auto& counted_range : counted.ranges) {
    const std::pair<u64, u64> range = counted_range.first;
    if (counted_range.second <= expected.ranges[range]) continue;
    const auto holds = [&](const auto& whole) {
      return (range.first - whole.first.first) % kPage + range.second <= whole.first.second && whole.first != range;
    };
    EXPECT_TRUE(std::any_of(cut.begin(), cut.end(), holds)) << range.first << "+" << range.second;
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, NearTruth,
                         testing::Values("bts-raytrace", "bts-multi", "bts-quirks", "pt-lost", "pt-snapshot",
                                         "pt-sample"),
                         case_name);

TEST(Counts, AddressesAreTheBinarysOwn) {
  for (const char* name : {"pt-thread", "bts-thread", "etm4-thread"}) {
    const sim::TrueFunction compare = sim::load_truth(name).function("compare");
    const Counts counts(open_case(name));
    const auto named = [&](const BinaryCounts& binary) { return binary.paths[0] == compare.binary; };
    const auto worker = std::find_if(counts.binaries().begin(), counts.binaries().end(), named);
    ASSERT_NE(worker, counts.binaries().end()) << name;
    EXPECT_THAT(worker->branches,
                testing::Contains(BranchCount{kOutside, compare.address, BranchCount::Kind::Call, compare.calls}));
  }
}

TEST(Counts, RangesStayWholeAcrossMigrationAndSignalHandlers) {
  const Counts calm(open_case("pt-stacks"));
  const Counts hectic(open_case("pt-stacks-migrate"));
  expect_same(summarize_counts(hectic).ranges, summarize_counts(calm).ranges);
  for (const BinaryCounts& binary : hectic.binaries()) {
    std::map<u64, u64> unended;
    for (const RangeCount& range : binary.ranges) unended[range.last] += range.count;
    for (const BranchCount& branch : binary.branches) unended[branch.from] -= branch.count;
    std::erase_if(unended, [](const auto& end) { return end.first == kOutside || end.second == 0; });
    // System calls that do not return: exit, sigreturn, and a kill whose handler leaves by longjmp.
    EXPECT_EQ(unended.size(), binary.paths[0].ends_with("libc.so.6") ? 3 : 0) << binary.paths[0];
  }
}

TEST(Counts, AreTheSameForAnyNumberOfThreads) {
  EXPECT_TRUE(Counts(open_case("pt-multi"), {.jobs = 1}) == Counts(open_case("pt-multi"), {.jobs = 3}));
}

TEST(Counts, CancellingGivesNoPartialSum) {
  const std::atomic<bool> cancel = true;
  EXPECT_THAT([&] { Counts(open_case("pt-thread"), {.cancel = &cancel}); }, fails_with("cancelled"));
}

class Files : public testing::Test {
 protected:
  static Outcome tool(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), PTDECODE_TOOL);
    return run(arguments);
  }

  Outcome export_counts(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"export", "--format", "counts", "--symfs", sim::symfs_path(), "-o", out_});
    return tool(arguments);
  }

  /// The sum of some of four recordings, which are called a to d.
  static Counts sum(std::string_view letters) {
    static const Counts kEach[] = {Counts(open_case("pt-raytrace")), Counts(open_case("bts-raytrace")),
                                   Counts(open_case("etm4-raytrace")), Counts(open_case("pt-thread"))};
    Counts counts;
    for (const char letter : letters) counts.merge(kEach[letter - 'a']);
    return counts;
  }

  std::string saved(const std::string& letters) const {
    write_file(folder_ / letters, saved_bytes(sum(letters)));
    return folder_ / letters;
  }

  static Counts load(const std::vector<std::string>& paths) {
    return Counts::load(paths, [](const std::string& cause) { ADD_FAILURE() << cause; });
  }

  TempDir folder_;
  std::string out_ = folder_ / "out";
};

TEST_F(Files, FiltersKeepTheBranchesThatScriptPrints) {
  const sim::Truth truth = sim::load_truth("pt-multi");
  const sim::TrueThread& thread = truth.threads.back();
  const auto seconds = [&](size_t branch) {
    return std::to_string(static_cast<double>(thread.branches[branch].time) / 1e9);
  };
  const std::string data = sim::perf_data_path("pt-multi");
  const u64 unfiltered = branches_of(Counts(open_case("pt-multi")));
  for (const std::string& filter :
       {"--tid=" + std::to_string(thread.tid), "--cpu=" + std::to_string(thread.branches[0].cpu),
        "--time=" + seconds(0) + "," + seconds(thread.branches.size() / 2), std::string("--comms=raytrace"),
        std::string("--dsos=libc.so.6"), std::string("--symbols=interpret,compare")}) {
    const std::vector<std::string> lines =
        split_lines(tool({"script", data, "--symfs", sim::symfs_path(), "--itrace=b", "-F", "flags,ip", filter}).out);
    const u64 expected =
        std::count_if(lines.begin(), lines.end(), [](auto& line) { return line.find("tr ") == line.npos; });
    ASSERT_EQ(export_counts({data, filter}).status, 0) << filter;
    EXPECT_EQ(branches_of(Counts::load(out_)), expected) << filter;
    EXPECT_GT(expected, 0) << filter;
    EXPECT_LT(expected, unfiltered) << filter;
  }
}

TEST_F(Files, RecordingsOfOneBuildAddUp) {
  const Counts both = sum("ab");
  EXPECT_EQ(both.recording_count(), 2);
  EXPECT_EQ(both.binaries().size(), 1);
  EXPECT_EQ(branches_of(both), branches_of(sum("a")) + branches_of(sum("b")));
  EXPECT_EQ(sum("ac").binaries().size(), 2);
}

TEST_F(Files, BinariesWithoutBuildIdGoByPath) {
  const auto one = [&](char recording, const std::string& id, const std::string& path) {
    const std::string hash(16, recording);
    write_file(out_, counts::encode({{hash, hash}}, {{id, {path}, {{1, 2, false, 5}}, {}}}));
    return Counts::load(out_);
  };
  Counts all;
  for (const Counts& each :
       {one('1', "", "/a"), one('2', "", "/b"), one('3', "", "/a"), one('4', "ab", "/b"), one('5', "ab", "/a")}) {
    all.merge(each);
  }
  EXPECT_THAT(all.binaries(), testing::ElementsAre(BinaryCounts{"", {"/a"}, {{1, 2, false, 10}}, {}},
                                                   BinaryCounts{"", {"/b"}, {{1, 2, false, 5}}, {}},
                                                   BinaryCounts{"ab", {"/a", "/b"}, {{1, 2, false, 10}}, {}}));
}

TEST_F(Files, MergeInAnyOrderCountsEachRecordingOnce) {
  std::vector<std::string> paths = {saved("ab"), saved("bc"), saved("a"), saved("c"), saved("d"), saved("d")};
  std::mt19937 random(1);
  for (int round = 0; round < 8; ++round) {
    std::shuffle(paths.begin(), paths.end(), random);
    EXPECT_TRUE(saved_bytes(load(paths)) == saved_bytes(sum("dcba")));
  }
  paths.insert(paths.begin(), {"merge", "-o", out_});
  EXPECT_EQ(tool(paths).status, 0);
  EXPECT_TRUE(read_file(out_) == saved_bytes(sum("abcd")));
}

TEST_F(Files, SumsThatOverlapInPartAreRefused) {
  const Outcome outcome = tool({"merge", saved("ab"), saved("bc"), "-o", out_});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("1 of its 2 recordings are counted elsewhere"));
  EXPECT_FALSE(std::filesystem::exists(out_));

  Counts counts = sum("ab");
  EXPECT_THAT([&] { counts.merge(sum("bc")); }, fails_with("1 of its 2"));
  EXPECT_TRUE(counts == sum("ab"));
  counts.merge(sum("abc"));
  EXPECT_TRUE(counts == sum("abc"));
}

TEST_F(Files, OneRecordingCountedInTwoWaysIsRefused) {
  const Counts part(open_case("pt-raytrace"), {}, {.symbols = {"crc32"}});
  EXPECT_THAT([&] { sum("a").merge(part); }, fails_with("different filters"));
}

TEST_F(Files, ExportTakesSavedCountsAndSkipsBadFilesAndCopies) {
  const std::string copy = folder_ / "copy.data";
  std::filesystem::copy(sim::perf_data_path("pt-raytrace"), copy);
  write_file(folder_ / "junk", "no recording");
  write_file(folder_ / "cut", saved_bytes(sum("d")).substr(0, 100));
  const Outcome outcome =
      export_counts({copy, folder_ / "junk", saved("ab"), folder_ / "cut", sim::perf_data_path("etm4-raytrace")});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(split_lines(outcome.err), testing::ElementsAre(HasSubstr("cut is cut short"), HasSubstr("junk")));
  EXPECT_TRUE(Counts::load(out_) == sum("abc"));

  EXPECT_THAT(export_counts({folder_ / "junk", folder_ / "cut"}).err, HasSubstr("none of the files"));
  EXPECT_THAT(export_counts({saved("a"), "--tid", "1"}).err, HasSubstr("can no longer be filtered"));
  EXPECT_TRUE(Counts::load(out_) == sum("abc"));
}

TEST_F(Files, AnyDamageIsNoticed) {
  const std::string good = saved_bytes(sum("a"));
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string bad = good;
    const size_t at = round < 100 ? round : random() % good.size();
    bad[at] = static_cast<char>(bad[at] ^ 1 << random() % 8);
    write_file(out_, round % 3 == 0 ? good.substr(0, at) : bad);
    EXPECT_THAT([&] { Counts::load(out_); }, fails_with(out_)) << at;
  }
  write_file(out_, std::string(good).replace(8, 1, "\2"));
  EXPECT_THAT([&] { Counts::load(out_); }, fails_with("version 2"));
}

TEST_F(Files, ASumNeverWrapsAround) {
  const auto huge = [&](char recording) {
    const std::string hash(16, recording);
    write_file(out_, counts::encode({{hash, hash}}, {{"ab", {"/a"}, {{1, 2, false, kKernel}}, {}}}));
    return Counts::load(out_);
  };
  EXPECT_THAT([&] { huge('1').merge(huge('2')); }, fails_with("does not fit"));
}

TEST_F(Files, Version1StillLoads) {
  const std::string fixture = PTDECODE_SOURCE "/testdata/formats/v1.counts";
  const Counts counts = Counts::load(fixture);
  EXPECT_EQ(counts.recording_count(), 2);
  ASSERT_EQ(counts.binaries().size(), 2);
  EXPECT_THAT((std::vector{counts.binaries()[0].paths.at(0), counts.binaries()[1].paths.at(0)}),
              testing::UnorderedElementsAre("/opt/demo/raytrace", "/opt/demo/raytrace-a64"));
  EXPECT_EQ(branches_of(counts), 824959);
  EXPECT_TRUE(saved_bytes(counts) == read_file(fixture));
}

}  // namespace
}  // namespace ptdecode::test

// A piece of a recording decodes as the chosen part of the whole does, in perf too.
#include "ptdecode/cut.h"

#include <gmock/gmock.h>

#include "ptdecode/bundle.h"
#include "ptdecode/errors.h"
#include "tests/output/script_text.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

constexpr const char* kCorpusSymfs = PTDECODE_CORPUS "/symfs";

std::string branches(const Trace& trace, const CutOptions& part) {
  return script_text(trace, {.decode = part.decode,
                             .filter = part.filter,
                             .itrace = "b",
                             .fields = {"+flags,+addr,-event,-period"},
                             .nanoseconds = true});
}

u64 trace_size(const Trace& trace) {
  u64 size = 0;
  for (const AuxBuffer& buffer : session_of(trace).data().aux_buffers()) size += buffer.size;
  return size;
}

/// The thread that ran most.
const sim::TrueThread& busiest(const sim::Truth& truth) {
  return *std::ranges::max_element(truth.threads, {}, [](const auto& thread) { return thread.branches.size(); });
}

class Cut : public testing::TestWithParam<const char*> {
 protected:
  Trace piece_of(const CutOptions& part) const {
    std::filesystem::remove(path_);
    cut(whole_, part, path_);
    return Trace::open(path_, {.symfs = kCorpusSymfs});
  }

  /// perf's branches of one thread.
  static std::string perf_branches(const std::string& path, int tid) {
    const Outcome outcome =
        run_script("perf", path, kCorpusSymfs, "--itrace=b -F ip,addr --tid " + std::to_string(tid));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  const TempDir folder_;
  const std::string path_ = folder_ / "piece.data";
  const Trace whole_ = open_case(GetParam());
  const sim::Truth truth_ = sim::load_truth(GetParam());
};

class CutByTime : public Cut {};

TEST_P(CutByTime, KeepsTheSamples) {
  const auto& run = busiest(truth_).branches;
  u64 smallest = kNever;
  for (const size_t first : {size_t{0}, run.size() / 2, run.size() - 1000}) {
    const CutOptions part{.decode = {.times = {{run[first].time, run[first + 999].time + 3000}}}};
    const Trace piece = piece_of(part);
    EXPECT_TRUE(same_text(branches(piece, part), branches(whole_, part))) << first;
    smallest = std::min(smallest, trace_size(piece));
  }
  EXPECT_LT(smallest, trace_size(whole_));
}

INSTANTIATE_TEST_SUITE_P(Corpus, CutByTime,
                         testing::Values("pt-16k-cyc", "pt-16k-mtc", "pt-sched-switch", "pt-kernel", "pt-snapshot",
                                         "pt-sample", "pt-lost", "pt-zstd", "etm4-cpu", "ete-trbe"),
                         [](const auto& info) { return test_name(info.param); });

class CutByCall : public Cut {};

TEST_P(CutByCall, IsSmallAndPerfReadsIt) {
  const sim::TrueThread& thread = busiest(truth_);
  CutOptions part;
  part.decode.call = {
      .tid = thread.tid, .thread = thread.tid, .first = thread.instructions.size() / 2, .instructions = 3000};
  const Trace piece = piece_of(part);
  const std::string call = branches(whole_, part);
  ASSERT_GT(split_lines(call).size(), 100U);
  EXPECT_NE(branches(piece, {.filter = {.tids = {thread.tid}}}).find(call), std::string::npos);
  script_text(whole_, {.itrace = "e"});  // so that it knows of all its own gaps
  EXPECT_LE(piece.warnings().size(), whole_.warnings().size());
  EXPECT_LT(trace_size(piece), trace_size(whole_) * 2 / 3);

  const std::string addresses = script_text(whole_, {.decode = part.decode, .itrace = "b", .fields = {"ip,addr"}});
  EXPECT_NE(perf_branches(path_, thread.tid).find(addresses), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(Corpus, CutByCall,
                         testing::Values("pt-nopie", "pt-thread", "bts-thread", "etm4-thread", "ete-thread"),
                         [](const auto& info) { return test_name(info.param); });

class CutByThread : public Cut {};

TEST_P(CutByThread, KeepsAThreadOrACpu) {
  const sim::TrueThread& thread = truth_.threads.back();
  std::vector<CutOptions> parts{{.filter = {.tids = {thread.tid}}}};
  if (!truth_.per_thread) parts.push_back({.decode = {.cpus = {thread.branches.front().cpu}}});
  for (const CutOptions& part : parts) EXPECT_TRUE(same_text(branches(piece_of(part), part), branches(whole_, part)));
}

INSTANTIATE_TEST_SUITE_P(Corpus, CutByThread, testing::Values("pt-multi", "bts-multi", "etm4-cpu"),
                         [](const auto& info) { return test_name(info.param); });

TEST(CutWithoutBinaries, KeepsWhatWillDecodeLater) {
  const auto run = busiest(sim::load_truth("pt-16k-cyc")).branches;
  const CutOptions part{.decode = {.times = {{run[run.size() / 2].time, run[run.size() / 2 + 500].time}}}};
  const TempDir folder;
  cut(Trace::open(PTDECODE_CORPUS "/pt-16k-cyc/perf.data", {.symfs = folder.path()}), part, folder / "piece.data");
  EXPECT_TRUE(same_text(branches(Trace::open(folder / "piece.data", {.symfs = kCorpusSymfs}), part),
                        branches(open_case("pt-16k-cyc"), part)));
}

TEST(CutIntoBundle, LeavesOutBinariesThatDidNotRun) {
  const Trace whole = open_case("pt-kernel-kcore");
  const auto run = busiest(sim::load_truth("pt-kernel-kcore")).branches;
  const CutOptions part{.decode = {.times = {{run[run.size() / 2].time, run[run.size() / 2 + 3000].time}}}};
  const TempDir folder;
  EXPECT_THAT(write_bundle(whole, {part, true}, folder / "a.tar.zst"), testing::IsEmpty());
  EXPECT_TRUE(same_text(branches(Trace::open(folder / "a.tar.zst"), part), branches(whole, part)));

  const auto members = [&](bool only_used) {
    const std::string path = folder / (only_used ? "used.tar.zst" : "all.tar.zst");
    write_bundle(open_case("bts-multi"), {CutOptions{.filter = {.comms = {"raytrace"}}}, only_used}, path);
    return test::run({"tar", "-tf", path}).out;
  };
  EXPECT_GT(split_lines(members(false)).size(), 3U);
  EXPECT_EQ(split_lines(members(true)).size(), 3U) << "the manifest, the recording and raytrace";
}

TEST(CutWarns, OfThreadsThatChangeCpu) {
  const TempDir folder;
  for (const auto& [name, warnings] : {std::pair("pt-stacks-migrate", 1U), std::pair("pt-cyc", 0U)}) {
    const Trace trace = open_case(name);
    cut(trace, {.decode = {.times = parse_times(trace, "50%-60%")}}, folder / name);
    EXPECT_EQ(trace.warnings().size(), warnings) << name;
  }
}

TEST(CutRefuses, WhatItCannotChoose) {
  const TempDir folder;
  const std::string path = folder / "piece.data";
  EXPECT_THROW(cut(open_case("bts-thread"), {.decode = {.times = {{1, 2}}}}, path), CannotAnswer);
  EXPECT_THROW(cut(open_case("pt-thread"), {.decode = {.cpus = {0}}}, path), CannotAnswer);
  EXPECT_THROW(cut(open_case("pt-cpu"), {.decode = {.times = {{1, 2}}}}, path), CannotAnswer);
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace ptdecode::test

#include "ptdecode/inject.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Lines = std::vector<std::string>;

/// Samples of equal times may come in any order.
Lines perf_script(const std::string& path, const std::string& options) {
  const std::string command = "perf script --ns --symfs \"$1\" " + options;
  const bool pipe = PerfData::open(path)->shape().pipe;
  const Outcome perf =
      run({"sh", "-c", pipe ? "cat \"$0\" | " + command + " -i -" : command + " -i \"$0\"", path, sim::symfs_path()});
  EXPECT_EQ(perf.status, 0) << perf.err;
  EXPECT_THAT(perf.err, testing::Not(HasSubstr("out of order")));
  Lines lines = split_lines(perf.out);
  std::sort(lines.begin(), lines.end());
  return lines;
}

void expect_same(const Lines& got, const Lines& expected) {
  ASSERT_THAT(expected, testing::Not(IsEmpty()));
  const auto [left, right] = std::mismatch(got.begin(), got.end(), expected.begin(), expected.end());
  EXPECT_EQ(left == got.end() ? "" : *left, right == expected.end() ? "" : *right);
  EXPECT_EQ(got.size(), expected.size());
}

size_t count_records(const PerfData& data, u32 type) {
  size_t count = 0;
  for (size_t number = 0; number < data.record_count(); ++number) count += data.record_type(number) == type;
  return count;
}

class Inject : public testing::Test {
 protected:
  std::unique_ptr<PerfData> inject_from(const std::string& path, const InjectOptions& options) {
    inject(Trace::open(path, {.symfs = sim::symfs_path()}), options, output_);
    return PerfData::open(output_);
  }

  TempDir folder_;
  const std::string output_ = folder_ / "injected.data";
};

struct InjectScenario {
  const char* name;
  const char* recording;
  const char* itrace;
  const char* fields;
};

class InjectedFile : public Inject, public testing::WithParamInterface<InjectScenario> {};

TEST_P(InjectedFile, GivesPerfTheSamplesThatItDecodesItself) {
  const std::string input = sim::perf_data_path(GetParam().recording);
  const std::string fields = std::string("-F ") + GetParam().fields;
  const auto injected = inject_from(input, {.itrace = GetParam().itrace});
  EXPECT_THAT(injected->warnings(), IsEmpty());
  EXPECT_THAT(injected->aux_buffers(), IsEmpty());
  expect_same(perf_script(output_, fields), perf_script(input, fields + " --itrace=" + GetParam().itrace));
}

INSTANTIATE_TEST_SUITE_P(Inject, InjectedFile,
                         testing::Values(InjectScenario{"Branches", "pt-cpu", "b",
                                                        "hw:comm,tid,cpu,time,event,ip,sym,dso,addr"},
                                         InjectScenario{"BranchStacks", "pt-nopie", "i1000il16",
                                                        "comm,tid,cpu,time,period,event,ip,sym,brstack"},
                                         InjectScenario{"CallChains", "pt-cyc", "i1000ig4", "tid,time,ip,sym"},
                                         InjectScenario{"Timeless", "pt-thread", "i500i", "comm,tid,ip,sym,dso"},
                                         InjectScenario{"Processes", "pt-multi", "i1000i", "comm,tid,cpu,ip,sym,dso"},
                                         InjectScenario{"Kernel", "pt-kernel", "i1000i", "comm,tid,cpu,ip,sym"},
                                         InjectScenario{"Ptwrite", "pt-ptwrite", "w", "tid,time,event,ip,synth"},
                                         InjectScenario{"Power", "pt-power", "p", "cpu,event,synth"},
                                         InjectScenario{"CoreSight", "etm4-thread", "i1000i", "tid,ip,sym,dso"}),
                         [](const auto& info) { return info.param.name; });

TEST_F(Inject, SamplesWithoutATimeDoNotOvertakeTimedSideband) {
  inject_from(sim::perf_data_path("pt-cyc"), {.itrace = "Zi1000i"});
  EXPECT_THAT(perf_script(output_, "-F comm,ip,dso"), testing::Contains(testing::ContainsRegex("worker .*/worker")));
}

TEST_F(Inject, WritesThePipeLayoutToStandardOutput) {
  const std::string input = sim::perf_data_path("pt-nopie");
  const Outcome tool = run({PTDECODE_TOOL, "inject", "--itrace=i1000il4", "--symfs", sim::symfs_path(), "-i", input});
  ASSERT_EQ(tool.status, 0) << tool.err;
  write_file(folder_ / "pipe", tool.out);
  inject_from(input, {.itrace = "i1000il4"});
  const std::string fields = "-F comm,tid,time,event,ip,sym,brstack";
  expect_same(perf_script(folder_ / "pipe", fields), perf_script(output_, fields));
}

TEST_F(Inject, TheBytesDoNotDependOnTheNumberOfThreads) {
  inject_from(sim::perf_data_path("pt-multi"), {.itrace = "bi100il8", .decode = {.jobs = 1}});
  const std::string alone = read_file(output_);
  inject_from(sim::perf_data_path("pt-multi"), {.itrace = "bi100il8", .decode = {.jobs = 3}});
  EXPECT_TRUE(read_file(output_) == alone);
}

TEST_F(Inject, SelectingACpuKeepsAllSideband) {
  const std::string input = sim::perf_data_path("pt-multi");
  const auto injected = inject_from(input, {.itrace = "i1000i", .decode = {.cpus = {1}}});
  EXPECT_EQ(count_records(*injected, PERF_RECORD_MMAP2), count_records(*PerfData::open(input), PERF_RECORD_MMAP2));
  EXPECT_THAT(perf_script(output_, "-F cpu"),
              testing::AllOf(testing::Not(IsEmpty()), testing::Each(HasSubstr("[001]"))));
}

TEST_F(Inject, AddsBranchStacksToRecordedSamplesAndRemovesTheirAuxData) {
  const std::string input = sim::perf_data_path("pt-sample");
  const auto injected = inject_from(input, {.itrace = "L8"});
  EXPECT_THAT(injected->warnings(), IsEmpty());
  EXPECT_EQ(count_records(*injected, PERF_RECORD_SAMPLE), count_records(*PerfData::open(input), PERF_RECORD_SAMPLE));
  for (const Event& event : injected->events()) {
    EXPECT_EQ(event.attr.sample_type & PERF_SAMPLE_AUX, 0U);
    EXPECT_EQ(event.attr.aux_sample_size, 0U);
  }
  const Lines lines = perf_script(output_, "-F tid,time,ip,brstack");
  EXPECT_THAT(lines, testing::Contains(HasSubstr("/0x")));
  expect_same(lines, perf_script(input, "-F tid,time,ip,brstack --itrace=L8"));
}

TEST_F(Inject, StripLeavesOnlySynthesizedSamples) {
  const auto injected = inject_from(sim::perf_data_path("pt-sample"), {.itrace = "i100i", .strip = true});
  EXPECT_EQ(count_records(*injected, PERF_RECORD_SWITCH) + count_records(*injected, PERF_RECORD_SWITCH_CPU_WIDE), 0U);
  EXPECT_THAT(perf_script(output_, "-F event"),
              testing::AllOf(testing::Not(IsEmpty()), testing::Each(HasSubstr("instructions"))));
}

TEST_F(Inject, ALargeHeaderAndEventsWithoutIdentifierSurvive) {
  RecordingBuilder recording;
  recording.event("cycles", 0, 0, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME).thread(7).at(1).comm("demo");
  for (u64 cpu = 1; cpu < 4096; ++cpu) recording.ids().push_back(1000 + cpu);
  write_file(folder_ / "wide.data", recording.at(2).sample({.ip = 0xabc}).file());
  EXPECT_EQ(inject_from(folder_ / "wide.data", {.itrace = "i"})->events().at(0).ids.size(), 4096U);
  expect_same(perf_script(output_, "-F comm,tid,time,ip"), perf_script(folder_ / "wide.data", "-F comm,tid,time,ip"));
}

TEST_F(Inject, NewEventsDoNotOverrunTheRecordsOfManyCpus) {
  const std::string input = sim::perf_data_path("pt-256cpu");
  const auto injected = inject_from(input, {.itrace = "i1000ixwp"});
  EXPECT_THAT(injected->warnings(), IsEmpty());
  EXPECT_EQ(count_records(*injected, PERF_RECORD_FORK), count_records(*PerfData::open(input), PERF_RECORD_FORK));
  EXPECT_EQ(perf_script(output_, "-F tid").size(), count_records(*injected, PERF_RECORD_SAMPLE));
}

TEST_F(Inject, AutoFdoReadsAFileWithoutTheHardwareIndex) {
  inject_from(sim::perf_data_path("pt-nopie"), {.itrace = "i100il64", .strip = true, .hardware_index = false});
  const std::string profile = folder_ / "profile.afdo";
  const Outcome create = run({"create_gcov", "--binary=" + (sim::symfs_path() / "opt/demo/worker-nopie").string(),
                              "--profile=" + output_, "--gcov=" + profile, "-gcov_version=2"});
  ASSERT_EQ(create.status, 0) << create.err;
  Lines hottest;
  for (const std::string& line : split_lines(run({"dump_gcov", "-gcov_version=2", profile}).out)) {
    if (!line.starts_with(' ') && hottest.size() < 4) hottest.push_back(line.substr(0, line.find(" total:")));
  }

  // AutoFDO weighs source lines, not instructions, so its order among functions of like weight is its own.
  std::vector<sim::TrueFunction> functions = sim::load_truth("pt-nopie").functions;
  std::erase_if(functions, [](const auto& function) { return !function.binary.ends_with("worker-nopie"); });
  std::sort(functions.begin(), functions.end(), [](auto& a, auto& b) { return a.instructions > b.instructions; });
  EXPECT_THAT(hottest, testing::UnorderedElementsAre(functions.at(0).name, functions.at(1).name, functions.at(2).name,
                                                     functions.at(3).name));
}

TEST_F(Inject, MakesASeekableFileOfAPipe) {
  constexpr double kCpus = 4;  // each leaves part of a period over
  inject_from(sim::perf_data_path("pt-pipe"), {.itrace = "i1000i"});
  EXPECT_NEAR(perf_script(output_, "-F tid").size(), sim::load_truth("pt-pipe").instructions / 1000.0, kCpus);
}

TEST_F(Inject, AFailedOrCancelledRunLeavesTheOldFile) {
  const Trace trace = open_case("pt-cpu");
  const std::atomic<bool> cancel = true;
  write_file(output_, "old");
  EXPECT_THROW(inject(trace, {.itrace = "i10m"}, output_), std::runtime_error);
  inject(trace, {.itrace = "b", .decode = {.cancel = &cancel}}, output_);
  EXPECT_EQ(read_file(output_), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
  EXPECT_THROW(inject(trace, {.itrace = "b"}, "/dev/full"), std::runtime_error);
}

}  // namespace
}  // namespace ptdecode::test

// Reports, calls and stacks of several recordings are the sums of those of each.
#include "ptdecode/recording_set.h"

#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>

#include "ptdecode/calls.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Strings = std::vector<std::string>;
using Weights = std::map<std::string, std::uint64_t>;

std::string path(const char* name) { return sim::perf_data_path(name); }

Outcome run_on_all(Strings arguments, const Strings& paths) {
  arguments.insert(arguments.begin(), PTDECODE_TOOL);
  arguments.insert(arguments.end(), {"--symfs", sim::symfs_path()});
  arguments.insert(arguments.end(), paths.begin(), paths.end());
  return run(arguments);
}

Weights folded_weights(const std::string& text) {
  Weights weights;
  for (const std::string& line : split_lines(text)) {
    weights[line.substr(0, line.rfind(' '))] += std::stoull(line.substr(line.rfind(' ')));
  }
  return weights;
}

Weights call_weights(const std::string& text) {
  Weights weights;
  const auto profile = nlohmann::json::parse(text);
  for (const auto& row : profile["functions"]) {
    for (const char* column : {"calls", "tail_calls", "local_calls", "whole_calls", "instructions", "total", "self"}) {
      weights[row["function"].dump() + row["binary"].dump() + column] += row[column].get<std::uint64_t>();
    }
  }
  return weights;
}

Weights report_weights(const std::string& text) {
  Weights weights;
  const auto report = nlohmann::json::parse(text);
  for (const auto& event : report["events"]) {
    for (const auto& row : event["rows"]) {
      const std::string key = event["event"].dump() + row["comm"].dump() + row["dso"].dump() + row["symbol"].dump();
      weights[key] += row["period"].get<std::uint64_t>();
      weights[key + "children"] += row.value("children_period", std::uint64_t{0});
    }
  }
  return weights;
}

struct Job {
  Strings command;
  Weights (*weights)(const std::string&);
};

std::vector<Job> jobs() {
  return {{{"export", "--format", "folded", "-o", "-"}, folded_weights},
          {{"export", "--format", "folded", "-o", "-", "--weight", "time", "--time", "50%/2"}, folded_weights},
          {{"calls", "--format", "json"}, call_weights},
          {{"report", "--format", "json", "--itrace=i100ib"}, report_weights},
          {{"report", "--format", "json", "--itrace=i100ig"}, report_weights}};
}

TEST(RecordingSet, AddsUpInAnyOrder) {
  const Strings paths{path("pt-raytrace"), path("pt-multi"), path("etm4-cpu")};
  for (const Job& job : jobs()) {
    SCOPED_TRACE(testing::PrintToString(job.command));
    Weights expected;
    for (const std::string& one : paths) {
      for (const auto& [key, weight] : job.weights(run_on_all(job.command, {one}).out)) expected[key] += weight;
    }
    ASSERT_GT(expected.size(), 10);
    const Outcome all = run_on_all(job.command, paths);
    EXPECT_EQ(job.weights(all.out), expected) << all.err;
    EXPECT_TRUE(run_on_all(job.command, {paths.rbegin(), paths.rend()}).out == all.out);
  }
}

TEST(RecordingSet, GivesTheSameForAnyJobs) {
  const Strings paths{path("pt-raytrace"), path("pt-overflow"), "/absent", path("pt-raytrace"), path("etm4-cpu")};
  for (Strings command :
       {jobs()[0].command, jobs()[2].command, jobs()[4].command, Strings{"export", "--format", "counts", "-o", "-"}}) {
    SCOPED_TRACE(testing::PrintToString(command));
    command.insert(command.end(), {"--jobs", "1"});
    const Outcome alone = run_on_all(command, paths);
    command.back() = "4";
    const Outcome side_by_side = run_on_all(command, paths);
    EXPECT_EQ(alone.status, 0);
    EXPECT_TRUE(side_by_side.out == alone.out);
    EXPECT_EQ(side_by_side.err, alone.err);
    EXPECT_THAT(alone.err, HasSubstr("shows where"));
  }
}

TEST(RecordingSet, BadFilesAndCopiesAreReportedAndLeftOut) {
  const TempDir folder;
  std::filesystem::copy(path("pt-raytrace"), folder / "a.data");
  std::filesystem::copy(path("pt-raytrace"), folder / "b.data");
  write_file(folder / "junk", "no recording");
  for (const Job& job : jobs()) {
    SCOPED_TRACE(testing::PrintToString(job.command));
    const Outcome outcome = run_on_all(job.command, {folder / "junk", folder / "b.data", folder / "a.data"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(split_lines(outcome.err), ElementsAre(testing::ContainsRegex("b.data: .* same recording as .*a.data"),
                                                      testing::ContainsRegex("skipped: .*junk")));
    EXPECT_TRUE(outcome.out == run_on_all(job.command, {folder / "a.data"}).out);

    const Outcome none = run_on_all(job.command, {folder / "junk", folder / "absent"});
    EXPECT_EQ(none.status, 2);
    EXPECT_THAT(none.err, HasSubstr("none of the files"));
  }
}

TEST(RecordingSet, ARecordingThatFailsMidwayLeavesNothing) {
  Strings skipped;
  RecordingSet set{{path("pt-multi"), path("pt-raytrace")}, {sim::symfs_path()}};
  CallOptions options;
  options.decode.progress = [&](std::uint64_t done, std::uint64_t total) {
    if (skipped.empty() && done > total / 2) throw std::runtime_error("the disk failed");
  };
  EXPECT_THAT([&] { measure_calls(set, options); }, ThrowsMessage<std::runtime_error>(HasSubstr("the disk failed")));

  set.skip = [&](const std::string& cause) { skipped.push_back(cause); };
  EXPECT_EQ(measure_calls(set, options).instructions, sim::load_truth("pt-raytrace").instructions);
  EXPECT_THAT(skipped, ElementsAre(path("pt-multi") + ": the disk failed"));
}

TEST(RecordingSet, TheSlowestCallsNameTheirRecordings) {
  const RecordingSet set{{path("pt-stacks-slow"), path("pt-stacks-tail"), path("pt-stacks-migrate")},
                         {sim::symfs_path()}};
  const CallOptions options{.function = "spin"};
  std::vector<Call> each;
  for (const std::string& one : set.paths) {
    for (Call call : measure_calls(Trace::open(one, set.open), options).slowest) {
      call.recording = one;
      each.push_back(std::move(call));
    }
  }
  std::ranges::sort(each, [](const Call& a, const Call& b) {
    return std::tie(b.duration, a.recording) < std::tie(a.duration, b.recording);
  });
  const CallProfile all = measure_calls(set, options);
  ASSERT_EQ(all.slowest.size(), 10);
  for (size_t rank = 0; rank < all.slowest.size(); ++rank) {
    EXPECT_EQ(all.slowest[rank].duration, each[rank].duration);
    EXPECT_EQ(all.slowest[rank].recording, each[rank].recording);
  }
  EXPECT_EQ(all.functions.at(0).max, each[0].duration);
  EXPECT_THAT(run_on_all({"calls", "--function", "spin"}, set.paths).out, HasSubstr("in " + each[0].recording));
}

TEST(RecordingSet, WhatDoesNotAddUpIsRefused) {
  const Strings mixed{path("pt-raytrace"), path("pt-thread")};  // the second has no timestamps
  EXPECT_THAT(run_on_all({"calls"}, mixed).err, HasSubstr("only some of the traces have timestamps"));
  EXPECT_THAT(run_on_all({"export", "--format", "html", "-o", "-"}, mixed).err, HasSubstr("one recording"));
  EXPECT_THAT(run_on_all({"report", "--itrace=i100id"}, mixed).err, HasSubstr("one recording"));
  EXPECT_EQ(split_lines(run_on_all({"report", "--sort", "colour"}, mixed).err).size(), 1);

  const Outcome by_time = run_on_all({"export", "--format", "folded", "-o", "-", "--weight", "time"}, mixed);
  EXPECT_THAT(by_time.err, HasSubstr("weighted by instructions"));
  EXPECT_TRUE(by_time.out == run_on_all({"export", "--format", "folded", "-o", "-"}, mixed).out);
}

}  // namespace
}  // namespace ptdecode::test

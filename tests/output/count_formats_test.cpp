// The formats that are made of counts, as their real consumers read them.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "analysis/counts/counts_file.h"
#include "session/binaries/binary.h"
#include "session/binaries/build_id.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// BOLT goes by the name that it is called with, so Debian's perf2bolt-19 is not perf2bolt.
const std::string kLlvm = "/usr/lib/llvm-19/bin/";

std::string program(const std::string& name) { return sim::symfs_path() / "opt/demo" / name; }

std::string output_of(const std::vector<std::string>& command) {
  const test::Outcome outcome = test::run(command);
  EXPECT_EQ(outcome.status, 0) << command[0] << ": " << outcome.err;
  return outcome.out;
}

/// The number of the first line of a sample program's source that has `text`.
size_t line_of(const std::string& file, const std::string& text) {
  const std::string source = test::read_file(PTDECODE_SOURCE "/tests/sim/programs/" + file);
  const size_t at = source.find(text);
  EXPECT_NE(at, std::string::npos) << text;
  return std::count(source.begin(), source.begin() + std::min(at, source.size()), '\n') + 1;
}

std::string hottest_function(const sim::Truth& truth, const std::string& binary) {
  const auto weight = [&](const sim::TrueFunction& one) { return one.binary.ends_with(binary) ? one.instructions : 0; };
  const auto cooler = [&](const auto& a, const auto& b) { return weight(a) < weight(b); };
  return std::max_element(truth.functions.begin(), truth.functions.end(), cooler)->name;
}

struct FlatRow {
  double self = 0;
  u64 calls = 0;
};

std::map<std::string, FlatRow> flat_profile(const std::string& gprof, const std::string& binary,
                                            const std::string& gmon) {
  std::map<std::string, FlatRow> rows;
  for (const std::string& line : test::split_lines(output_of({gprof, "-b", "-p", binary, gmon}))) {
    std::istringstream words(line);
    double share = 0;
    double cumulative = 0;
    FlatRow row;
    if (!(words >> share >> cumulative >> row.self)) continue;
    words >> row.calls;
    rows[line.substr(line.rfind(' ') + 1)] = row;
  }
  return rows;
}

class Formats : public testing::Test {
 protected:
  test::Outcome try_export(const std::string& input, std::vector<std::string> options) const {
    options.insert(options.begin(), {PTDECODE_TOOL, "export", input, "--symfs", sim::symfs_path(), "-o", profile_});
    return test::run(options);
  }

  void export_case(const std::string& name, const std::string& format, const std::string& binary) const {
    const test::Outcome outcome = try_export(sim::perf_data_path(name), {"--format", format, "--binary", binary});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
  }

  /// Saved counts that no recording in the corpus could give.
  std::string invent(const BinaryCounts& binary) const {
    const std::string hash(16, 'x');
    test::write_file(folder_ / "counts", counts::encode({{hash, hash}}, {binary}));
    return folder_ / "counts";
  }

  test::TempDir folder_;
  std::string profile_ = folder_ / "profile";
  std::string result_ = folder_ / "result";
  std::string nopie_ = program("worker-nopie");
};

TEST_F(Formats, BoltRewritesAProgramThatStillRuns) {
  const sim::Truth truth = sim::load_truth("pt-nopie");
  export_case("pt-nopie", "bolt", nopie_);
  output_of({kLlvm + "perf2bolt", "--pa", "-p", profile_, "-o", result_, nopie_});
  const std::string fdata = test::read_file(result_);
  EXPECT_THAT(fdata, HasSubstr(fmt::format("0 [unknown] 0 1 compare/1 0 0 {}\n", truth.function("compare").calls)));
  EXPECT_THAT(fdata, ContainsRegex(fmt::format("1 run/1 [0-9a-f]+ 1 work/1 0 0 {}\n", truth.function("work").calls)));

  const std::string rewritten = folder_ / "rewritten";
  EXPECT_THAT(output_of({kLlvm + "llvm-bolt", nopie_, "-o", rewritten, "-data", result_, "-reorder-blocks=ext-tsp",
                         "-reorder-functions=cdsort", "-split-functions"}),
              ContainsRegex("reordering modified layout of [1-9]"));
  EXPECT_EQ(output_of({rewritten, "2", "30", "7"}), output_of({nopie_, "2", "30", "7"}));
}

TEST_F(Formats, BoltReadsAPositionIndependentProgram) {
  export_case("bts-thread", "bolt", program("worker"));
  output_of({kLlvm + "perf2bolt", "--pa", "-p", profile_, "-o", result_, program("worker")});
  const u64 calls = sim::load_truth("bts-thread").function("interpret").calls;
  EXPECT_THAT(test::read_file(result_), HasSubstr(fmt::format(" 1 interpret/1 0 0 {}\n", calls)));
}

TEST_F(Formats, Perf2boltGetsFromThePerfLinkWhatItGetsFromPerf) {
  // perf2bolt cannot pass --symfs on.
  const fs::path cache = folder_ / "cache";
  std::map<std::string, fs::path> entries;
  for (const sim::TrueFunction& function : sim::load_truth("pt-nopie").functions) {
    if (function.binary.starts_with('/')) entries[function.binary] = sim::symfs_path() / function.binary.substr(1);
  }
  for (const auto& [name, file] : entries) {
    test::write_file(cache / ".build-id" / build_id_path(open_binary(file)->build_id()) / "elf", test::read_file(file));
  }
  test::write_file(folder_ / "config", "[buildid]\ndir = " + cache.string() + "\n");
  const auto convert = [&](const std::string& path) {
    output_of({"env", "PATH=" + path, "PERF_BUILDID_DIR=" + cache.string(),
               "PERF_CONFIG=" + (folder_ / "config").string(), kLlvm + "perf2bolt", "-p",
               sim::perf_data_path("pt-nopie"), "--itrace=i100il64", "-o", result_, nopie_});
    return test::read_file(result_);
  };
  const std::string ours =
      convert(fs::path(PTDECODE_TOOL).parent_path() / "perf-link");  // with no perf to fall back on
  EXPECT_THAT(ours, HasSubstr(" 1 compare/1 0 0 "));
  EXPECT_EQ(ours, convert("/usr/bin:/bin"));
}

TEST_F(Formats, LlvmProfgenFindsTheHottestFunctionAndItsCalls) {
  for (const auto& [name, binary] : {std::pair{"pt-nopie", "worker-nopie"}, std::pair{"bts-thread", "worker"},
                                     std::pair{"etm4-thread", "worker-a64"}}) {
    const sim::Truth truth = sim::load_truth(name);
    export_case(name, "llvm", program(binary));
    output_of({kLlvm + "llvm-profgen", "--binary=" + program(binary), "--unsymbolized-profile=" + profile_,
               "--format=text", "--output=" + result_});
    const std::string text = test::read_file(result_);
    EXPECT_THAT(text, StartsWith(hottest_function(truth, binary) + ":")) << name;
    for (const char* function : {"compare", "descend"}) {
      EXPECT_THAT(text, ContainsRegex(fmt::format("\n{}:[0-9]+:{}\n", function, truth.function(function).calls)))
          << name;
    }
  }
}

TEST_F(Formats, AutoFdoFindsTheHottestFunctionAndItsCalls) {
  const sim::Truth truth = sim::load_truth("pt-nopie");
  export_case("pt-nopie", "autofdo", nopie_);
  const std::string binary = "--binary=" + nopie_;
  const std::string profile = "--profile=" + profile_;
  output_of({"create_llvm_prof", "--profiler=text", binary, profile, "--format=text", "--out=" + result_});
  EXPECT_THAT(test::read_file(result_), StartsWith(hottest_function(truth, "worker-nopie") + ":"));
  output_of({"create_gcov", "--profiler=text", binary, profile, "--gcov=" + result_, "-gcov_version=2"});
  EXPECT_THAT(output_of({"dump_gcov", "-gcov_version=2", result_}),
              ContainsRegex(fmt::format("descend total:[0-9]+ head:{}\n", truth.function("descend").calls)));
}

TEST_F(Formats, GprofShowsTheTrueInstructionsAndCalls) {
  for (const auto& [name, binary, gprof] :
       {std::tuple{"pt-raytrace", "raytrace", "gprof"}, std::tuple{"pt-i386", "worker-i386", "i686-linux-gnu-gprof"},
        std::tuple{"etm4-raytrace", "raytrace-a64", "aarch64-linux-gnu-gprof"},
        std::tuple{"etm4-a32", "worker-a32", "arm-linux-gnueabihf-gprof"}}) {
    export_case(name, "gmon", program(binary));
    std::map<std::string, FlatRow> rows = flat_profile(gprof, program(binary), profile_);
    size_t compared = 0;
    for (const sim::TrueFunction& function : sim::load_truth(name).functions) {
      // gprof has no calls from other binaries, shows recursion apart, and ignores names with dots.
      if (!function.binary.ends_with(binary) || function.name.find_first_of("[._") == 0) continue;
      if (function.name.find('.') != std::string::npos) continue;
      EXPECT_EQ(rows[function.name].self, function.instructions) << name << " " << function.name;
      if (std::string_view("compare main descend trace_ray").find(function.name) == std::string::npos) {
        EXPECT_EQ(rows[function.name].calls, function.entries) << name << " " << function.name;
        ++compared;
      }
    }
    EXPECT_GE(compared, 4) << name;
  }
}

TEST_F(Formats, GprofGetsLargeCountsAndDistantCodeInASmallFile) {
  const std::string far = folder_ / "far";
  test::write_file(folder_ / "far.s",
                   ".globl _start, distant\n.type _start, @function\n.type distant, @function\n"
                   "_start: call distant\n.size _start, 5\n"
                   ".section .far, \"ax\"\ndistant: ret\nnop\n.size distant, 2\n"
                   ".globl last\nlast: ret\n");  // gprof takes the last symbol to end with .text
  output_of({"gcc", "-nostdlib", "-static", "-Wl,--build-id,-Ttext=0x401000,--section-start=.far=0x40401000", "-o", far,
             folder_ / "far.s"});
  const auto rows_for = [&](u64 runs, u64 calls, const std::string& warning) {
    const std::string input = invent({open_binary(far)->build_id(),
                                      {"/far"},
                                      {{0x401000, 0x401000, false, 3}, {0x40401000, 0x40401000, false, runs}},
                                      {{0x401000, 0x40401000, BranchCount::Kind::Call, calls}}});
    EXPECT_THAT(try_export(input, {"--format", "gmon", "--binary", far}).err, ContainsRegex(warning));
    EXPECT_LT(fs::file_size(profile_), 10000);
    return flat_profile("gprof", far, profile_);
  };
  std::map<std::string, FlatRow> rows = rows_for(10'000'001, 5'000'000'000, "^$");
  EXPECT_EQ(rows["_start"].self, 3);
  EXPECT_EQ(rows["distant"].self, 10'000'001);
  EXPECT_EQ(rows["distant"].calls, 5'000'000'000);
  EXPECT_EQ(rows_for(5'000'000'000, 1, "units of 1000 instructions")["distant"].self, 5'000'000);
}

TEST_F(Formats, LcovReadsLinesFunctionsAndBranches) {
  constexpr u64 kPixels = 12 * 12;
  for (const auto& [name, binary] : {std::pair{"pt-raytrace", "raytrace"}, std::pair{"bts-raytrace", "raytrace"},
                                     std::pair{"etm4-raytrace", "raytrace-a64"}}) {
    SCOPED_TRACE(name);
    export_case(name, "lcov", program(binary));
    output_of({"lcov", "-q", "--rc", "lcov_branch_coverage=1", "-a", profile_, "-o", result_});
    const std::string text = test::read_file(result_);
    const auto line = [](const char* source) { return line_of("raytrace.c", source); };
    EXPECT_THAT(text, HasSubstr(fmt::format("\nDA:{},{}\n", line("picture[i] = (int)"), kPixels)));
    EXPECT_THAT(text, HasSubstr(fmt::format("\nDA:{},{}\n", line("blurred[i] = "), kPixels - 2 * 12)));
    EXPECT_THAT(text, HasSubstr(fmt::format("\nFN:{},crc32\n", line("unsigned crc32"))));
    const sim::Truth truth = sim::load_truth(name);
    for (const char* function : {"trace_ray", "find_nearest_hit", "crc32"}) {
      EXPECT_THAT(text, HasSubstr(fmt::format("\nFNDA:{},{}\n", truth.function(function).entries, function)));
    }
    const std::string loop = fmt::format("BRDA:{},[0-9]", line("i < size * size; i++"));
    EXPECT_THAT(text, ContainsRegex(fmt::format("{0},0,1\n{0},1,{1}\n", loop, kPixels - 1)));
  }
}

TEST_F(Formats, LcovListsWhatNeverRanAndFindsBinariesOfSavedCounts) {
  ASSERT_EQ(try_export(sim::perf_data_path("pt-stacks-tail"), {"--format", "counts"}).status, 0);
  fs::rename(profile_, result_);
  ASSERT_EQ(try_export(result_, {"--format", "lcov"}).status, 0);
  const std::string all = test::read_file(profile_);
  export_case("pt-stacks-tail", "lcov", program("stacks"));
  const std::string own = test::read_file(profile_);
  EXPECT_NE(all.find(own), std::string::npos);
  EXPECT_THAT(own, HasSubstr(fmt::format("\nDA:{},0\n", line_of("stacks.cpp", "throw "))));
  EXPECT_THAT(own, HasSubstr("\nFNDA:0,"));
  EXPECT_THAT(own, HasSubstr(",-\n"));

  output_of({"genhtml", "-q", "--no-source", "--branch-coverage", profile_, "-o", folder_ / "html"});
  size_t functions = 0;
  for (const std::string& line : test::split_lines(own)) functions += line.starts_with("FN:") ? 1 : 0;
  const test::Outcome summary = test::run({"lcov", "--summary", profile_});
  EXPECT_THAT(summary.out + summary.err, HasSubstr(fmt::format(" of {} functions", functions)));
}

TEST_F(Formats, TheWrongBinaryIsAClearErrorAndLeavesNoFile) {
  const auto error = [&](const std::vector<std::string>& options) {
    const test::Outcome outcome = try_export(sim::perf_data_path("pt-nopie"), options);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_FALSE(fs::exists(profile_));
    return outcome.err;
  };
  const std::string rebuilt = folder_ / "worker-nopie";
  fs::copy(program("worker"), rebuilt);
  EXPECT_THAT(error({"--format", "bolt", "--binary", rebuilt}),
              ContainsRegex("is another build.* ran with build id " + open_binary(nopie_)->build_id()));
  EXPECT_THAT(error({"--format", "llvm", "--binary", program("raytrace")}), HasSubstr("never ran"));
  EXPECT_THAT(error({"--format", "gmon", "--binary", folder_ / "absent"}), HasSubstr("absent"));
  EXPECT_THAT(error({"--format", "autofdo"}), HasSubstr("needs one --binary"));
  EXPECT_THAT(error({"--binary", nopie_, "--format", "counts"}),
              HasSubstr("--binary does not apply to --format counts"));
  EXPECT_THAT(error({"--format", "bold"}), HasSubstr("there is no format 'bold'"));
  EXPECT_THAT(error({}), HasSubstr("needs --format"));
}

TEST_F(Formats, ABinaryWithoutBuildIdIsKnownByItsPath) {
  const std::string bare = folder_ / "bare";
  output_of({"objcopy", "-R", ".note.gnu.build-id", nopie_, bare});
  const std::vector<std::string> options = {"--format", "bolt", "--binary", bare};
  EXPECT_EQ(try_export(invent({"", {"/bin/bare"}, {{0x401000, 0x401004, false, 7}}, {}}), options).status, 0);
  EXPECT_EQ(test::read_file(profile_), "F 401000 401004 7\n");
  EXPECT_THAT(try_export(invent({"ab", {"/bin/bare"}, {}, {}}), options).err, HasSubstr("it has no build id"));
}

TEST_F(Formats, TheNamedBinaryServesForDecodingToo) {
  const std::string text = output_of({PTDECODE_TOOL, "export", sim::perf_data_path("pt-raytrace"), "--format=bolt",
                                      "--binary", program("raytrace"), "-o", "-"});
  export_case("pt-raytrace", "bolt", program("raytrace"));
  EXPECT_EQ(text, test::read_file(profile_));
  EXPECT_THAT(text, Not(testing::IsEmpty()));
}

}  // namespace
}  // namespace ptdecode

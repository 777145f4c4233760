#include "ptdecode/report.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <sstream>

#include "output/report/pc_samples.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Arguments = std::vector<std::string>;
using Counts = std::map<u64, u64>;

const std::string kDemo = PTDECODE_SOURCE "/testdata/demo";

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Outcome run_report(const Arguments& arguments) { return run(Arguments{PTDECODE_TOOL, "report"} + arguments); }

Arguments demo(const std::string& file) { return {"-i", kDemo + "/" + file, "--symfs", kDemo + "/symfs"}; }

/// Without comments and blank lines, and with single spaces.
std::vector<std::string> rows(const std::string& text) {
  std::vector<std::string> kept;
  for (const std::string& line : split_lines(text)) {
    std::istringstream words(line);
    std::string row;
    for (std::string word; words >> word;) row += (row.empty() ? "" : " ") + word;
    if (!row.empty() && row[0] != '#') kept.push_back(row);
  }
  return kept;
}

/// perf's tip changes from run to run, and its order of equal weights with its memory's layout.
std::vector<std::string> sorted_lines(const std::string& text) {
  std::vector<std::string> lines = split_lines(text);
  std::erase_if(lines, [](const std::string& line) { return line == "#" || line.starts_with("# ("); });
  std::sort(lines.begin(), lines.end());
  return lines;
}

TEST(Report, PrintsWhatPerfPrints) {
  for (const Arguments& options : std::vector<Arguments>{{"--itrace=i10us"},
                                                         {"--itrace=bi100i", "-n"},
                                                         {"--itrace=cr", "--sort", "pid,cpu,sym"},
                                                         {"--itrace=i100i", "--sort", "addr,sym", "--percent-limit=1"},
                                                         {"--itrace=i100i", "--dsos", "raytrace"},
                                                         {"--itrace=i1usl"},
                                                         {"--itrace=i1usg", "-g", "none"}}) {
    SCOPED_TRACE(testing::PrintToString(options));
    const Outcome perf = run(Arguments{"perf", "report", "-f", "--stdio"} + demo("perf.data") + options);
    ASSERT_THAT(rows(perf.out), Not(IsEmpty())) << perf.err;
    EXPECT_EQ(sorted_lines(run_report(demo("perf.data") + options).out), sorted_lines(perf.out));
  }
}

TEST(Report, AgreesWithPerfOnARealRecordingOfSamples) {
  const TempDir folder;
  const std::string data = folder / "perf.data";
  const char* loop = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done";
  if (run({"perf", "record", "-N", "-e", "cpu-clock:u", "-g", "-o", data, "sh", "-c", loop}).status != 0) {
    GTEST_SKIP() << "perf may not record here";
  }
  const Arguments options{"-i", data, "--stdio", "-n", "--sort", "comm,dso", "--no-children", "-g", "none"};
  const Outcome perf = run(Arguments{"perf", "report"} + options);
  ASSERT_THAT(rows(perf.out), Not(IsEmpty()));
  EXPECT_THAT(rows(run_report(options).out), testing::UnorderedElementsAreArray(rows(perf.out)));
}

TEST(Report, DoesNotDependOnTheNumberOfThreads) {
  for (const char* file : {"perf.data", "bts.data", "coresight.data"}) {
    for (const char* itrace : {"--itrace=bi7ig", "--itrace=i50il"}) {
      const std::string alone = run_report(demo(file) + Arguments{itrace, "--jobs=1"}).out;
      EXPECT_THAT(rows(alone), Not(IsEmpty())) << file;
      EXPECT_EQ(run_report(demo(file) + Arguments{itrace, "--jobs=5"}).out, alone) << file << ' ' << itrace;
    }
  }
}

TEST(Report, CountsTheBranchesThatScriptPrints) {
  for (const char* file : {"perf.data", "bts.data", "coresight.data"}) {
    Counts printed;
    const Arguments script{PTDECODE_TOOL, "script", "--itrace=b", "-F", "ip"};
    for (const std::string& line : rows(run(script + demo(file)).out)) ++printed[std::stoull(line, nullptr, 16)];
    Counts counted;
    for (const std::string& row : rows(run_report(demo(file) + Arguments{"--itrace=b", "-n", "--sort=address"}).out)) {
      counted[std::stoull(row.substr(row.rfind(' ')), nullptr, 16)] = std::stoull(row.substr(row.find(' ')));
    }
    EXPECT_GT(printed.size(), 10) << file;
    EXPECT_EQ(counted, printed) << file;
  }
}

TEST(Report, ExplicitChildrenAreTrueWithoutGraphs) {
  const Arguments options = demo("perf.data") + Arguments{"--itrace=i1usg", "--sort=sym"};
  const std::vector<std::string> bare = rows(run_report(options + Arguments{"--children", "-g", "none"}).out);
  std::vector<std::string> graphed = rows(run_report(options).out);
  std::erase_if(graphed, [](const std::string& row) { return row.find("[.]") == std::string::npos; });
  EXPECT_THAT(bare, testing::UnorderedElementsAreArray(graphed));
  EXPECT_NE(bare, rows(run_report(options + Arguments{"-g", "none"}).out));
}

TEST(Report, SaysWhatToTryWhenThereAreNoSamples) {
  const Outcome outcome = run_report(demo("perf.data") + Arguments{"--itrace=i1000000000i"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("no samples to report: try a shorter period"));
}

TEST(Report, RefusesOptionsThatItCannotHonour) {
  for (const auto& [options, message] :
       std::vector<std::pair<Arguments, std::string>>{{{"--sort=colour"}, "cannot sort by 'colour'"},
                                                      {{"--sort=dso_from"}, "needs branch stacks"},
                                                      {{"-b"}, "no branch stacks"},
                                                      {{"--itrace=i1us", "-g", "flat"}, "no call chains"},
                                                      {{"-g", "fractal"}, "does not take 'fractal'"},
                                                      {{"-g", "flat", "--format=csv"}, "CSV cannot hold call graphs"},
                                                      {{"--percent-limit=101"}, "from 0 to 100"},
                                                      {{"--pc-samples=a"}, "needs --binary"},
                                                      {{"--pc-samples=a", "--binary=b"}, "does not go with --symfs"}}) {
    const Outcome outcome = run_report(demo("perf.data") + options);
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

/// Three samples of a recursive program, in two threads of one process.
class ReportScenario : public testing::Test {
 protected:
  ReportScenario() {
    RecordingBuilder recording;
    recording.event("cpu-clock", PERF_TYPE_SOFTWARE, 0,
                    RecordingBuilder::kSampleType | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN);
    recording.thread(7).at(1).comm("demo").mmap(0x1000, 0x1000, "//anon").fork(7, 8);
    recording.thread(7, 8).at(2).comm("=a,\"\x1b");
    const auto sample = [&](i32 tid, u64 period, std::vector<u64> chain) {
      const u64 ip = chain[0];
      chain.insert(chain.begin(), PERF_CONTEXT_USER);
      const Bytes words = bytes_of<u64>(chain);
      recording.thread(7, tid).at(100 - period).sample({.ip = ip, .period = period, .call_chain = words});
    };
    sample(7, 20, {0x1210, 0x1110, 0x1110, 0x1010});
    sample(7, 10, {0x1220, 0x1020});
    sample(8, 10, {0x1120, 0x1010});
    write_file(folder_ / "perf.data", recording.file());
    write_file(folder_ / "tmp/perf-7.map", "1000 100 main\n1100 100 walk\n1200 100 leaf\n");
  }

  std::string text(const Arguments& options) const {
    return run_report(Arguments{folder_ / "perf.data", "--symfs", folder_.path()} + options).out;
  }

  TempDir folder_;
};

TEST_F(ReportScenario, ChildrenCountRecursionOnce) {
  EXPECT_THAT(rows(text({"-s", "sym", "-g", "none", "-n"})),
              ElementsAre("100.00% 0.00% 0 [.] main", "75.00% 75.00% 2 [.] leaf", "75.00% 25.00% 1 [.] walk"));
}

TEST_F(ReportScenario, DrawsAGraph) {
  EXPECT_EQ(text({"-q", "-s", "tgid"}),
            "   100.00%   100.00%        7:demo   \n"
            "            |\n"
            "            ---main\n"
            "               |          \n"
            "               |--75.00%--walk\n"
            "               |          |          \n"
            "               |           --50.00%--walk\n"
            "               |                     leaf\n"
            "               |          \n"
            "                --25.00%--leaf\n"
            "\n\n\n");
}

TEST_F(ReportScenario, ListsChainsAboveTheThreshold) {
  EXPECT_THAT(rows(text({"-s", "cpu", "--no-children", "-g", "folded,0,caller,period"})),
              ElementsAre("100.00% 000", "20 main;walk;walk;leaf", "10 main;walk", "10 main;leaf"));
  EXPECT_THAT(rows(text({"-s", "cpu", "--no-children", "-g", "flat,30"})),
              ElementsAre("100.00% 000", "50.00%", "leaf", "walk", "walk", "main"));
  EXPECT_THAT(rows(text({"-s", "cpu", "--max-stack=1", "-g", "folded,count"})),
              ElementsAre("100.00% 100.00% 000", "2 leaf", "1 walk"));
}

TEST_F(ReportScenario, FiltersChooseRowsAndKeepTheTotal) {
  EXPECT_THAT(rows(text({"-s", "sym", "-g", "none", "--symbols=main"})), ElementsAre("100.00% 0.00% [.] main"));
  EXPECT_THAT(rows(text({"-s", "sym", "-g", "none", "--no-children", "--tid=8"})), ElementsAre("25.00% [.] walk"));
  EXPECT_THAT(rows(text({"-s", "sym", "-g", "none", "--percent-limit=80"})), ElementsAre("100.00% 0.00% [.] main"));
}

TEST_F(ReportScenario, NamesCannotControlTheTerminal) {
  EXPECT_THAT(rows(text({"-s", "tid", "-g", "none", "--no-children"})),
              ElementsAre("75.00% 7:demo", "25.00% 8:=a,\"\\x1b"));
}

TEST_F(ReportScenario, CsvVersion1) {
  EXPECT_EQ(text({"--format=csv", "-s", "tid,sym", "--no-children"}),
            "event,percent,samples,period,tid,thread,symbol,version\n"
            "cpu-clock,75.0000,2,30,7,demo,leaf,1\n"
            "cpu-clock,25.0000,1,10,8,\"'=a,\"\"\\x1b\",walk,1\n");
}

TEST_F(ReportScenario, JsonVersion1) {
  EXPECT_EQ(text({"--format=json", "-s", "sym", "-g", "50", "--percent-limit=80"}),
            R"({"format":"ptdecode-report","version":1,"chain_order":"caller","events":[
{"event":"cpu-clock","samples":3,"period":40,"rows":[
{"percent":0.0,"samples":0,"period":0,"children_percent":100.0,"children_samples":3,"children_period":40,)"
            R"("symbol":"main","chains":[{"samples":1,"period":20,"frames":["main","walk","walk","leaf"]}]}]}]}
)");
}

TEST_F(ReportScenario, ColoursPercentages) {
  std::string out;
  const ReportOptions options{.layout = {.sort = {"cpu"}, .quiet = true, .colour = true}, .call_graph = "none"};
  write_report(Trace::open(folder_ / "perf.data"), options, [&](std::string_view piece) { out += piece; });
  EXPECT_THAT(out, HasSubstr("\033[31m 100.00%\033[m  000"));
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

TEST(PcText, TakesFilesAsPeopleSaveThem) {
  using namespace std::string_view_literals;
  for (const std::string_view text : {
           "0x1a0 1234\n0xbeef 5\n"sv,
           "1A0\t1234\r\n\r\nBEEF\t5"sv,
           "1a0: 1000\rbeef: 5 # idle\r1a0: 234\r"sv,
           "\xef\xbb\xbf"
           "Address,Count\n\"0x1a0\",\"1,234\"\n,\n0xbeef,5.0\nTotal,1239\n"sv,
           "PC samples\ntaken 2024-05-01\n\nsep=;\n0x1a0;1 234\n0xbeef;5.0e+00\n"sv,
           "1a0,1.234E+03\nbeef,5E+00\n"sv,
           ",count,note,address\n0,1234,,1a0\n1,5,idle,beef\n"sv,
           "address\t\tcount\n  1a0\t1,234\n  beef\t5\n"sv,
       }) {
    EXPECT_EQ(report::parse_pc_text(text, "f").counts, (Counts{{0x1a0, 1234}, {0xbeef, 5}})) << text;
  }
}

TEST(PcText, NamesTheLineOfAnError) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"0x10 1\r\n\r\n0x1g 2\r\n", "f, line 3: expected an address in hex"},
           {"08zz 1\n0x10 1\n", "line 1: expected an address in hex"},
           {"address,count\nmain,1\n", "line 2: expected an address in hex"},
           {"0x10 1\n0x12\n", "line 2: the count is missing"},
           {"0x10 -1\n", "line 1: the count is not a whole"},
           {"0x10;1.234\n", "line 1: the count is not a whole"},
           {"0x10;1.23e+05\n", "line 1: the count is not a whole"},
           {"0x10,1,234\n", "line 1: there are more numbers"},
           {"8.00E+13,1\n", "line 1: a spreadsheet took the address"},
           {"0x10 18446744073709551615\n0x12 1\n", "line 2: the counts add up"},
           {std::string("\xff\xfe"
                        "1\0 \0002\0",
                        8),
            "f is no gmon.out, and is not UTF-8 text"},
           {"address,count\n", "has no line with"}}) {
    EXPECT_THAT(error_of([&text = text] { report::parse_pc_text(text, "f"); }), HasSubstr(message));
  }
}

class Gmon {
 public:
  Gmon(size_t address_size, bool big_endian) : address_size_(address_size), big_endian_(big_endian) {
    put(1, 4);
    bytes.append(12, '\0');
  }

  Gmon& histogram(u64 low, u64 high, const std::vector<u64>& bins) {
    put(0, 1), put(low, address_size_), put(high, address_size_), put(bins.size(), 4), put(100, 4);
    bytes.append("seconds").append(8, '\0').append("s");
    for (const u64 bin : bins) put(bin, 2);
    return *this;
  }

  Gmon& arc() {
    put(1, 1), put(0x100, address_size_), put(0x200, address_size_), put(9, 4);
    return *this;
  }

  std::string bytes = "gmon";

 private:
  void put(u64 value, size_t size) {
    for (size_t i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * (big_endian_ ? size - 1 - i : i));
  }

  size_t address_size_;
  bool big_endian_;
};

TEST(PcGmon, ReadsSeveralRangesOfAnyWidthAndByteOrder) {
  for (const size_t size : {4, 8}) {
    for (const bool big_endian : {false, true}) {
      Gmon file(size, big_endian);
      file.histogram(0x8000000, 0x8000006, {3, 0, 300}).arc().histogram(0x20000000, 0x20000004, {0, 7});
      const report::PcSamples samples = report::parse_gmon(file.bytes, "f", 2);
      EXPECT_EQ(samples.counts, (Counts{{0x8000000, 3}, {0x8000004, 300}, {0x20000002, 7}}));
      EXPECT_THAT(samples.warnings, IsEmpty());
    }
  }
}

TEST(PcGmon, FindsTheInstructionInBinsOfUnevenWidth) {
  // The range ends one byte after the last sample, so a sample at offset 2k lands in bin 2k * 3 / 7.
  const report::PcSamples samples = report::parse_gmon(Gmon(4, false).histogram(16, 23, {0, 4, 5}).bytes, "f", 2);
  EXPECT_EQ(samples.counts, (Counts{{20, 4}, {22, 5}}));
}

TEST(PcGmon, WarnsOfWhatIsInexact) {
  const std::string whole = Gmon(4, false).histogram(0, 64, {0xffff, 2}).bytes;
  const report::PcSamples cut = report::parse_gmon(whole.substr(0, whole.size() - 1), "f", 2);
  EXPECT_EQ(cut.counts, (Counts{{0, 0xffff}}));
  EXPECT_THAT(cut.warnings,
              ElementsAre(HasSubstr("byte 20 is cut short"), HasSubstr("32 bytes"), HasSubstr("full bin")));
  EXPECT_THAT(error_of([&] { report::parse_gmon(whole.substr(0, 30), "f", 2); }), HasSubstr("byte 20 is cut short"));
}

TEST(PcSamples, DamagedFilesGiveAnErrorOrBoundedCounts) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
  const std::string gmon = Gmon(8, false).histogram(16, 22, {1, 2, 3}).arc().bytes;
  for (int round = 0; round < 4000; ++round) {
    std::string bytes = round % 2 == 0 ? gmon : "address,count\n\"0x10\",\"1,234\"\n12;1.0e+00\n";
    for (int i = 0; i < 2; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    bytes.resize(bytes.size() - random() % 8);
    const std::string error = error_of([&] {
      const auto read = report::is_gmon(bytes) ? report::parse_gmon(bytes, "f", 2) : report::parse_pc_text(bytes, "f");
      EXPECT_LE(read.counts.size(), bytes.size() / 2);
    });
    EXPECT_TRUE(error == "no error" || error.starts_with('f')) << error;
  }
}

TEST(PcSamples, GroupsThumbCodeByFunctionLineAndAddress) {
  const TempDir folder;
  const std::string binary = folder / "firmware";
  write_file(folder / "firmware.s", R"(.thumb
.type _start, %function
_start: nop
  nop; nop
.size _start, 6
.type idle, %function
idle: wfi
.size idle, 2
.global _start
)");
  const Outcome built = run({"arm-linux-gnueabihf-gcc", "-g", "-nostdlib", "-static", "-Wl,-Ttext=0x8000000",
                             folder / "firmware.s", "-o", binary});
  ASSERT_EQ(built.status, 0) << built.err;
  write_file(folder / "text", "8000001 1\n8000002 2\n8000004 1\n8000007 5\nfffffffe 1\n");
  Gmon gmon(4, false);
  write_file(folder / "gmon.out", gmon.histogram(0x8000000, 0x8000008, {1, 2, 1, 5}).histogram(~1U, ~0U, {1}).bytes);

  for (const char* file : {"text", "gmon.out"}) {
    const Outcome outcome = run_report({"--pc-samples", folder / file, "--binary", binary, "--percent-limit=15"});
    EXPECT_THAT(rows(outcome.out),
                ElementsAre("50.00% 5 [.] idle", "40.00% 4 [.] _start", "50.00% 5 firmware.s:7 [.] idle",
                            "30.00% 3 firmware.s:4 [.] _start", "50.00% 5 0x8000006 firmware.s:7 [.] idle",
                            "20.00% 2 0x8000002 firmware.s:4 [.] _start"));
    EXPECT_THAT(outcome.err, HasSubstr("1 of 10 samples are outside the code"));
  }
}

}  // namespace
}  // namespace ptdecode::test

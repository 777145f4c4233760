#include "ptdecode/diff.h"

#include <gmock/gmock.h>

#include "analysis/diff/likeness.h"
#include "output/text/json.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/crash_program.h"
#include "tests/support/traced_program.h"

namespace ptdecode::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::StartsWith;
using testing::ThrowsMessage;
using Change = Difference::Change;

constexpr u64 kSteps = 27 * 4 * 3 + 3 * 4 * 1000;

const TracedProgram& old_build() {
  static const TracedProgram traced("loops.c", "", "", "cyc");
  return traced;
}

const TracedProgram& new_build() {
  static const TracedProgram traced("loops.c", "-DEDITED", "", "cyc seed=2");
  return traced;
}

Outcome run_diff(std::vector<std::string> arguments, const TracedProgram& before = old_build(),
                 const TracedProgram& after = new_build()) {
  arguments.insert(arguments.begin(), {PTDECODE_TOOL, "diff", before.path(), after.path(), "--old-symfs",
                                       before.symfs(), "--symfs", after.symfs()});
  return run(arguments);
}

/// The names of the rows whose instructions changed.
template <class Row>
std::vector<std::string> changed(const std::vector<Row>& rows) {
  std::vector<std::string> names;
  for (const Row& row : rows) {
    if (row.instructions.before != row.instructions.after) names.push_back(row.function);
  }
  return names;
}

class Resimulated : public testing::TestWithParam<std::pair<const char*, const char*>> {};

// Another seed gives other load addresses, interrupts, scheduling and clocks.
TEST_P(Resimulated, HasNoChangeInInstructions) {
  const auto& [command, settings] = GetParam();
  const TempDir folder;
  const std::string script = R"py(
import sys, pathlib
sys.path.append(sys.argv[1] + "/tests/sim")
from simulator import Simulator
build, work = pathlib.Path(sys.argv[2]), pathlib.Path(sys.argv[3])
simulator = Simulator(build, work, {"it": sys.argv[4]})
for seed in "12":
    simulator.record(work / seed, work / "symfs", f"run=it counts_only interrupt=3000 seed={seed} {sys.argv[5]}"))py";
  const std::string build = PTDECODE_CORPUS "/..";
  const Outcome outcome =
      run({"python3", "-B", "-c", script, PTDECODE_SOURCE, build, folder.path(), command, settings});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  ASSERT_NE(read_file(folder / "1/perf.data"), read_file(folder / "2/perf.data"));
  const auto trace = [&](const char* seed) { return Trace::open(folder / seed / "perf.data", {folder / "symfs"}); };

  const Difference difference = diff(trace("1"), trace("2"), {.stacks = true});
  EXPECT_GT(difference.instructions.before, 50'000U);
  EXPECT_EQ(difference.instructions.before, difference.instructions.after);
  EXPECT_TRUE(difference.whole.before && difference.whole.after);
  EXPECT_GT(difference.lines.size(), 20U);
  EXPECT_THAT(changed(difference.functions), IsEmpty());
  EXPECT_THAT(changed(difference.inlined), IsEmpty());
  EXPECT_THAT(changed(difference.lines), IsEmpty());
  for (const auto& row : difference.functions) EXPECT_EQ(row.calls.before, row.calls.after) << row.function;
  for (const auto& frame : difference.frames) EXPECT_EQ(frame.instructions.before, frame.instructions.after);
}

INSTANTIATE_TEST_SUITE_P(Formats, Resimulated,
                         testing::Values(std::pair("./worker 3 4 1", "cyc"), std::pair("./raytrace 12", "format=bts"),
                                         std::pair("./worker-a64 3 4 1", "format=etm4 system_wide")));

TEST(Diff, FindsTheRegressionInAnotherBuild) {
  const Trace before = old_build().open();
  const Trace after = new_build().open();
  const Difference difference = diff(before, after, {.filter = {.dsos = {"program"}}});
  EXPECT_THAT(changed(difference.functions), ElementsAre("nested", "added", "main"));
  const Difference::FunctionRow& row = difference.functions[0];
  const FunctionCalls calls = row_of("nested", measure_calls(after));
  EXPECT_EQ(row.instructions, (Change{row_of("nested", measure_calls(before)).instructions, calls.instructions}));
  EXPECT_EQ(row.calls, (Change{30, 30}));
  EXPECT_EQ(std::tie(row.self.after, row.median.after, row.p99.after), std::tie(calls.self, calls.median, calls.p99));
  EXPECT_EQ(difference.functions[1].calls, (Change{0, 1}));
  EXPECT_EQ(difference.inlined.at(0).function + " in " + difference.inlined[0].host, "step in nested");

  // Every line has moved, and within `step` some further than others.
  const Difference::LineRow& slower = difference.lines.at(0);
  EXPECT_EQ(slower.function, "step");
  EXPECT_EQ(slower.line, (OldAndNew<unsigned>{0, 108}));
  EXPECT_GT(slower.instructions.after, 5 * kSteps);
  std::map<unsigned, unsigned> moves;
  for (const Difference::LineRow& line : difference.lines) {
    EXPECT_NE(line.line.after, 0U) << line.line.before;
    if (line.function == "step" && line.line.before != 0) moves[line.line.before] = line.line.after;
  }
  EXPECT_THAT(moves, ElementsAre(Pair(17, 106), Pair(22, 201)));
}

TEST(Diff, MatchesMovedCodeWithoutSymbols) {
  const TracedProgram before("loops.c", "-s");
  const TracedProgram after("loops.c", "-s -DEDITED");
  const Difference difference = diff(before.open(), after.open(), {.filter = {.dsos = {"program"}}});
  EXPECT_EQ(changed(difference.functions).size(), 3U);
  EXPECT_EQ(difference.functions.at(0).calls, (Change{30, 30}));
  EXPECT_THAT(difference.lines, IsEmpty());
}

TEST(Diff, PairsLines) {
  const auto partners = [](const std::vector<diffing::LineShape>& before,
                           const std::vector<diffing::LineShape>& after) {
    const diffing::Pairing pairing = diffing::pair_lines(before, after);
    std::vector<unsigned> numbers;
    for (size_t line = 0; line < before.size(); ++line) {
      const size_t partner = pairing.partner(diffing::kOld, line);
      numbers.push_back(partner != diffing::Pairing::kNone ? after[partner].number : 0);
    }
    return numbers;
  };
  EXPECT_THAT(partners({{10, 1}, {11, 2}, {12, 4}}, {{10, 8}, {11, 1}, {12, 2}, {14, 4}}), ElementsAre(11, 12, 14));
  EXPECT_THAT(partners({{10, 1}, {11, 2}, {12, 4}}, {{5, 1}, {6, 16}, {7, 4}}), ElementsAre(5, 6, 7))
      << "one is edited";
  EXPECT_THAT(partners({{10, 1}, {11, 2}, {12, 4}}, {{10, 1}, {11, 4}}), ElementsAre(10, 0, 11)) << "one is deleted";
  EXPECT_THAT(partners({{10, 1, 5}}, {{10, 1, 9}, {11, 1, 5}}), ElementsAre(11)) << "a like one ran as often";
  EXPECT_THAT(partners({{10, 1}}, {{30, 2}}), ElementsAre(30));
}

TEST(Diff, SeesThroughTheNamesOfCopies) {
  for (const char* name : {"parse", "parse.isra.0", "parse.constprop.1.isra.0", "parse.llvm.123",
                           "parse [clone .part.0]", "parse::h0123456789abcdef"})
    EXPECT_EQ(diffing::source_name(name), "parse");
  EXPECT_EQ(diffing::source_name("main.parse"), "main.parse");
}

TEST(Diff, OneFunctionCanBeChosen) {
  const Trace before = old_build().open();
  const Trace after = new_build().open();
  const Difference step = diff(before, after, {.function = "step", .stacks = true});
  ASSERT_EQ(step.functions.size(), 1U);
  EXPECT_EQ(step.instructions, step.functions[0].total_instructions);
  EXPECT_GE(step.functions[0].calls.before, kSteps);
  for (const Difference::LineRow& line : step.lines) EXPECT_EQ(line.function, "step");
  EXPECT_EQ(step.frame_names[step.frames.at(0).function], "step");
  EXPECT_THAT([&] { diff(before, after, {.function = "nestde"}); },
              ThrowsMessage<CannotAnswer>(HasSubstr("mean nested")));
}

TEST(Diff, ComparesOnlyWhatBothTracesHave) {
  const Trace untimed = open_case("bts-raytrace");
  const Difference difference = diff(open_case("pt-raytrace"), untimed);
  EXPECT_FALSE(difference.timed || difference.has_latencies);
  EXPECT_EQ(difference.time, Change{});
  EXPECT_THAT(untimed.warnings(), testing::Contains(HasSubstr("no timestamps")));
  EXPECT_THROW(diff(untimed, untimed, {.order = DiffOrder::Time}), CannotAnswer);
  EXPECT_TRUE(diff(untimed, untimed).has_latencies);
}

TEST(Diff, PrintsEachFormat) {
  const std::string text = run_diff({}).out;
  EXPECT_THAT(text, ContainsRegex("\\+[0-9]+ [^\n]* nested \\(program\\)"));
  EXPECT_THAT(text, ContainsRegex(" new  loops.c:108 in step"));

  const Json document = Json::parse(run_diff({"--format", "json"}).out);
  EXPECT_EQ(document["version"], 1);
  EXPECT_EQ(document["functions"].at(0)["calls"].dump(), R"({"old":30,"new":30})");
  EXPECT_EQ(document["lines"].at(0)["line"].dump(), R"({"old":null,"new":108})");

  const std::vector<std::string> rows = split_lines(run_diff({"--format", "csv", "--top", "1"}).out);
  EXPECT_THAT(rows, ElementsAre(StartsWith("kind,function,host,"), StartsWith("total,"),
                                StartsWith("function,nested,,program,"), StartsWith("inlined,step,nested,"),
                                StartsWith("line,step,")));
  for (const std::string& row : rows) EXPECT_EQ(std::ranges::count(row, ','), 22) << row;

  Change folded;
  for (const std::string& line : split_lines(run_diff({"--format", "folded"}).out)) {
    folded.after += std::stoull(line.substr(line.rfind(' ')));
    folded.before += std::stoull(line.substr(line.rfind(' ', line.rfind(' ') - 1)));
  }
  EXPECT_EQ(folded, (Change{document["instructions"]["old"], document["instructions"]["new"]}));
}

TEST(Diff, KeepsNamesTextInTheFlameGraph) {
  Difference difference{.frames = {{0, 0, {10, 10}}, {1, 1, {0, 30}}, {1, 2, {60, 0}}},
                        .frame_names = {"main", "</title><script>&", "gone;\033"}};
  const auto written = [&](DifferenceLayout::Format format) {
    std::string text;
    write_difference(difference, {.format = format}, [&](std::string_view piece) { text += piece; });
    return text;
  };
  EXPECT_EQ(written(DifferenceLayout::Format::Folded),
            "main 10 10\nmain;</title><script>& 0 30\nmain;gone:\\x1b 60 0\n");
  const TempDir folder;
  write_file(folder / "graph.svg", written(DifferenceLayout::Format::Svg));
  const Outcome parsed = run({"python3", "-c",
                              "import sys, xml.etree.ElementTree as E\n"
                              "for box in E.parse(sys.argv[1]).findall('{*}svg'):\n"
                              "  print(box.get('x'), box.get('width'), box[1].get('fill'), box[0].text.split()[0])",
                              folder / "graph.svg"});
  EXPECT_THAT(split_lines(parsed.out), ElementsAre("0.00 1200.00 #e6e6e6 main", "0.00 360.00 #ff8080 </title><script>&",
                                                   StartsWith("360.00 720.00 #5a5aff gone;")))
      << parsed.err;
}

TEST(Diff, GatesOnInstructions) {
  const Outcome over = run_diff({"--fail-over", "10%"});
  EXPECT_EQ(over.status, 1);
  EXPECT_THAT(over.err, HasSubstr("over 10%"));
  EXPECT_THAT(over.out, HasSubstr("nested"));
  EXPECT_EQ(run_diff({"--fail-over", "1000"}).status, 0);
  EXPECT_EQ(run_diff({"--fail-over", "0"}, new_build(), old_build()).status, 0) << "fewer pass";
  EXPECT_EQ(run_diff({"--fail-over", "0", "--function", "recurse"}).status, 0);
  EXPECT_EQ(run_diff({"--fail-over", "0", "--dsos", "no-such"}).status, 2);
  EXPECT_THAT(run_diff({"--fail-over", "nan"}).err, HasSubstr("no percentage"));

  const std::string lossy = sim::perf_data_path("pt-overflow");
  const Outcome unsure = run(
      {PTDECODE_TOOL, "diff", sim::perf_data_path("pt-cyc"), lossy, "--symfs", sim::symfs_path(), "--fail-over", "5"});
  EXPECT_EQ(unsure.status, 2);
  EXPECT_THAT(unsure.err, testing::AllOf(HasSubstr(lossy + ": "), HasSubstr("cannot judge")));
}

TEST(Diff, FirstTellsItsOutcomeByItsStatus) {
  CrashProgram program;
  const std::string fine = program.record("fine", "seed=1");
  const auto first = [&](const std::string& other, const char* option = "--format=text") {
    return run({PTDECODE_TOOL, "diff", "--first", fine, other, "--symfs", program.symfs(), "--function=serve",
                "--exit-code", option});
  };
  EXPECT_EQ(first(program.record("fine", "seed=2")).status, 0);
  const std::string late = program.record("late", "seed=3");
  const Outcome diverged = first(late, "--format=json");
  EXPECT_EQ(diverged.status, 1);
  EXPECT_EQ(Json::parse(diverged.out)["outcome"], "diverged");
  const Outcome plain =
      run({PTDECODE_TOOL, "diff", "--first", fine, late, "--symfs", program.symfs(), "--function=serve"});
  EXPECT_EQ(plain.status, 0);
  EXPECT_THAT(plain.out, HasSubstr("serve#200"));
  for (const char* option : {"--format=csv", "--fail-over=1", "--cpu=0"}) {
    const Outcome refused = first(late, option);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("--first"));
  }
}

TEST(Diff, NeverReplacesAnInput) {
  const std::string before = read_file(old_build().path());
  EXPECT_EQ(run_diff({"-o", old_build().path()}).status, 2);
  EXPECT_EQ(read_file(old_build().path()), before);
  EXPECT_THAT(run({PTDECODE_TOOL, "diff", old_build().path()}).err, HasSubstr("two recordings"));
}

}  // namespace
}  // namespace ptdecode::test

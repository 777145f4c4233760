#include "ptdecode/annotate.h"

#include <gmock/gmock.h>

#include <set>

#include "analysis/annotate/trip_counter.h"
#include "output/text/json.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/surplus.h"
#include "tests/support/traced_program.h"

namespace ptdecode::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::ThrowsMessage;
using Kind = Listing::Instruction::Kind;
using Trips = std::map<u64, u64>;

std::string written(const Annotation& annotation, const AnnotationLayout& layout = {}) {
  std::string text;
  write_annotation(annotation, layout, [&](std::string_view piece) { text += piece; });
  return text;
}

Trips trips_of(const AnnotatedFunction::Loop& loop) {
  Trips trips;
  for (const auto& [each, count] : loop.visits) trips[each] = count;
  return trips;
}

/// The truth has run-time addresses, which agree with link addresses only within a page. So an instruction goes by
/// that, and by its size.
using Place = u64;
Place place_of(u64 address, unsigned size) { return address % 4096 * 16 + size; }

struct Summary {
  std::map<Place, u64> runs;
  std::map<Place, u64> taken;
  std::map<std::pair<Place, u64>, u64> targets;
};

Summary summarize(const Annotation& annotation) {
  Summary summary;
  for (const AnnotatedFunction& function : annotation.functions) {
    for (size_t row = 0; row < function.instructions.size(); ++row) {
      const Listing::Instruction& listed = function.listing.instructions[row];
      const AnnotatedFunction::Instruction& counts = function.instructions[row];
      const Place place = place_of(listed.address, listed.size);
      if (counts.cost.instructions != 0) summary.runs[place] += counts.cost.instructions;
      if (counts.taken != 0 && listed.kind != Kind::Far) summary.taken[place] += counts.taken;
      for (const auto& target : counts.targets) summary.targets[{place, target.address % 4096}] += target.count;
    }
  }
  return summary;
}

/// `targets` are those of all branches. BTS shows nothing up to a thread's first branch or after its last.
Summary summarize(const sim::Truth& truth) {
  Summary summary;
  for (const sim::TrueThread& thread : truth.threads) {
    const bool lists_branches = truth.format == "intel_bts";
    const size_t end = lists_branches ? thread.branches.back().instructions : thread.instructions.size();
    const auto is_near = [](const sim::TrueBranch& branch) { return branch.kind <= sim::BranchKind::Return; };
    const size_t begin = lists_branches ? std::ranges::find_if(thread.branches, is_near)->instructions : 0;
    for (size_t index = begin; index < end; ++index)
      ++summary.runs[place_of(thread.instructions[index].address, thread.instructions[index].size)];
    for (const sim::TrueBranch& branch : thread.branches) {
      if (!is_near(branch) || branch.instructions <= begin) continue;
      const Place place = place_of(branch.from, thread.instructions[branch.instructions - 1].size);
      ++summary.taken[place];
      if (branch.to != 0) ++summary.targets[{place, branch.to % 4096}];
    }
  }
  return summary;
}

/// The visits of a function's loops, told apart by the true stack.
std::vector<Trips> true_trips(const sim::Truth& truth, const AnnotatedFunction& function, u32 true_function) {
  std::map<u64, size_t> rows;
  for (size_t row = 0; row < function.instructions.size(); ++row)
    rows[function.listing.instructions[row].address] = row;
  const u64 start = truth.functions[true_function].address;
  std::vector<Trips> trips(function.loops.size());
  struct Visit {
    size_t loop;
    u64 trips;
  };
  for (const sim::TrueThread& thread : truth.threads) {
    std::map<u32, std::vector<Visit>> by_stack;
    for (const sim::TrueInstruction& instruction : thread.instructions) {
      if (instruction.after_gap) by_stack.clear();
      if (instruction.function != true_function) continue;
      const size_t row = rows.at(start + (instruction.address - start) % 4096);
      const std::optional<size_t> loop = function.instructions[row].loop;
      const size_t depth = loop ? function.loops[*loop].depth : 0;
      std::vector<Visit>& open = by_stack[instruction.stack];
      while (!open.empty() && function.loops[open.back().loop].depth >= depth && open.back().loop != loop) {
        ++trips[open.back().loop][open.back().trips];
        open.pop_back();
      }
      if (!loop || function.loops[*loop].head != row) continue;
      if (open.empty() || open.back().loop != *loop) open.push_back({*loop, 0});
      ++open.back().trips;
    }
  }
  return trips;
}

/// That of the truth, if it is one symbol within a page's length.
std::optional<u32> true_function_of(const sim::Truth& truth, const Listing& listing) {
  const u64 size =
      listing.instructions.back().address + listing.instructions.back().size - listing.instructions[0].address;
  const auto found = std::ranges::find_if(truth.functions, [&](const sim::TrueFunction& function) {
    return function.binary == listing.binary && function.address == listing.instructions[0].address &&
           size <= function.size;
  });
  if (found == truth.functions.end() || size > 4096) return std::nullopt;
  return found - truth.functions.begin();
}

class AnnotateAgainstTruth : public testing::TestWithParam<const char*> {};

TEST_P(AnnotateAgainstTruth, EveryCount) {
  const sim::Truth truth = sim::load_truth(GetParam());
  const Annotation annotation = annotate(open_case(GetParam()), {.top = SIZE_MAX});
  const Summary counted = summarize(annotation);
  Summary expected = summarize(truth);
  EXPECT_EQ(surplus(counted.runs, expected.runs), surplus(expected.runs, counted.runs));
  EXPECT_EQ(surplus(counted.taken, expected.taken), surplus(expected.taken, counted.taken));

  // A direct branch at the same place of another page adds to the truth.
  for (const auto& [branch, count] : counted.targets) {
    EXPECT_LE(count, expected.targets[branch]);
  }
  u64 loops = 0;
  for (const AnnotatedFunction& function : annotation.functions) {
    SCOPED_TRACE(function.listing.function);
    u64 instructions = 0;
    for (size_t row = 0; row < function.instructions.size(); ++row) {
      const Listing::Instruction& listed = function.listing.instructions[row];
      const AnnotatedFunction::Instruction& counts = function.instructions[row];
      instructions += counts.cost.instructions;
      u64 targets = 0;
      for (const auto& target : counts.targets) targets += target.count;
      const bool indirect = listed.kind == Kind::IndirectCall || listed.kind == Kind::IndirectJump;
      EXPECT_EQ(targets, indirect ? counts.taken : 0);
    }
    EXPECT_EQ(instructions, function.cost.instructions);

    const std::optional<u32> true_function = true_function_of(truth, function.listing);
    if (function.loops.empty() || !true_function) continue;
    std::vector<Trips> trips = true_trips(truth, function, *true_function);
    const bool may_hide =
        truth.events.contains("overflows") || std::string_view(GetParam()).find("stacks") != std::string::npos;
    for (size_t loop = 0; loop < trips.size(); ++loop, ++loops) {
      for (const auto& [each, count] : function.loops[loop].visits) EXPECT_LE(count, trips[loop][each]) << each;
      if (!may_hide) {
        EXPECT_EQ(trips_of(function.loops[loop]), trips[loop]);
      }
    }
  }
  EXPECT_GT(loops, 0U);
}

INSTANTIATE_TEST_SUITE_P(Cases, AnnotateAgainstTruth,
                         testing::Values("pt-raytrace", "bts-raytrace", "etm4-raytrace", "etm4-a32", "pt-cyc",
                                         "pt-i386", "pt-stacks-migrate", "pt-overflow", "pt-kernel-pokes"),
                         [](const testing::TestParamInfo<const char*>& info) {
                           std::string name = info.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(Annotate, TimesAndCyclesAddUpToThoseOfCalls) {
  const Trace trace = open_case("pt-cyc");
  const Annotation annotation = annotate(trace, {.loops = false});
  const CallProfile calls = measure_calls(trace);
  ASSERT_TRUE(annotation.timed && annotation.has_cycles);
  EXPECT_EQ(annotation.cost.instructions, calls.instructions);
  EXPECT_NEAR(annotation.cost.time, calls.duration, 0.001 * calls.duration);
  ASSERT_EQ(annotation.functions.size(), 3U);
  for (const AnnotatedFunction& function : annotation.functions) {
    const FunctionCalls row = row_of(function.listing.function, calls);
    EXPECT_EQ(function.cost.instructions, row.instructions);
    EXPECT_NEAR(function.cost.time, row.self, 0.15 * row.self);
  }
}

TEST(Annotate, CyclesAreThoseOfTheSamples) {
  for (const char* name : {"pt-cyc", "etm4-cycacc"}) {
    const std::string samples = run({PTDECODE_TOOL, "script", "--itrace=b", "-F", "ipc", "--symfs", sim::symfs_path(),
                                     sim::perf_data_path(name)})
                                    .out;
    double cycles = 0;
    for (size_t at = 0; (at = samples.find('/', at)) != std::string::npos;)
      cycles += std::strtod(&samples[++at], nullptr);
    const Annotation annotation = annotate(open_case(name), {.loops = false});
    EXPECT_GT(cycles, 0) << name;
    EXPECT_NEAR(annotation.cost.cycles, cycles, 0.01 * cycles) << name;
  }
  EXPECT_FALSE(annotate(open_case("pt-raytrace"), {.loops = false}).has_cycles) << "estimates are not shown";
}

TEST(Annotate, DependsOnNeitherJobsNorChunks) {
  const Trace trace = open_case("pt-16k-cpus");
  const auto json = [&](unsigned jobs) {
    return written(annotate(trace, {.decode = {.jobs = jobs}}), {.format = AnnotationLayout::Format::Json});
  };
  EXPECT_EQ(json(1), json(5));

  const Trace small = open_case("pt-attach");
  FunctionNames names({});
  const annotating::CodeCounts counts = annotating::count_code(session_of(small), names, {}, {});
  annotating::LoopMap map;
  for (const annotating::FunctionCounts& function : counts.functions) map.add(counts.instructions_of(function));
  ASSERT_GT(map.loops().size(), 3U);
  EXPECT_EQ(count_trips(session_of(small), map, {.jobs = 3}, {}, 200), count_trips(session_of(small), map, {}, {}));
}

TEST(Annotate, FiltersDivideTheCounts) {
  const Trace trace = open_case("pt-attach");
  const auto instructions = [&](const DecodeOptions& decode, const Filter& filter = {}) {
    return annotate(trace, {.decode = decode, .filter = filter, .top = 1}).cost.instructions;
  };
  const sim::Truth truth = sim::load_truth("pt-attach");
  const TimeRange half = parse_times(trace, "0%-50%").front();
  const u64 early = instructions({.times = {{0, half.last}}});
  EXPECT_GT(early, 0U);
  EXPECT_EQ(instructions({.times = {{half.last + 1}}}), truth.instructions - early);
  EXPECT_EQ(instructions({.cpus = {0, 2}}) + instructions({.cpus = {1, 3}}), truth.instructions);
  EXPECT_EQ(instructions({}, {.tids = {truth.threads[1].tid}}), truth.threads[1].instructions.size());
  EXPECT_EQ(instructions({}, {.symbols = {"work"}}), truth.function("work").instructions);
}

const TracedProgram& loops_program() {
  static const TracedProgram traced("loops.c", "", "", "cyc interrupt=700 preempt=50 migrate=100");
  return traced;
}

AnnotatedFunction annotated(const std::string& function, const DecodeOptions& decode = {}) {
  return annotate(loops_program().open(), {.decode = decode, .function = function}).functions.at(0);
}

TEST(Annotate, CountsTheTripsOfEachVisit) {
  const AnnotatedFunction nested = annotated("nested");
  ASSERT_EQ(nested.loops.size(), 2U);
  const bool outer_first = nested.loops[0].depth == 1;
  EXPECT_THAT(trips_of(nested.loops[outer_first ? 0 : 1]), ElementsAre(Pair(4, 30)));
  EXPECT_THAT(trips_of(nested.loops[outer_first ? 1 : 0]), ElementsAre(Pair(3, 27 * 4), Pair(1000, 3 * 4)));
  EXPECT_EQ(nested.loops[outer_first ? 1 : 0].depth, 2U);
  EXPECT_THAT(trips_of(annotated("recurse").loops.at(0)),
              ElementsAre(Pair(1, 24), Pair(2, 12), Pair(3, 4), Pair(4, 1)));
  EXPECT_THAT(trips_of(annotated("count_down").loops.at(0)), ElementsAre(Pair(7, 1), Pair(9, 1)));
}

TEST(Annotate, GuessesNoVisitAcrossALongJump) {
  const Annotation annotation = annotate(loops_program().open(), {.function = "escape"});
  EXPECT_THAT(written(annotation), HasSubstr("loop: 15 trips; no visit was seen whole"));
}

TEST(Annotate, NamesTheTargetsOfIndirectCalls) {
  EXPECT_THAT(written(annotate(loops_program().open(), {.function = "dispatch"})),
              ContainsRegex(R"(call[^>]*-> 15 \(75.0%\) one[^>]*-> 5 \(25.0%\) two)"));
}

TEST(Annotate, AttributesInlinedCode) {
  const AnnotatedFunction function = annotated("step");
  const std::vector<Listing::Line>& lines = function.listing.lines;
  EXPECT_EQ(function.listing.function, "nested");
  const auto line =
      std::ranges::find_if(lines, [](const Listing::Line& one) { return one.text->ends_with("// STEP"); });
  ASSERT_NE(line, lines.end());
  EXPECT_EQ(line->function, "step");
  EXPECT_THAT(*lines.at(line->caller.value()).text, HasSubstr("CALLS_STEP"));
  EXPECT_EQ(function.lines[line - lines.begin()].runs, 27 * 4 * 3 + 3 * 4 * 1000);
  u64 own = 0;
  u64 outermost = 0;
  for (size_t index = 0; index < lines.size(); ++index) {
    own += function.lines[index].cost.instructions;
    outermost += lines[index].caller ? 0 : function.lines[index].with_inlined.instructions;
  }
  EXPECT_EQ(own, function.cost.instructions);
  EXPECT_EQ(outermost, function.cost.instructions);
  EXPECT_EQ(annotated("loops.c:" + std::to_string(line->number)).listing.function, "nested");
}

TEST(Annotate, OneCallCanBeChosen) {
  const Trace trace = loops_program().open();
  for (const char* id : {"nested#11", "recurse#2", "step#5"}) {
    const CallExtent call = find_call(trace, id);
    EXPECT_EQ(annotate(trace, {.decode = {.call = call}}).cost.instructions, call.instructions) << id;
  }
  EXPECT_THAT(trips_of(annotated("recurse", {.call = find_call(trace, "recurse#2")}).loops.at(0)),
              ElementsAre(Pair(1, 6), Pair(2, 3), Pair(3, 1)));
}

TEST(Annotate, NeedsNeitherSourceNorSymbols) {
  const Annotation annotation = annotate(open_case("pt-stacks-stripped"), {.filter = {.dsos = {"stripped"}}});
  ASSERT_EQ(annotation.functions.size(), 3U);
  EXPECT_THAT(annotation.functions[0].listing.lines, IsEmpty());
  EXPECT_THAT(written(annotation), ContainsRegex(R"(stripped\+0x.* taken [0-9]+)"));
}

TEST(Annotate, ReadsSourcesAsPeopleSaveThem) {
  const TempDir folder;
  std::string saved = "\xef\xbb\xbf";
  for (const std::string& line : split_lines(read_file(PTDECODE_SOURCE "/tests/analysis/programs/loops.c")))
    saved += line + " \033[2J\r\n";
  write_file(folder / "programs/loops.c", saved);
  std::filesystem::last_write_time(folder / "programs/loops.c",
                                   std::filesystem::file_time_type::clock::now() + std::chrono::hours(1));
  const Trace trace = loops_program().open();
  const std::string text = written(annotate(trace, {.function = "nested", .sources = {folder.path()}}));
  EXPECT_THAT(text, HasSubstr("// STEP \\x1b[2J\n"));
  EXPECT_THAT(trace.warnings(), testing::Contains(HasSubstr("its lines may have moved")));
}

TEST(Annotate, SaysWhatNeverRan) {
  const Trace trace = loops_program().open();
  EXPECT_THAT([&] { annotate(trace, {.function = "nestde"}); }, ThrowsMessage<CannotAnswer>(HasSubstr("mean nested")));
  const AnnotateOptions filtered{.filter = {.symbols = {"main"}}, .function = "nested"};
  EXPECT_THAT([&] { annotate(trace, filtered); }, ThrowsMessage<CannotAnswer>(HasSubstr("filters")));
}

TEST(Annotate, PrintsJson) {
  const Outcome outcome = run({PTDECODE_TOOL, "annotate", loops_program().path(), "--symfs", loops_program().symfs(),
                               "--function", "dispatch", "--format", "json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json document = Json::parse(outcome.out);
  EXPECT_EQ(document["version"], 1);
  const Json& function = document["functions"].at(0);
  EXPECT_EQ(function["loops"].at(0)["visits"].dump(), R"([{"trips":4,"count":5}])");
  const auto call =
      std::ranges::find_if(function["code"], [](const Json& row) { return row["kind"] == "indirect_call"; });
  ASSERT_NE(call, function["code"].end());
  EXPECT_EQ((*call)["count"], 20);
  EXPECT_EQ((*call)["targets"].at(1)["function"], "two");
  EXPECT_THAT(function["lines"].at((*call)["line"].get<size_t>())["text"].get<std::string>(),
              HasSubstr("functions[i]()"));
}

}  // namespace
}  // namespace ptdecode::test

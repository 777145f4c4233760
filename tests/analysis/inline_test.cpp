// Inlined functions as frames, and the lines of pprof's profiles.
#include <gmock/gmock.h>

#include <protozero/pbf_reader.hpp>

#include "analysis/stacks/tracker.h"
#include "tests/support/corpus.h"
#include "tests/support/traced_program.h"

namespace ptdecode::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;

const TracedProgram& inlined_program() {
  static const TracedProgram traced("inlined.c", "", "", "cyc");
  return traced;
}

std::string printed_for_program(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), PTDECODE_TOOL);
  arguments.insert(arguments.end(), {"--symfs", inlined_program().symfs(), "-i", inlined_program().path()});
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

TEST(Inline, FunctionsAreFramesWithTheirOwnInstructions) {
  const std::string folded = printed_for_program({"export", "--format", "folded", "--inline", "-o", "-"});
  EXPECT_THAT(stacks_of("inner", folded), ElementsAre(Pair("main;host;outer;inner", 25 * 3)));
  EXPECT_THAT(stacks_of("outer", folded), ElementsAre(Pair("main;host;outer", 25 * 3)));
  EXPECT_THAT(stacks_of("real_leaf", folded), ElementsAre(Key("main;host;outer;real_leaf")));
  EXPECT_THAT(stacks_of("inner", stacks_text(inlined_program().open())), IsEmpty());
}

TEST(Inline, CallsAreCountedAndFoundWithoutTheOption) {
  const Trace trace = inlined_program().open();
  const FunctionCalls outer = row_of("outer", measure_calls(trace, {.inlines = true}));
  EXPECT_EQ(outer.whole_calls, 25);
  EXPECT_EQ(outer.total_instructions, 25 * 6 + row_of("real_leaf", measure_calls(trace)).instructions);
  EXPECT_EQ(row_of("inner", measure_calls(trace, {.function = "inner"})).whole_calls, 25);
}

TEST(Inline, OneCallCanBeChosen) {
  const Trace trace = inlined_program().open();
  struct FirstVisit final : StackObserver {
    void enter(const Stack& stack) override {
      if (stack.top().link == Link::Inlined && call.thread == 0) call.thread = stack.thread().key;
      if ((*names)[stack.top().function].name == "outer" && call.first == 0) call.first = stack.thread().instructions;
    }
    const FunctionNames* names = nullptr;
    CallExtent call{.function = "outer", .inlined = true, .instructions = 100};
  } first;
  FunctionNames names({});
  first.names = &names;
  StackTracker(session_of(trace), names, {}, {}, {.inlines = true}).run({&first});
  const CallProfile profile = measure_calls(trace, {.decode = {.call = first.call}});
  EXPECT_EQ(row_of("outer", profile).whole_calls, 1);
  EXPECT_EQ(profile.instructions, row_of("outer", measure_calls(trace, {.inlines = true})).total_instructions / 25);
}

TEST(Inline, ReportAndTimelinesShowThem) {
  EXPECT_THAT(printed_for_program({"report", "--inline", "--itrace=i1i", "--sort", "sym", "-n"}),
              ContainsRegex(" 75 +... inner"));
  EXPECT_THAT(printed_for_program(
                  {"report", "--inline", "--itrace=i1ig", "--no-children", "-g", "folded,0,caller", "--sort", "sym"}),
              HasSubstr("main;host;outer;real_leaf"));
  EXPECT_THAT(printed_for_program({"export", "--format", "chrome", "--inline", "-o", "-"}),
              HasSubstr(R"("name":"inner")"));
  EXPECT_THAT(printed_for_program({"export", "--format", "html", "--inline", "-o", "-"}), HasSubstr(R"("inner")"));
}

TEST(Inline, RealFunctionsKeepTheirCalls) {
  for (const char* name : {"pt-stacks", "pt-stacks-overflow", "etm4-stacks", "bts-stacks"}) {
    const Trace trace = open_case(name);
    const CallProfile plain = measure_calls(trace);
    const CallProfile inlined = measure_calls(trace, {.inlines = true});
    EXPECT_EQ(inlined.instructions, plain.instructions) << name;
    EXPECT_EQ(inlined.duration, plain.duration) << name;
    EXPECT_GT(inlined.functions.size(), plain.functions.size()) << name;
    const FunctionCalls spin = row_of("spin", plain);
    EXPECT_GT(spin.calls, 0) << name;
    EXPECT_EQ(row_of("spin", inlined).whole_calls, spin.whole_calls) << name;
    EXPECT_EQ(row_of("main", inlined).total_instructions, row_of("main", plain).total_instructions) << name;
  }
}

/// A profile.proto, as far as these tests need it.
class Profile {
 public:
  explicit Profile(const std::string& compressed) {
    const TempDir folder;
    write_file(folder / "p.gz", compressed);
    bytes_ = run({"gzip", "-dc", folder / "p.gz"}).out;
  }

  std::string main_binary() const { return text(number(fields(bytes_, kMapping).at(0), 5)); }

  /// The instructions of each stack in `function`. Lines of one location are joined by '<', and locations by ';'.
  std::map<std::string, std::uint64_t> stacks_in(const std::string& function, size_t most_locations) const {
    const std::vector<std::string> locations = fields(bytes_, kLocation);
    const std::vector<std::string> functions = fields(bytes_, kFunction);
    const std::vector<std::string> strings = fields(bytes_, kString);
    std::map<std::string, std::uint64_t> found;
    for (const std::string& sample : fields(bytes_, kSample)) {
      protozero::pbf_reader reader(sample);
      reader.next(1);
      std::string stack;
      size_t count = 0;
      for (const std::uint64_t location : reader.get_packed_uint64()) {
        if (count++ == most_locations) break;
        for (const std::string& line : fields(locations.at(location - 1), 4)) {
          stack +=
              strings.at(number(functions.at(number(line, 1) - 1), 2)) + ":" + std::to_string(number(line, 2)) + "<";
        }
        stack.back() = ';';
      }
      reader.next(2);
      if (stack.starts_with(function + ":")) found[stack] += reader.get_packed_uint64().front();
    }
    return found;
  }

 private:
  enum { kSample = 2, kMapping, kLocation, kFunction, kString };

  static std::vector<std::string> fields(const std::string& message, int tag) {
    std::vector<std::string> found;
    for (protozero::pbf_reader reader(message); reader.next(tag);) found.push_back(reader.get_bytes());
    return found;
  }

  static std::uint64_t number(const std::string& message, int tag) {
    protozero::pbf_reader reader(message);
    return reader.next(tag) ? reader.get_uint64() : 0;
  }

  std::string text(std::uint64_t index) const { return fields(bytes_, kString).at(index); }

  std::string bytes_;
};

/// The number of the line in inlined.c that ends in this comment.
std::string inlined_line(const std::string& mark) {
  const std::vector<std::string> lines = split_lines(read_file(PTDECODE_SOURCE "/tests/analysis/programs/inlined.c"));
  const auto line = std::ranges::find_if(lines, [&](const std::string& text) { return text.ends_with("// " + mark); });
  return std::to_string(line - lines.begin() + 1);
}

TEST(Pprof, HasLinesAndTheProgramAsItsMainBinary) {
  const Profile plain(stacks_text(inlined_program().open(), {.format = StackFormat::Pprof}));
  EXPECT_EQ(plain.main_binary(), "/opt/demo/program");
  EXPECT_THAT(plain.stacks_in("host", 1), testing::Contains(Pair("host:" + inlined_line("CALLS_OUTER") + ";", 25 * 6)));

  const Profile inlined(stacks_text(inlined_program().open(), {.format = StackFormat::Pprof, .inlines = true}));
  const std::string in_host = "<host:" + inlined_line("CALLS_OUTER") + ";";
  EXPECT_THAT(
      inlined.stacks_in("inner", 1),
      ElementsAre(Pair("inner:" + inlined_line("INNER") + "<outer:" + inlined_line("CALLS_INNER") + in_host, 25 * 3)));
  EXPECT_THAT(inlined.stacks_in("real_leaf", 2),
              ElementsAre(Key(testing::EndsWith(";outer:" + inlined_line("CALLS_LEAF") + in_host))));
}

}  // namespace
}  // namespace ptdecode::test

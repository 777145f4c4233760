// How options name code, and how names are shortened for people.
#include <gmock/gmock.h>

#include <set>

#include "analysis/common/function_name.h"
#include "ptdecode/calls.h"
#include "tests/output/script_text.h"
#include "tests/support/paths.h"
#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

TEST(ShortName, KeepsTheClassAndTheMethod) {
  const std::pair<const char*, const char*> cases[] = {
      {"main", "main"},
      {"std::vector<int, std::allocator<int> >::assign", "vector::assign"},
      {"std::map<int, std::pair<int, int> >::operator[]", "map::operator[]"},
      {"std::operator<< <std::char_traits<char> >", "std::operator<<"},
      {"a::Less<((1)>(2))>::operator<", "Less::operator<"},
      {"a::Ptr<T>::operator->", "Ptr::operator->"},
      {"a::Call<&b::operator> >::operator()", "Call::operator()"},
      {"a::Path::operator std::string", "Path::operator std::string"},
      {"a::(anonymous namespace)::name[abi:cxx11]", "a::name"},
      {"a::Pool::run(int, void (*)()) const::{lambda(int)#2}::operator()", "run::{lambda#2}::operator()"},
      {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "Vec::drop"},
      {"[off cpu]", "[off cpu]"}};
  for (const auto& [name, shortest] : cases) {
    EXPECT_EQ(short_name(name, 0), shortest);
    EXPECT_NE(NamePattern(shortest).fit(name), NamePattern::Fit::None) << name;
  }
}

TEST(ShortName, DropsNoMoreThanItMust) {
  const char* name = "std::__cxx11::basic_string<char>::append";
  EXPECT_EQ(short_name(name, 40), name);
  EXPECT_EQ(short_name(name, 39), "std::basic_string::append");
  EXPECT_EQ(short_name(name, 24), "basic_string::append");
}

TEST(NamePattern, SelectsTheNamesThatFitBest) {
  const std::vector<std::string_view> names = {"read",
                                               "io::File::read",
                                               "io::File::reread",
                                               "io::Ring<int>::fill",
                                               "io::Ring<char>::fill",
                                               "io::File::operator*",
                                               "io::File::operator+",
                                               "parse.isra.0",
                                               "parse@plt",
                                               "main.(*Server).Serve"};
  const auto matches = [&](const char* pattern) { return best_matches(pattern, names); };
  EXPECT_THAT(matches("read"), ElementsAre("read"));
  EXPECT_THAT(matches("File::read"), ElementsAre("io::File::read"));
  EXPECT_THAT(matches("File::read(int) const"), ElementsAre("io::File::read"));
  EXPECT_THAT(matches("_ZN2io4File4readEi"), ElementsAre("io::File::read"));
  EXPECT_THAT(matches("ile::read"), IsEmpty());
  EXPECT_THAT(matches("Ring::fill"), ElementsAre("io::Ring<int>::fill", "io::Ring<char>::fill"));
  EXPECT_THAT(matches("Ring<char>::fill"), ElementsAre("io::Ring<char>::fill"));
  EXPECT_THAT(matches("File::re*"), ElementsAre("io::File::read", "io::File::reread"));
  EXPECT_THAT(matches("operator*"), ElementsAre("io::File::operator*"));
  EXPECT_THAT(matches("Ring::operator*"), IsEmpty());
  EXPECT_THAT(matches("parse"), ElementsAre("parse.isra.0"));
  EXPECT_THAT(matches("Server.Serve"), ElementsAre("main.(*Server).Serve"));
  EXPECT_THAT(matches(""), IsEmpty());

  EXPECT_EQ(did_you_mean("rerad", names), "; did you mean read or io::File::read or io::File::reread?");
  EXPECT_EQ(did_you_mean("write", names), "");
}

/// What `script` prints of the instructions of pt-stacks-names that pass, each line once, and the warnings.
struct Selected {
  Selected(const Filter& filter, const char* fields) {
    const Trace trace = open_case("pt-stacks-names");
    const std::string text = script_text(trace, {.filter = filter, .itrace = "i0ns", .fields = {fields}});
    constexpr size_t kAddressWidth = 18;
    for (const std::string& line : split_lines(text)) {
      if (line.starts_with("   ")) {
        if (line.size() > kAddressWidth) lines.insert(line.substr(kAddressWidth));
      } else {
        lines.insert(line);
      }
    }
    warnings = trace.warnings();
  }

  std::set<std::string> lines;
  std::vector<std::string> warnings;
};

/// FILE:LINE of the line of stacks.cpp that holds `code`.
std::string line_of(const std::string& code) {
  const std::string source = read_file(PTDECODE_SOURCE "/tests/sim/programs/stacks.cpp");
  const std::string before = source.substr(0, source.find(code));
  return "stacks.cpp:" + std::to_string(std::ranges::count(before, '\n') + 1);
}

constexpr const char* kFill = "Ring<unsigned long, 300>::fill";

TEST(CodeMatcher, SelectsSymbolsByName) {
  for (const char* pattern : {kFill, "fill", "Ring::fill", "Ring*"}) {
    const Selected selected({.symbols = {pattern}}, "ip,sym");
    EXPECT_THAT(selected.lines, ElementsAre(kFill)) << pattern;
    EXPECT_THAT(selected.warnings, IsEmpty());
  }
}

TEST(CodeMatcher, SelectsOneInstruction) {
  EXPECT_THAT(Selected({.symbols = {"spin+0x0"}}, "ip,sym,symoff").lines, ElementsAre("spin+0x0"));
  const auto lines = Selected({.symbols = {"spin"}}, "ip,sym,symoff").lines;
  EXPECT_THAT(Selected({.symbols = {*lines.rbegin()}}, "ip,sym,symoff").lines, ElementsAre(*lines.rbegin()));
}

TEST(CodeMatcher, SelectsALineWithTheCodeInlinedThere) {
  const std::string loop = line_of("i < rounds; i++) use(i)");
  const std::string inlined = line_of("sink = sink + value");
  EXPECT_THAT(Selected({.symbols = {"programs/" + loop}}, "ip,srcline").lines,
              UnorderedElementsAre(EndsWith(loop), EndsWith(inlined)));
  EXPECT_THAT(Selected({.symbols = {loop}}, "ip,sym").lines, ElementsAre("spin"));
  EXPECT_THAT(Selected({.symbols = {"use"}}, "ip,srcline").lines, ElementsAre(EndsWith(inlined)));
}

TEST(CodeMatcher, SelectsWholeFunctionsForStacks) {
  const Trace trace = open_case("pt-stacks-names");
  const std::string expected = script_text(trace, {.itrace = "cr", .graph_functions = {kFill}});
  for (const std::string& pattern : {std::string("fill"), std::string("fill+4"), line_of("return value + N")}) {
    EXPECT_TRUE(same_text(script_text(trace, {.itrace = "cr", .graph_functions = {pattern}}), expected)) << pattern;
    const CallProfile profile = measure_calls(trace, {.filter = {.symbols = {pattern}}});
    ASSERT_EQ(profile.functions.size(), 1U) << pattern;
    EXPECT_EQ(profile.functions[0].function, kFill);
  }
}

TEST(Filter, TakesGlobsForBinariesAndThreads) {
  EXPECT_THAT(Selected({.comms = {"st?cks"}, .dsos = {"libc*"}}, "ip,dso").lines, ElementsAre(HasSubstr("libc.so.6")));
}

TEST(Filter, WarnsOfWhatMatchesNothing) {
  const Selected selected({.tids = {99999999},
                           .comms = {"stakcs"},
                           .dsos = {"libc"},
                           .symbols = {"run_nmaes", "stacks.cpp:1", "stack.cpp:30", "spin+0x9999"}},
                          "ip");
  EXPECT_THAT(selected.lines, IsEmpty());
  EXPECT_THAT(
      selected.warnings,
      UnorderedElementsAre("the recording names no thread 99999999", EndsWith("did you mean stacks?"),
                           EndsWith("did you mean libc.so.6?"), "no code matches 'run_nmaes'; did you mean run_names?",
                           EndsWith("did you mean " + line_of("sink = sink + value") + "?"),
                           EndsWith("did you mean stacks.cpp:30?"), EndsWith("the function is shorter")));
}

}  // namespace
}  // namespace ptdecode::test

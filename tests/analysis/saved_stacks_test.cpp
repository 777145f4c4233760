// Saving calls and stacks, and merging them later.
#include <gmock/gmock.h>

#include "analysis/counts/hash.h"
#include "ptdecode/errors.h"
#include "ptdecode/stack_profile.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/traced_program.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;

std::string bytes_of_profile(const StackProfile& profile) {
  std::string bytes;
  profile.save([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::string folded(const StackProfile& profile) {
  std::string text;
  write_stacks(profile, {}, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string csv(const CallProfile& profile) {
  std::string text;
  write_calls(profile, CallFormat::Csv, false, [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(SavedStacks, GiveWhatTheRecordingGives) {
  const Trace trace = open_case("pt-stacks-migrate");
  const StackProfile loaded = StackProfile::from_bytes(bytes_of_profile(StackProfile(trace, {.inlines = true})));
  EXPECT_TRUE(folded(loaded) == stacks_text(trace, {.inlines = true}));
  EXPECT_TRUE(csv(measure_calls(loaded)) == csv(measure_calls(trace, {.inlines = true})));
}

TEST(SavedStacks, MergeToTheSameBytesInAnyOrder) {
  std::vector<StackProfile> parts;
  for (const char* name : {"pt-stacks-tail", "pt-stacks-plt", "pt-stacks-slow"}) parts.emplace_back(open_case(name));
  StackProfile forward;
  for (const StackProfile& part : parts) forward.merge(part);
  StackProfile backward;
  for (const size_t index : {2, 1, 2, 0, 1}) backward.merge(StackProfile::from_bytes(bytes_of_profile(parts[index])));
  EXPECT_EQ(backward.recordings().size(), 3);
  EXPECT_TRUE(bytes_of_profile(forward) == bytes_of_profile(backward));
  const StackProfile again(open_case("pt-stacks-tail"), {.decode = {.jobs = 3}});
  EXPECT_TRUE(bytes_of_profile(again) == bytes_of_profile(parts[0]));
  EXPECT_EQ(row_of("main", measure_calls(forward)).calls, 3);
}

TEST(SavedStacks, MatchBinariesByBuildId) {
  const auto hosts = [](const std::string& second_id) {
    StackProfile sum(TracedProgram("inlined.c", "-Wl,--build-id=0x11223344556677889900").open());
    sum.merge(StackProfile(TracedProgram("inlined.c", "-Wl,--build-id=" + second_id, "", "seed=2").open()));
    std::vector<std::uint64_t> calls;
    for (const FunctionCalls& row : measure_calls(sum).functions) {
      if (row.function == "host") calls.push_back(row.calls);
    }
    return calls;
  };
  EXPECT_THAT(hosts("0x11223344556677889900"), ElementsAre(50));
  EXPECT_THAT(hosts("0xaabbccddeeff00112233"), ElementsAre(25, 25));
}

TEST(SavedStacks, RefuseWhatDoesNotAddUp) {
  StackProfile sum(open_case("pt-stacks-tail"));
  const std::string before = bytes_of_profile(sum);
  EXPECT_THAT([&] { sum.merge(StackProfile(open_case("pt-stacks-plt"), {.inlines = true})); },
              ThrowsMessage<CannotAnswer>(HasSubstr("inlined")));
  EXPECT_THAT([&] { sum.merge(StackProfile(open_case("bts-raytrace"))); },
              ThrowsMessage<CannotAnswer>(HasSubstr("timestamps")));
  EXPECT_THAT([&] { sum.merge(StackProfile(open_case("pt-stacks-tail"), {.filter = {.symbols = {"main"}}})); },
              ThrowsMessage<BadInput>(HasSubstr("counted twice")));
  EXPECT_TRUE(bytes_of_profile(sum) == before);
}

const std::string& fixture() {
  static const std::string bytes = read_file(PTDECODE_SOURCE "/testdata/formats/v1.stacks");
  return bytes;
}

TEST(SavedStacks, Version1StillOpens) {
  const StackProfile profile = StackProfile::from_bytes(fixture());
  EXPECT_TRUE(profile.has_inlines());
  EXPECT_THAT(stacks_of("inner", folded(profile)), ElementsAre(Pair("main;host;outer;inner", 75)));
  EXPECT_EQ(row_of("outer", measure_calls(profile)).whole_calls, 25);
  EXPECT_TRUE(bytes_of_profile(profile) == fixture());
}

TEST(SavedStacks, DamageIsRefusedOrHarmless) {
  const std::string body = fixture().substr(0, fixture().size() - counts::kHashSize);
  EXPECT_THAT([&] { StackProfile::from_bytes(body); }, ThrowsMessage<BadInput>(HasSubstr("cut short or damaged")));
  size_t refused = 0;
  for (size_t at = 0; at < body.size(); at += 3) {  // with a valid hash, as another program might write them
    std::string changed = body;
    changed[at] = static_cast<char>(~changed[at]);
    try {
      const StackProfile profile = StackProfile::from_bytes(changed + counts::hash_of(changed));
      measure_calls(profile);
      folded(profile);
    } catch (const BadInput&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(SavedStacks, GoThroughTheCommands) {
  const TempDir folder;
  const auto tool = [](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), PTDECODE_TOOL);
    if (arguments[1] != "merge") arguments.insert(arguments.end(), {"--symfs", sim::symfs_path()});
    return run(arguments);
  };
  const std::string first = sim::perf_data_path("pt-stacks-tail");
  const std::string second = sim::perf_data_path("pt-stacks-plt");
  tool({"export", first, "--format", "stacks", "-o", folder / "1"});
  tool({"export", second, "--format", "stacks", "-o", folder / "2"});
  EXPECT_EQ(tool({"merge", folder / "2", folder / "1", folder / "2", "-o", folder / "all"}).err, "");
  const std::string expected = tool({"export", first, second, "--format", "folded", "-o", "-"}).out;
  EXPECT_THAT(expected, HasSubstr(";main;"));
  EXPECT_TRUE(tool({"export", folder / "all", "--format", "folded", "-o", "-"}).out == expected);
  EXPECT_TRUE(tool({"export", folder / "1", second, "--format", "folded", "-o", "-"}).out == expected);
  EXPECT_TRUE(tool({"calls", folder / "all", "--format", "csv"}).out ==
              tool({"calls", first, second, "--format", "csv"}).out);
  EXPECT_THAT(tool({"calls", folder / "all", "--function", "main", "--format", "csv"}).out,
              HasSubstr("\nmain,stacks,2,"));
  EXPECT_THAT(tool({"calls", folder / "all", "--tid", "1"}).err, HasSubstr("no longer be filtered"));
  EXPECT_THAT(tool({"calls", folder / "all", "--inline"}).err, HasSubstr("without inlined"));
  EXPECT_THAT(tool({"calls", folder / "all", "--function", "main", "--explain"}).err, HasSubstr("single calls"));
}

}  // namespace
}  // namespace ptdecode::test

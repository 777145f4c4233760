// Scenarios of recorded samples and sideband, and what `script` does beyond perf.
#include <gmock/gmock.h>

#include "tests/output/script_text.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/paths.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

constexpr u64 kSecond = 1'000'000'000;

template <size_t kCount>
Bytes words(const u64 (&values)[kCount]) {
  return bytes_of<u64>(values);
}

/// Two samples of the demo program, with call chains and branch stacks, among records of many kinds.
class ScriptScenario : public testing::Test {
 protected:
  void record(std::string_view comm = "demo") {
    RecordingBuilder recording;
    recording.event(
        "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
        RecordingBuilder::kSampleType | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK);
    recording.attr().branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    recording.feature(perf_file::kFeatureCpuCount, ByteWriter().put(4, 4));
    recording.text_feature(perf_file::kFeatureArch, "x86_64").thread(7, 7).cpu(1);
    recording.at(1 * kSecond).exec(comm).mmap(0x401000, 0x1000, "/opt/demo/raytrace", 0x1000).fork(7, 8);
    const u64 chain[] = {PERF_CONTEXT_USER, 0x401000, 0x40107d, 0x1234};
    const u64 branches[] = {0x401078, 0x401000, 2 | 9 << 4 | PERF_BR_CALL << 20, 0x5555, 0x401070, 1 | 4};
    recording.at(2 * kSecond + 1500)
        .sample({.ip = 0x401000, .period = 250, .call_chain = words(chain), .branch_stack = words(branches)});
    recording.at(3 * kSecond).switch_out().thread(7, 8).cpu(2).switch_in().switch_cpu_wide(true, 9, 10);
    recording.record(PERF_RECORD_LOST, 0, ByteWriter().put(u64{100}, u64{42}));
    recording.record(PERF_RECORD_CGROUP, 0, ByteWriter().put(u64{5}).text("/jobs"));
    ByteWriter namespaces;
    namespaces.put(7, 8, u64{7});
    for (u64 index = 0; index < 7; ++index) namespaces.put(u64{4}, 0xf0000000 + index);
    recording.record(PERF_RECORD_NAMESPACES, 0, namespaces);
    recording.ksymbol(0xffffffffa0000000, 64, "trampoline");
    recording.text_poke(0xffffffffb0000000, bytes_of("0123456789abcdefgh"), bytes_of("\x90"));
    const u64 short_chain[] = {PERF_CONTEXT_USER, 0x401070};
    recording.at(4 * kSecond).sample({.ip = 0x401070, .period = 12345678901, .call_chain = words(short_chain)});
    recording.at(5 * kSecond).exit();
    write_file(path_, recording.file());
  }

  void SetUp() override { record(); }
  Trace open() const { return Trace::open(path_, {.symfs = symfs_}); }
  std::string text(const ScriptOptions& options) const { return script_text(open(), options); }

  TempDir folder_;
  std::string path_ = folder_ / "perf.data";
  std::string symfs_ = kDemo + "/symfs";
};

TEST_F(ScriptScenario, PrintsCallChains) {
  EXPECT_EQ(text({}),
            "demo     7 [001]     2.000001:        250 cycles: \n"
            "\t            1000 main+0x0 (/opt/demo/raytrace)\n"
            "\t            107d _start+0xd (/opt/demo/raytrace)\n"
            "\t            1234 [unknown] ([unknown])\n"
            "\n"
            "demo     8 [002]     4.000000: 12345678901 cycles: \n"
            "\t            1070 _start+0x0 (/opt/demo/raytrace)\n"
            "\n");
}

TEST_F(ScriptScenario, AgreesWithPerf) {
  for (const char* options :
       {"", "-G --ns", "--max-stack 2", "--stop-bt _start", "-G -F +brstack", "-F pid,tid,brstacksym,dso",
        "-G -F ip,brstackinsnlen", "-G -F +insn,+insnlen --deltatime", "-F hw:comm,time --reltime", "--tid 8",
        "--time 3,", "-C 1", "-S main", "-S 0x401060 --addr-range 32", "--dsos raytrace --comms demo --pid 7",
        "--show-task-events --show-mmap-events --show-switch-events --show-lost-events",
        "--show-namespace-events --show-cgroup-events --show-text-poke-events --show-bpf-events"}) {
    expect_perfs_text(path_, symfs_, options);
  }
}

TEST_F(ScriptScenario, JsonLinesMatchTheFixtureOfVersionOne) {
  EXPECT_EQ(text({.show = {.task = true}, .format = ScriptOptions::Format::JsonLines, .fields = {"+insn,+disasm"}}),
            read_file(PTDECODE_SOURCE "/testdata/script-v1.jsonl"));
}

TEST_F(ScriptScenario, NamesCannotControlTheTerminal) {
  record("a\033[2J\n\"b");
  EXPECT_EQ(text({.filter = {.tids = {7}}, .fields = {"comm"}}), "  a\\x1b[2J\\x0a\"b \n");
  EXPECT_THAT(text({.show = {.task = true}}), AllOf(HasSubstr("exec: a\\x1b[2J\\x0a\"b:7/7"), Not(HasSubstr("\033"))));
  EXPECT_THAT(text({.format = ScriptOptions::Format::JsonLines}), HasSubstr(R"("comm":"a\u001b[2J\u000a\"b")"));
}

TEST_F(ScriptScenario, RefusesBadFields) {
  const auto refuses = [&](const char* list, const char* message) {
    EXPECT_THAT([&] { text({.fields = {list}}); }, ThrowsMessage<std::runtime_error>(HasSubstr(message))) << list;
  };
  refuses("ip,colour", "no field 'colour'");
  refuses("ip,+sym", "all fields or none");
  refuses("cache:ip", "the types are");
  refuses("", "at least one");
  refuses("ip,symoff", "symoff needs sym");
  refuses("tid,srcline", "need ip");
  refuses("+tod", "--clockid");
  refuses("pid,addr", "Samples for 'cycles' event do not have ADDR attribute set. Cannot print 'addr' field.");
  EXPECT_THROW(text({.fields = {"+metric"}}), Unsupported);
}

TEST_F(ScriptScenario, ReadsTimes) {
  const Trace trace = open();
  EXPECT_THAT(parse_times(trace, "1.5,2.000000001 7,"),
              ElementsAre(FieldsAre(1'500'000'000, 2 * kSecond + 1), FieldsAre(7 * kSecond, kNever)));
  EXPECT_THAT(parse_times(trace, ",.25"), ElementsAre(FieldsAre(0, kSecond / 4)));
  EXPECT_THAT(parse_times(trace, "1,2", true), ElementsAre(FieldsAre(2 * kSecond, 3 * kSecond)));
  EXPECT_THAT(parse_times(trace, "25%"), ElementsAre(FieldsAre(kSecond, 2 * kSecond - 1)));
  EXPECT_THAT(parse_times(trace, "25%/4,25%/2"),
              ElementsAre(FieldsAre(2 * kSecond, 3 * kSecond - 1), FieldsAre(4 * kSecond, 5 * kSecond)));
  EXPECT_THAT(parse_times(trace, "0%-50%,25%-100%"), ElementsAre(FieldsAre(kSecond, 5 * kSecond)));
  for (const char* bad : {"5", "2,1", "a,b", "1.0000000001,", "25%/5", "25%/0", "50%-10%", "nan%", "99999999999999,"}) {
    EXPECT_THROW(parse_times(trace, bad), std::runtime_error) << bad;
  }
}

TEST(Filter, ReadsCpus) {
  EXPECT_THAT(parse_cpus("5,0,2-4,3"), ElementsAre(0, 2, 3, 4, 5));
  for (const char* bad : {"x", "-1", "3-2", "0-99999999"}) EXPECT_THROW(parse_cpus(bad), std::runtime_error) << bad;
}

TEST(Script, TextDoesNotDependOnThreads) {
  const Trace trace = open_case("pt-multi");
  for (ScriptOptions options :
       std::vector<ScriptOptions>{{.itrace = "be"},
                                  {.itrace = "bi100ig", .times = ScriptOptions::Times::Relative},
                                  {.itrace = "cr", .fields = {"+callindent"}, .times = ScriptOptions::Times::Delta},
                                  {.itrace = "b", .format = ScriptOptions::Format::JsonLines}}) {
    options.decode.jobs = 1;
    const std::string expected = script_text(trace, options);
    options.decode.jobs = 5;
    EXPECT_TRUE(same_text(script_text(trace, options), expected)) << options.itrace.value_or("");
  }
}

TEST(Script, RunsPrintAsSingleSamplesDo) {
  // A filter by address that lets all code pass turns the bulk printer off.
  const Filter everything{.symbols = {"0"}, .address_range = kNever};
  for (const char* name : {"pt-stacks-names", "pt-tsx", "etm4-a32"}) {
    const Trace trace = open_case(name);
    for (const char* fields : {"+flags", "tid,ip", "addr,sym", "flags,event", "+addr,+srcline,+insn,+insnlen,+dsoff"}) {
      const auto lines = [&](Filter filter) {
        filter.dsos = {"stacks", "worker", "libc.so.6", "raytrace-a32"};
        return script_text(trace, {.filter = filter, .itrace = "b", .fields = {fields}});
      };
      EXPECT_TRUE(same_text(lines({}), lines(everything))) << name << ' ' << fields;
    }
  }
}

std::vector<std::string> demo_lines(const char* file, const ScriptOptions& options) {
  return split_lines(script_text(Trace::open(kDemo + "/" + file, {.symfs = kDemo + "/symfs"}), options));
}

TEST(Script, Disassembles) {
  EXPECT_THAT(demo_lines("perf.data", {.filter = {.symbols = {"_start"}}, .itrace = "i0ns", .fields = {"ip,disasm"}}),
              Contains("           401078\t\tcall 0x401000"));
  EXPECT_THAT(demo_lines("coresight.data", {.itrace = "r", .last = 5, .fields = {"insn"}, .disassemble = true}),
              Contains(" \t\tret"));
}

TEST(Script, GraphFunctionKeepsWholeCalls) {
  const auto count = [](const std::vector<std::string>& lines, std::string_view kind, const std::string& name) {
    return std::count_if(lines.begin(), lines.end(), [&](const std::string& line) {
      return line.starts_with(kind) && line.find(" " + name + " ") != std::string::npos;
    });
  };
  const auto all = demo_lines("perf.data", {.itrace = "c", .fields = {"flags,callindent"}});
  for (const char* itrace : {"c", "cr"}) {
    const auto kept =
        demo_lines("perf.data", {.itrace = itrace, .graph_functions = {"in_shadow"}, .fields = {"flags,callindent"}});
    EXPECT_GT(count(all, "  call", "in_shadow"), 100);
    EXPECT_EQ(count(kept, "  call", "in_shadow"), count(all, "  call", "in_shadow"));
    EXPECT_EQ(count(kept, "  return", "in_shadow"), itrace[1] == 'r' ? count(all, "  call", "in_shadow") : 0);
    EXPECT_GT(count(kept, "  call", "find_nearest_hit"), 0);
    EXPECT_EQ(count(kept, "  call", "marble_texture") + count(kept, "  call", "trace_ray"), 0);
  }
}

TEST(Script, InlinedFunctionsJoinCallChains) {
  ScriptOptions options{.itrace = "i997ig", .fields = {"ip,sym"}};
  const std::vector<std::string> plain = demo_lines("perf.data", options);
  options.inlines = true;
  std::vector<std::string> lines = demo_lines("perf.data", options);
  EXPECT_THAT(lines, Contains(HasSubstr(" dot (inlined)")));
  std::erase_if(lines, [](const std::string& line) { return line.ends_with(" (inlined)"); });
  EXPECT_EQ(lines, plain);
}

TEST(Script, CycleSamplesAreNamedAsInLaterPerfs) {
  const auto lines = split_lines(script_text(open_case("pt-cyc"), {.itrace = "y100i", .fields = {"event"}}));
  EXPECT_GT(lines.size(), 10U);
  EXPECT_THAT(lines, Each(testing::EndsWith(" cycles:uH: ")));
}

}  // namespace
}  // namespace ptdecode::test

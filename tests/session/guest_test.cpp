// KVM guests: simulated recordings against their truth, and packets that the simulator does not make.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>

#include "ptdecode/bundle.h"
#include "ptdecode/c_api.h"
#include "ptdecode/check.h"
#include "ptdecode/counts.h"
#include "ptdecode/flow.h"
#include "ptdecode/raw.h"
#include "ptdecode/samples.h"
#include "ptdecode/script.h"
#include "tests/support/guest_cases.h"
#include "tests/support/pt_packets.h"
#include "tests/support/recording_builder.h"
#include "tests/support/samples.h"
#include "tests/support/traced_program.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Lines = std::vector<std::string>;

constexpr int kMachinePid = 4200;
constexpr int kFirstVcpuThread = 4205;

/// Each virtual cpu's lines in their order, one virtual cpu after the other.
Lines by_vcpu(Lines lines) {
  std::ranges::stable_sort(lines, {}, [](const std::string& line) { return line[0]; });
  return lines;
}

Lines truth(const std::string& name, const std::string& file) {
  return by_vcpu(split_lines(read_file(guest_file(name + "/" + file))));
}

Lines only(const std::string& word, Lines lines) {
  std::erase_if(lines, [&](const std::string& line) { return line.find(word) == std::string::npos; });
  return lines;
}

/// In the form of the truth.
Lines decoded(const Trace& trace, const std::string& itrace, const DecodeOptions& decode = {}) {
  Lines lines;
  for (const Sample& sample : Samples(trace, {.itrace = itrace, .decode = decode})) {
    const bool in_guest = sample.machine_pid != 0;
    EXPECT_EQ(sample.machine_pid, in_guest ? kMachinePid : 0);
    lines.push_back(fmt::format("{} {} {} {:x}", in_guest ? sample.vcpu : sample.tid - kFirstVcpuThread,
                                in_guest ? "guest" : "host", sample.tid, sample.ip));
    if (sample.kind == Sample::Kind::Branch) lines.back() += fmt::format(" {:x}", sample.target);
  }
  return by_vcpu(lines);
}

testing::AssertionResult same_lines(const Lines& actual, const Lines& expected) {
  const auto [ours, theirs] = std::ranges::mismatch(actual, expected);
  if (ours == actual.end() && theirs == expected.end() && !actual.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "line " << ours - actual.begin() << " is "
                                     << (ours != actual.end() ? *ours : "missing") << ", not "
                                     << (theirs != expected.end() ? *theirs : "the end");
}

/// Instructions by stack.
using Stacks = std::map<std::string, u64>;

Stacks stacks_from(const Lines& lines) {
  Stacks stacks;
  for (const std::string& line : lines) {
    const size_t begin = line.starts_with("host ") || line.starts_with("guest ") ? line.find(' ') + 1 : 0;
    const u64 count = std::stoull(line.substr(line.rfind(' ')));
    if (count != 0) stacks[line.substr(begin, line.rfind(' ') - begin)] += count;
  }
  return stacks;
}

Stacks decoded_stacks(const Trace& trace, unsigned jobs = 1) {
  return stacks_from(split_lines(stacks_text(trace, {.decode = {jobs}})));
}

struct GuestCase {
  std::string title;
  std::string name;
  GuestOptions options;
  std::string file = "perf.data";
};

std::ostream& operator<<(std::ostream& out, const GuestCase& each) { return out << each.title; }

class GuestTruth : public testing::TestWithParam<GuestCase> {
 protected:
  const std::string name_ = GetParam().name;
  const Trace trace_ = open_guest_case(name_, GetParam().options, GetParam().file);
};

TEST_P(GuestTruth, BranchesAndInstructions) {
  EXPECT_TRUE(same_lines(decoded(trace_, "be"), truth(name_, "branches.txt")));
  EXPECT_TRUE(same_lines(decoded(trace_, "i1ie"), truth(name_, "instructions.txt")));
  EXPECT_THAT(trace_.warnings(), IsEmpty());
}

TEST_P(GuestTruth, ChunksAndThreadsChangeNothing) {
  EXPECT_EQ(digests(trace_, options_for("crpei100ig", 3, 700)), digests(trace_, options_for("crpei100ig")));
}

TEST_P(GuestTruth, Stacks) {
  Stacks expected = stacks_from(truth(name_, "stacks.txt"));
  Stacks actual = decoded_stacks(trace_, 2);
  EXPECT_EQ(actual, decoded_stacks(trace_, 1));
  if (name_ == "system") {
    // The second thread of a virtual cpu is first seen in the scheduler, and its callers only as it returns to them.
    const auto is_first_run = [](const auto& entry) {
      return !entry.first.starts_with("_start") || entry.first.starts_with("_start;ret_from_fork") ||
             entry.first.starts_with("_start;interrupt_return");
    };
    std::erase_if(expected, is_first_run);
    std::erase_if(actual, is_first_run);
  }
  EXPECT_THAT(actual, testing::ContainerEq(expected));
}

TEST_P(GuestTruth, CheckAndLibiptAgree) {
  const CheckResult result = check(trace_, {.verify = true});
  EXPECT_TRUE(result.ok());
  EXPECT_EQ(result.instructions, truth(name_, "instructions.txt").size());
  EXPECT_EQ(result.verification->agreed_instructions, result.instructions);
}

TEST_P(GuestTruth, BundleNeedsNoOptions) {
  const TempDir folder;
  EXPECT_THAT(write_bundle(trace_, {}, folder / "bundle"), IsEmpty());
  EXPECT_TRUE(same_lines(decoded(Trace::open(folder / "bundle"), "be"), truth(name_, "branches.txt")));
}

INSTANTIATE_TEST_SUITE_P(
    Corpus, GuestTruth,
    testing::Values(GuestCase{"kallsyms", "kernel", {.kallsyms = guest_kallsyms("kernel")}},
                    GuestCase{"vmlinux", "kernel", {.vmlinux = guest_file("kernel/mount/4200/vmlinux")}},
                    GuestCase{"mount", "timeless", {.mount = guest_file("timeless/mount")}},
                    GuestCase{"code", "code", {.code = true}}, GuestCase{"injected", "system", {}, "injected.data"},
                    GuestCase{"uncorrelated", "system", {.mount = guest_file("system/mount")}, "uncorrelated.data"}),
    [](const auto& info) { return info.param.title; });

TEST(Guest, WithoutCodeIsOneGapAndTheHostIsWhole) {
  for (const std::string name : {"kernel", "timeless", "code", "system"}) {
    SCOPED_TRACE(name);
    const Trace trace = open_guest_case(name, {});
    EXPECT_TRUE(same_lines(only("host", decoded(trace, "b")), only("host", truth(name, "branches.txt"))));
    EXPECT_EQ(decoded(trace, "e").size(), 1);
    EXPECT_THAT(trace.warnings(), ElementsAre(HasSubstr("pid 4200 ran code that was not supplied")));
    EXPECT_EQ(decoded_stacks(trace), stacks_from(only("host ", truth(name, "stacks.txt"))));

    const CheckResult result = check(trace);
    EXPECT_FALSE(result.ok());
    EXPECT_EQ(result.instructions, only("host", truth(name, "instructions.txt")).size());
    EXPECT_THAT(result.errors, ElementsAre(testing::Field(&CheckResult::Error::count, 1)));
    EXPECT_THAT(result.binaries,
                ElementsAre(testing::Field(&CheckResult::Binary::remedy, HasSubstr("--guestkallsyms"))));
  }
}

TEST(Guest, ItsKernelDecodesWithoutItsProcesses) {
  const auto addresses = [](Lines lines) {
    for (std::string& line : lines) line.erase(0, line.rfind(' '));
    return lines;
  };
  const Trace trace = open_guest_case("system", {.kallsyms = guest_kallsyms("system")});
  EXPECT_TRUE(same_lines(addresses(only(" ffff", decoded(trace, "i1i"))),
                         addresses(only(" ffff", truth("system", "instructions.txt")))));
  EXPECT_EQ(decoded(trace, "e").size(), 1);
}

TEST(Guest, TheHostsFilesAreNotTakenForItsOwn) {
  // The host's vmlinux lies at the same address, and there is no build id to tell the two apart.
  const std::string symfs = guest_file("timeless/symfs");
  const Trace trace = Trace::open(guest_file("timeless/perf.data"), {.symfs = symfs, .binaries = {symfs}});
  EXPECT_THAT(only("guest", decoded(trace, "i1i")), IsEmpty());
}

TEST(Guest, OptionsMustNameWhatExists) {
  EXPECT_THROW(open_guest_case("kernel", {.kallsyms = guest_file("none")}), BadOption);
  EXPECT_THROW(open_guest_case("kernel", {.mount = guest_file("none")}), BadOption);
}

TEST(Guest, AWindowAndACutHaveTheSamplesOfTheWhole) {
  const Trace trace = open_guest_case("system", {.mount = guest_file("system/mount")}, "uncorrelated.data");
  std::vector<u64> times;
  for (const Sample& sample : Samples(trace, {.itrace = "b"})) times.push_back(sample.time);
  const TimeRange range{times[times.size() / 2], times[times.size() * 3 / 4]};
  const Lines window = decoded(trace, "be", {.times = {range}});
  EXPECT_EQ(window.size(),
            std::ranges::count_if(times, [&](u64 time) { return range.first <= time && time <= range.last; }));

  const TempDir folder;
  write_bundle(trace, {.part = CutOptions{{.times = {range}}}}, folder / "bundle");
  EXPECT_TRUE(same_lines(decoded(Trace::open(folder / "bundle"), "be", {.times = {range}}), window));
}

TEST(Guest, EveryInterfaceTellsTheMachine) {
  const Trace trace = open_guest_case("system", {}, "injected.data");
  std::string json;
  write_script(trace, {.itrace = "c", .format = ScriptOptions::Format::JsonLines},
               [&](std::string_view text) { json += text; });
  EXPECT_THAT(json, HasSubstr(R"("comm":"server","pid":701,"tid":701,"machine_pid":4200,"vcpu":1,)"));
  EXPECT_THAT(json, HasSubstr(R"("comm":"CPU 1/KVM","pid":4200,"tid":4206,"cpu":)"));

  u64 instructions = 0;
  for (const BlockRun& run : ControlFlow(trace))
    instructions += run.machine_pid == kMachinePid && run.vcpu == 1 ? run.instructions : 0;
  EXPECT_EQ(instructions, only("1 guest", truth("system", "instructions.txt")).size());

  const std::string symfs = guest_file("code/symfs");
  const ptdecode_open_options options{.size = sizeof options, .symfs = symfs.c_str(), .guest_code = 1};
  ptdecode_trace* opened = ptdecode_open(guest_file("code/perf.data").c_str(), &options, nullptr);
  ptdecode_samples* samples = ptdecode_samples_new(opened, "i1i", nullptr, nullptr);
  const ptdecode_sample* batch = nullptr;
  ptdecode_guest guest{};
  size_t in_guest = 0;
  for (ptrdiff_t count = 0; (count = ptdecode_samples_next(samples, &batch, nullptr)) > 0;) {
    for (ptrdiff_t index = 0; index < count; ++index) {
      ASSERT_EQ(ptdecode_samples_guest(samples, index, &guest, nullptr), 0);
      in_guest += guest.machine_pid == kMachinePid && guest.vcpu == 0 ? 1 : 0;
    }
    EXPECT_EQ(ptdecode_samples_guest(samples, count, &guest, nullptr), -1);
  }
  EXPECT_EQ(in_guest, only("0 guest", truth("code", "instructions.txt")).size());
  ptdecode_samples_free(samples);
  ptdecode_close(opened);
}

/// One thread's packets over this code, at 0x1000:
///
///     1000 call 1008   1005 jmp *rax   1008 vmresume   100b ret   100c je 100c   100e jmp *rax
class GuestPackets : public testing::Test {
 protected:
  Lines branches(const Trace& trace) {
    Lines lines;
    for (const Sample& sample : Samples(trace, {.itrace = "be"})) {
      const std::string side = sample.machine_pid != 0 ? "guest " : "";
      lines.push_back(sample.kind == Sample::Kind::Error ? fmt::format("{}error {}", side, sample.payload)
                                                         : fmt::format("{}{:x}>{:x}", side, sample.ip, sample.target));
    }
    return lines;
  }

  OpenOptions options(bool guest_code) const {
    const auto read = [this](const CodeRequest& request, std::span<std::byte> into) {
      const Bytes rest = Bytes(code_).subspan(std::min<u64>(request.offset - 0x1000, code_.size()));
      const size_t size = std::min(rest.size(), into.size());
      std::ranges::copy(std::as_bytes(rest.first(size)), into.begin());
      return size;
    };
    return {.read_code = read, .guests = {.code = guest_code}};
  }

  Lines recorded(bool guest_code) {
    RecordingBuilder recording;
    recording.intel_pt({.per_cpu = false, .timed = false, .kernel = true}).thread(7);
    const std::string file = recording.mmap(0x1000, 0x1000, "//anon").trace(packets_.bytes()).file();
    return branches(Trace::from_memory(std::as_bytes(std::span(file)), options(guest_code)));
  }

  const std::vector<u8> code_ = from_hex("e803000000 ffe0 cc 0f01c3 c3 74fe ffe0");
  PtPackets packets_;
};

TEST_F(GuestPackets, RawTraceHasOneMemory) {
  packets_.psb().pip(true).mode(64).fup(0x100c).psbend().tnt("TN").tip(0x1008).pip(false).tip(0x100c).tnt("T");
  const Trace trace = Trace::from_raw(std::as_bytes(std::span(packets_.bytes())), {RawPt{}}, options(false));
  EXPECT_THAT(branches(trace), ElementsAre("100c>100c", "100e>1008", "1008>100c", "100c>100c"));
  EXPECT_THAT(trace.warnings(), IsEmpty());
}

TEST_F(GuestPackets, TheHostsCompressedReturnOutlivesASkippedGuest) {
  packets_.sync(0x1000).pip(true).tip(0x100c).tnt("TTN").tip(0x9000).fup(0x9004).pip(false).tip(0x100b).tnt("T");
  EXPECT_THAT(recorded(false), ElementsAre("1000>1008", "1008>0", "guest 0>100c", "guest error 100", "guest 9004>0",
                                           "0>100b", "100b>1005"));
}

TEST_F(GuestPackets, ASyncPointInTheGuestSaysSo) {
  packets_.psb().mode(64).fup(0x100c).pip(true).psbend().tnt("T").fup(0x100c).pip(false).tip(0x100c).tnt("T");
  EXPECT_THAT(recorded(true), ElementsAre("guest 100c>100c", "guest 100c>0", "0>100c", "100c>100c"));
}

TEST_F(GuestPackets, OnlyTheGuestIsTraced) {
  packets_.sync().pip(true).pge(0x100c).tnt("T").fup(0x100c).pgd().pip(true).pge(0x100c).tnt("T");
  EXPECT_THAT(recorded(true),
              ElementsAre("guest 0>100c", "guest 100c>100c", "guest 100c>0", "guest 0>100c", "guest 100c>100c"));
}

TEST_F(GuestPackets, AfterAnOverflowNothingIsDecodedUntilTheSideIsKnown) {
  packets_.sync(0x1008).pip(true).tip(0x100c).tnt("T").ovf().fup(0x100c).tnt("TN").tip(0x100c).tnt("T");
  packets_.pip(false).tip(0x100c).tnt("T");
  EXPECT_THAT(recorded(true),
              ElementsAre("1008>0", "guest 0>100c", "guest 100c>100c", "guest error 7", "0>100c", "100c>100c"));
}

TEST_F(GuestPackets, OnlyAVmEntryEntersAGuest) {
  packets_.sync(0x100e).pip(true).tip(0x100c).tnt("T");
  EXPECT_THAT(recorded(true), ElementsAre("error 6", "guest 0>100c", "guest 100c>100c"));
}

TEST(Guest, LimitsAreStated) {
  RecordingBuilder recording;
  recording.intel_pt().record(
      perf_file::kIdIndex, 0,
      ByteWriter().put(u64{1}, perf_file::IdIndexEntry{100}, perf_file::IdIndexGuest{7, 1 << 15}));
  std::string file = recording.file();
  EXPECT_THROW(Trace::from_memory(std::as_bytes(std::span(file))), LimitExceeded);

  RecordingBuilder crowd;
  crowd.intel_pt();
  for (i32 pid = 1; pid <= 1025; ++pid) {
    crowd.record(PERF_RECORD_MMAP, PERF_RECORD_MISC_GUEST_KERNEL,
                 ByteWriter().put(pid, 0, u64{1} << 63, u64{4096}, u64{0}).text("[guest.kernel.kallsyms]"));
  }
  file = crowd.file();
  EXPECT_THROW(Trace::from_memory(std::as_bytes(std::span(file))), LimitExceeded);
}

}  // namespace
}  // namespace ptdecode::test

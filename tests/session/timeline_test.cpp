#include "session/sideband/timeline.h"

#include <gmock/gmock.h>

#include <random>

#include "session/binaries/binaries.h"
#include "session/sideband/mapping_trees.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Cause = CpuSwitch::Cause;

constexpr u64 kKernel = 0xffffffff81000000;
constexpr u64 kHuge = 2 << 20;
constexpr char kDump[] = "/tmp/jit-7.dump";
constexpr Moment kEnd = kNever - 1;

class TimelineTest : public testing::Test {
 protected:
  TimelineTest() { recording_.intel_pt().thread(7).at(1); }

  void build() {
    data_ = recording_.open();
    binaries_ = std::make_unique<Binaries>(*data_, SearchPaths{.symfs = folder_.path()});
    timeline_ = std::make_unique<Timeline>(mark_jit_replacements(*data_, *binaries_), *binaries_);
  }

  struct JitClock {
    bool tsc = false;
    u64 start = 0;
  };

  /// 20 and 30 ns after its start, it loads a byte of that value at 0x5000.
  void write_jitdump(JitClock clock) const {
    ByteWriter dump;
    dump.put(u32{0x4A695444}, u32{1}, u32{40}, u32{62}, u32{0}, u32{7}, clock.start, u64{clock.tsc});
    for (const u8 time : {20, 30}) {
      dump.put(u32{0}, u32{59}, clock.start + time, 7, 7, u64{0x5000}, u64{0x5000}, u64{1}, u64{time}, 'f', '\0', time);
    }
    write_file(folder_.path().string() + kDump, dump.str());
  }

  Task task(i32 tid, Moment moment = kEnd) const { return timeline_->scope(-1, tid, moment).task; }

  const Mapping* find(i32 tid, u64 address, Moment moment = kEnd) const {
    return timeline_->find(task(tid, moment).space, address);
  }

  std::string name_at(i32 tid, u64 address, Moment moment = kEnd) const {
    const Mapping* mapping = find(tid, address, moment);
    return mapping != nullptr ? binary_of(*mapping).name() : "nothing";
  }

  /// -1 if there is none.
  int byte_at(i32 tid, u64 address, Moment moment = kEnd) const {
    const Mapping* mapping = find(tid, address, moment);
    const Bytes bytes = mapping != nullptr ? mapping->code->bytes(mapping->offset_of(address)) : Bytes();
    return bytes.empty() ? -1 : bytes[0];
  }

  std::vector<std::tuple<u64, i32, i32, Cause>> switches(i32 cpu) const {
    std::vector<std::tuple<u64, i32, i32, Cause>> all;
    for (const CpuSwitch& one : timeline_->switches(cpu)) all.emplace_back(one.record, one.pid, one.tid, one.cause);
    return all;
  }

  TempDir folder_;
  RecordingBuilder recording_;
  std::unique_ptr<PerfData> data_;
  std::unique_ptr<Binaries> binaries_;
  std::unique_ptr<Timeline> timeline_;
};

TEST_F(TimelineTest, AScopeLastsUntilItsOwnTaskChanges) {
  recording_.comm("old").thread(9).comm("other").mmap(0x1000, 0x1000, "/other").thread(7).comm("old").comm("new");
  build();
  EXPECT_EQ(task(7, 0).comm, nullptr);
  EXPECT_STREQ(task(7, 1).comm, "old");
  EXPECT_EQ(timeline_->scope(7, 7, 1).until, 5U);
  EXPECT_STREQ(task(7, 5).comm, "new");
  EXPECT_EQ(timeline_->scope(7, 7, 5).until, kNever);
  EXPECT_EQ(task(7).life, task(7, 1).life);
  EXPECT_STREQ(task(0, 0).comm, "swapper");
}

TEST_F(TimelineTest, AThreadSharesItsProcessAndAChildCopiesIt) {
  recording_.comm("parent").mmap(0x1000, 0x1000, "/before").fork(7, 8).fork(9, 9).mmap(0x2000, 0x1000, "/after");
  build();
  EXPECT_EQ(task(8).comm, task(7).comm);
  EXPECT_EQ(task(8).pid, 7);
  EXPECT_EQ(name_at(8, 0x2000), "/after");
  EXPECT_STREQ(task(9).comm, "parent");
  EXPECT_EQ(find(9, 0x1000), find(7, 0x1000));
  EXPECT_EQ(name_at(9, 0x2000), "nothing");
}

TEST_F(TimelineTest, ASynthesizedForkCopiesNoMappings) {
  recording_.comm("init").mmap(0x1000, 0x1000, "/init").fork(9, 9, PERF_RECORD_MISC_FORK_EXEC);
  build();
  EXPECT_STREQ(task(9).comm, "init");
  EXPECT_EQ(name_at(9, 0x1000), "nothing");
}

TEST_F(TimelineTest, ExecStartsANewLifeAndKeepsMappingsUntilTheyAreOverwritten) {
  recording_.mmap(0x1000, 0x5000, "/old", 0x100).exec("new").mmap(0x2000, 0x1000, "/new");
  build();
  EXPECT_NE(task(7, 1).life, task(7, 2).life);
  EXPECT_EQ(name_at(7, 0x2000, 2), "/old");
  EXPECT_EQ(name_at(7, 0x2000), "/new");
  EXPECT_EQ(find(7, 0x1000)->end, 0x2000U);
  EXPECT_EQ(find(7, 0x3000)->offset, 0x2100U);
}

TEST_F(TimelineTest, AnExitedThreadStaysUntilItsTidIsReused) {
  recording_.comm("first").mmap(0x1000, 0x1000, "/first").exit().thread(2).comm("shell").fork(7, 7).thread(7).exit();
  build();
  EXPECT_EQ(timeline_->exit_record(7), 2U);
  EXPECT_EQ(timeline_->exit_record(2), std::nullopt);
  EXPECT_EQ(name_at(7, 0x1000, 4), "/first");
  EXPECT_EQ(name_at(7, 0x1000), "nothing");
  EXPECT_STREQ(task(7).comm, "shell");
  EXPECT_NE(task(7).life, task(7, 4).life);
}

TEST_F(TimelineTest, AnUnknownThreadHasItsProcessOrOnlyTheKernel) {
  recording_.kernel_mmap(kKernel, 0x1000, "[kernel.kallsyms]_text", kKernel).mmap(0x1000, 0x1000, "/demo");
  build();
  EXPECT_EQ(timeline_->scope(7, 99, kEnd).task.space, task(7).space);
  EXPECT_EQ(name_at(99, 0x1000), "nothing");
  EXPECT_EQ(name_at(99, kKernel), "[kernel.kallsyms]");
  EXPECT_EQ(timeline_->kernel_start(), u64{1} << 63);
}

TEST_F(TimelineTest, A32BitKernelStartsAtItsLowestMapping) {
  recording_.kernel_mmap(0xc0008000, 0x1000, "[kernel.kallsyms]_text", 0xc0008000);
  recording_.kernel_mmap(0xbf000000, 0x1000, "/lib/modules/a.ko");
  build();
  EXPECT_EQ(timeline_->kernel_start(), 0xbf000000U);
  EXPECT_EQ(name_at(7, 0xbf000000), "[a]");
}

TEST_F(TimelineTest, MappingsOfA32BitKernelMayEndAtTheLastOf64Bits) {
  recording_.kernel_mmap(0xc0008000, kNever - 0xc0008000, "[kernel.kallsyms]_text", 0xc0008000);
  recording_.kernel_mmap(0xbf000000, kNever - 0xbf000000, "/lib/modules/a.ko");
  build();
  EXPECT_EQ(timeline_->kernel_start(), 0xbf000000U);
  EXPECT_EQ(name_at(7, 0xbf000000), "[a]");
  EXPECT_EQ(name_at(7, 0xc0108000), "[kernel.kallsyms]");
}

TEST_F(TimelineTest, AKsymbolLastsUntilItIsUnregistered) {
  constexpr u64 kAddress = 0xffffffffc0000000;
  recording_.ksymbol(kAddress, 64, "trampoline").text_poke(kAddress, {}, bytes_of("\xc3"));
  recording_.ksymbol(kAddress, 64, "trampoline", true);
  build();
  EXPECT_EQ(byte_at(7, kAddress, 1), -1);
  EXPECT_EQ(byte_at(7, kAddress, 2), 0xc3);
  EXPECT_EQ(find(7, kAddress), nullptr);
}

TEST_F(TimelineTest, APokeReplacesOnlyItsOwnPages) {
  recording_.kernel_mmap(kKernel, 0x100000, "[kernel.kallsyms]_text", kKernel);
  recording_.text_poke(kKernel + 0x2100, {}, bytes_of("a")).text_poke(kKernel + 0x8fff, {}, bytes_of("bc"));
  recording_.text_poke(kKernel + 0x2100, {}, bytes_of("d"));
  build();
  EXPECT_EQ(byte_at(7, kKernel + 0x2100, 3), 'a');
  EXPECT_EQ(byte_at(7, kKernel + 0x2100), 'd');
  EXPECT_EQ(byte_at(7, kKernel + 0x9000), 'c');
  EXPECT_EQ(find(7, kKernel + 0x8fff), find(7, kKernel + 0x9000));
  for (const u64 offset : {0, 0x3000, 0xa000}) EXPECT_EQ(find(7, kKernel + offset, 1), find(7, kKernel + offset));
}

TEST_F(TimelineTest, JitCodeIsReplacedAtItsTimeEvenBetweenRecords) {
  write_jitdump({.tsc = true});
  recording_.time_conversion(0, 1, 0).mmap(0x1000, 0x1000, kDump).at(10).comm("vm").at(40).comm("later");
  build();
  ASSERT_EQ(data_->record_time(2), 30U);
  EXPECT_EQ(byte_at(7, 0x5000, 1), -1);
  EXPECT_EQ(byte_at(7, 0x5000, 2), 20);
  EXPECT_EQ(byte_at(7, 0x5000, 3), 30);
  EXPECT_THAT(timeline_->guesses(), testing::IsEmpty());
}

TEST_F(TimelineTest, JitCodeKeepsItsTimesInAProcessThatRanAlready) {
  write_jitdump({.tsc = true});
  recording_.time_conversion(0, 1, 0).at(0).mmap(0x1000, 0x1000, kDump).at(25).comm("vm").at(40).comm("later");
  build();
  EXPECT_EQ(byte_at(7, 0x5000, 2), 20);
  EXPECT_EQ(byte_at(7, 0x5000), 30);
}

TEST_F(TimelineTest, AJitdumpOnAnotherClockIsAlignedByItsHeaderAndReported) {
  write_jitdump({.start = 9000000});
  recording_.at(100).mmap(0x1000, 0x1000, kDump).at(110).comm("vm").at(140).comm("later");
  build();
  ASSERT_EQ(data_->record_time(2), 130U);
  EXPECT_EQ(byte_at(7, 0x5000, 1), 20);
  EXPECT_EQ(byte_at(7, 0x5000, 3), 30);
  ASSERT_EQ(timeline_->guesses().size(), 1U);
  EXPECT_THAT(timeline_->guesses()[0].line(), AllOf(HasSubstr("another clock"), HasSubstr("ARCH_TIMESTAMP")));
}

TEST_F(TimelineTest, AJitdumpFitsARecordingOnTheMonotonicClock) {
  write_jitdump({});
  recording_.attr().use_clockid = 1;
  recording_.attr().clockid = CLOCK_MONOTONIC;
  recording_.mmap(0x1000, 0x1000, kDump).at(10).comm("vm");
  build();
  EXPECT_EQ(byte_at(7, 0x5000, 1), -1);
  EXPECT_THAT(timeline_->guesses(), testing::IsEmpty());
}

TEST_F(TimelineTest, MemoryThatIsAnnouncedAgainHidesNoJitCode) {
  write_jitdump({});
  recording_.mmap(0x1000, 0x1000, kDump).at(40);
  for (const char* name : {"//anon", "/memfd:doublemapper (deleted)", "/dev/zero (deleted)", "/dev/shm/x (deleted)"}) {
    recording_.mmap(0x4000, 0x2000, name);
  }
  recording_.mmap(0x8000, 0x1000, "//anon");
  build();
  EXPECT_EQ(byte_at(7, 0x5000), 30);
  EXPECT_EQ(name_at(7, 0x8000), "/tmp/perf-7.map");
}

TEST_F(TimelineTest, AProgramKeepsItsCodeOnAnyMemoryThatReplacesIt) {
  recording_.exec("app").mmap(0x401000, 0x5000, "/app", 0x1000).mmap(0x402000, 0x1000, "//anon").fork(9, 9);
  recording_.thread(9).mmap(0x400000, kHuge, "/dev/hugepages/libhugetlbfs.tmp.x (deleted)");
  recording_.thread(7).exec("next").mmap(0x900000, 0x1000, "/next").mmap(0x404000, 0x1000, "//anon");
  build();
  EXPECT_EQ(name_at(7, 0x402000), "/app");
  EXPECT_EQ(find(7, 0x402000)->offset, 0x2000U);
  EXPECT_EQ(name_at(9, 0x401000), "/app");
  EXPECT_THAT(name_at(9, 0x400000), HasSubstr("libhugetlbfs"));
  EXPECT_EQ(name_at(7, 0x404000), "/tmp/perf-7.map");
  EXPECT_THAT(timeline_->guesses(), ElementsAre(testing::Field(&Trouble::binary, "/app")));
}

TEST_F(TimelineTest, ALibraryKeepsItsCodeOnHugePagesButNotAfterItWasUnloaded) {
  constexpr u64 kLibrary = 0x7f0000000000;
  recording_.mmap(0x401000, 0x1000, "/app").mmap(kLibrary - 0x1000, 3 * kHuge, "/lib.so");
  recording_.mmap(kLibrary, kHuge, "//anon").mmap(kLibrary + kHuge, 0x10000, "//anon");
  recording_.mmap(kLibrary + 2 * kHuge, kHuge, "//anon");
  build();
  EXPECT_EQ(name_at(7, kLibrary), "/lib.so");
  EXPECT_EQ(name_at(7, kLibrary + kHuge), "/tmp/perf-7.map") << "not huge pages";
  EXPECT_EQ(name_at(7, kLibrary + 2 * kHuge), "/tmp/perf-7.map") << "it reaches beyond the library";
}

TEST_F(TimelineTest, HugePagesThatWereThereBeforeTheRecordingAreFoundBesideTheFile) {
  write_file(folder_ / "app.s", ".fill 0x4000, 1, 0x90\n");
  ASSERT_EQ(run({"gcc", "-nostdlib", "-static", "-e0", folder_ / "app.s", "-o", folder_ / "app"}).status, 0);
  recording_.mmap(0x401000, 0x1000, "//anon").mmap(0x402000, 0x1000, "/app", 0x2000).mmap(0x403000, 0x4000, "//anon");
  build();
  for (const u64 address : {0x401000, 0x403000, 0x404fff}) EXPECT_EQ(byte_at(7, address), 0x90) << address;
  EXPECT_EQ(name_at(7, 0x405000), "/tmp/perf-7.map");
}

TEST_F(TimelineTest, ListsTheSwitchesOfEachCpu) {
  recording_.cpu(3).itrace_start().switch_out().thread(7, 8).switch_in().cpu(1).switch_cpu_wide(true, 9, 10);
  recording_.thread(9, 10).switch_cpu_wide(false, 7, 8);
  build();
  EXPECT_THAT(switches(3), ElementsAre(std::tuple(0, 7, 7, Cause::ItraceStart), std::tuple(2, 7, 8, Cause::SwitchIn)));
  EXPECT_THAT(switches(1), ElementsAre(std::tuple(3, 9, 10, Cause::SwitchOut), std::tuple(4, 9, 10, Cause::SwitchIn)));
  EXPECT_EQ(switches(2).size(), 0U);
  EXPECT_EQ(task(10).pid, 9);
}

TEST_F(TimelineTest, FindsNextPidWhereItUsuallyIs) {
  recording_.event("sched:sched_switch", PERF_TYPE_TRACEPOINT, 300, RecordingBuilder::kSampleType | PERF_SAMPLE_RAW);
  recording_.sample({.raw = ByteWriter().append(std::string(56, 'x')).put(42).bytes()});
  build();
  EXPECT_THAT(switches(0), ElementsAre(std::tuple(0, -1, 42, Cause::SchedSwitch)));
}

TEST_F(TimelineTest, FindsNextPidByTheTracingData) {
  const std::string format = "name: sched_switch\nID: 300\nformat:\n\tfield:pid_t next_pid;\toffset:12;\tsize:4;\n";
  ByteWriter tracing;
  tracing.append("\x17\x08\x44tracing0.6").put('\0', '\0', u8{8}, u32{4096});
  tracing.append("header_page").put('\0', u64{0}).append("header_event").put('\0', u64{0}, u32{0}, u32{1});
  tracing.append("sched").put('\0', u32{1}, u64{format.size()}).append(format);
  recording_.feature(perf_file::kFeatureTracingData, tracing);
  recording_.event("", PERF_TYPE_TRACEPOINT, 300, RecordingBuilder::kSampleType | PERF_SAMPLE_RAW);
  recording_.sample({.raw = ByteWriter().put(1, 2, 3, 42).bytes()});
  build();
  EXPECT_THAT(switches(0), ElementsAre(std::tuple(0, -1, 42, Cause::SchedSwitch)));
  EXPECT_EQ(PerfData::from_memory(bytes_of(recording_.pipe()))->events()[1].name, "sched:sched_switch");
}

TEST_F(TimelineTest, NoticesGuests) {
  recording_.record(PERF_RECORD_COMM, PERF_RECORD_MISC_GUEST_USER, ByteWriter().put(7, 7).text("guest"));
  build();
  EXPECT_TRUE(timeline_->has_guests());
  EXPECT_EQ(task(7).comm, nullptr);
}

TEST(MappingTrees, EveryVersionAgreesWithAFlatModel) {
  constexpr u64 kSpace = 200;
  std::mt19937 random(1);
  MappingTrees trees;
  std::vector<std::pair<MappingTrees::Tree, std::vector<u64>>> versions{{0, std::vector<u64>(kSpace, kNever)}};
  for (u64 step = 0; step < 1000; ++step) {
    auto [tree, offsets] = versions[versions.size() - 1 - random() % std::min<size_t>(versions.size(), 3)];
    const u64 start = random() % kSpace;
    const Mapping mapping{start, std::min(kSpace, start + random() % 12), step * 1000};
    const bool erase = step % 5 == 0;
    const MappingTrees::Tree changed = erase ? trees.erase(tree, start, mapping.end) : trees.insert(tree, mapping);
    for (u64 at = 0; at < kSpace; ++at) {
      if (at >= start && at < mapping.end) offsets[at] = erase ? kNever : mapping.offset_of(at);
      const Mapping* old = trees.find(tree, at);
      if (old == nullptr || (old->end > start && old->start < mapping.end)) continue;
      ASSERT_EQ(trees.find(changed, at), old);
    }
    versions.emplace_back(changed, offsets);
  }
  for (const auto& [tree, offsets] : versions) {
    for (u64 at = 0; at < kSpace; ++at) {
      const Mapping* mapping = trees.find(tree, at);
      ASSERT_EQ(mapping != nullptr ? mapping->offset_of(at) : kNever, offsets[at]);
    }
  }
}

}  // namespace
}  // namespace ptdecode::test

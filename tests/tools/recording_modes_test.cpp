// Ways of recording that the simulator lacks, written packet by packet, and the letters that a format cannot serve.
#include <elf.h>
#include <gmock/gmock.h>

#include "tests/output/script_text.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/pt_packets.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr u64 kUsual = RecordingBuilder::kPt | RecordingBuilder::kTsc | RecordingBuilder::kBranch;

class Modes : public testing::Test {
 protected:
  /// As an ELF file that has it at offset and address 0x1000.
  void write_code(const std::string& code) const {
    Elf64_Ehdr header{{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                      ET_EXEC,
                      EM_X86_64,
                      EV_CURRENT,
                      0x1000,
                      sizeof header,
                      0,
                      0,
                      sizeof header,
                      sizeof(Elf64_Phdr),
                      1};
    Elf64_Phdr segment{PT_LOAD, PF_R | PF_X, 0x1000, 0x1000, 0x1000, code.size(), code.size(), 0x1000};
    std::string file(0x1000, '\0');
    std::memcpy(file.data(), &header, sizeof header);
    std::memcpy(file.data() + sizeof header, &segment, sizeof segment);
    write_file(folder / "bin/code", file + code);
  }

  /// Thread 7 runs 4 KiB of NOPs and `jmp *%rax` at 0x1000.
  void save(const PtPackets& packets) {
    write_code(std::string(4096, '\x90') + "\xff\xe0");
    recording.use_event(0)
        .thread(7)
        .cpu(0)
        .at(100)
        .comm("demo")
        .mmap(0x1000, 0x2000, "/bin/code", 0x1000)
        .itrace_start();
    recording.at(900000).trace(packets.bytes()).exit();
    write_file(folder / "perf.data", recording.file());
  }

  Outcome script(const std::string& options) const {
    return run_script(PTDECODE_TOOL, folder / "perf.data", folder.path(), options);
  }

  void expect_perfs(const std::string& options) const {
    expect_perfs_text(folder / "perf.data", folder.path(), options);
  }

  TempDir folder;
  RecordingBuilder recording;
};

TEST_F(Modes, EventTraceAndInterruptFlagPrintAsInPerf) {
  constexpr u64 kEventTrace = u64{1} << 31;
  recording.event("intel_pt", RecordingBuilder::kTracerType, kUsual | kEventTrace).attr().context_switch = 1;
  recording.aux_info(
      1, {RecordingBuilder::kTracerType, 0, 1, 0, 1, RecordingBuilder::kTsc, 0, 2, 0, 1, 0, 0, 0, 0, 0, 30, 0, 1});
  PtPackets packets;
  packets.sync(0x1000, 1000).mode(64, true).fup(0x1004).raw("0253 00").put(0xbeef, 8).raw("0213 010e").fup(0x1008);
  save(packets.mode(64).tip(0x1100).raw("0213 8200").fup(0x1104).mode(64, true).tip(0x1000).fup(0x1002).pgd());
  EXPECT_THAT(script("--itrace=I").out, HasSubstr("cfe: INTR IP: 1 vector: 14 PFA: 0xbeef"));
  expect_perfs("--itrace=I");
  expect_perfs("--itrace=Ib -F +flags");
}

TEST_F(Modes, PebsRecordsBecomeSamplesOfTheirEvent) {
  recording.intel_pt();
  recording.event("loads", PERF_TYPE_RAW, 0x81d0,
                  RecordingBuilder::kSampleType | PERF_SAMPLE_PERIOD | PERF_SAMPLE_ADDR);
  recording.attr().aux_output = 1;
  recording.attr().sample_period = 5003;
  PtPackets packets;
  packets.sync(0x1000, 1000).raw("0263 04 04").put(0x1007, 8).raw("14").put(1500, 8);
  save(packets.raw("0263 05 04").put(0xdada, 8).raw("02b3").fup(0x1008).fup(0x100a).pgd());
  EXPECT_THAT(script("--itrace=o --ns -F time,period,event,addr,ip").out,
              testing::MatchesRegex(" *0.000001500: +5003 +loads: +dada +1007\n"));
  expect_perfs("--itrace=o --ns");
}

TEST_F(Modes, TraceWithoutTntGivesTheAddressesOfItsPackets) {
  recording.intel_pt({}, kUsual | u64{1} << 55);
  save(PtPackets().sync(0, 1000).pge(0x1000).tip(0x1400).tip(0x1800).pgd());
  EXPECT_EQ(split_lines(script("--itrace=i -F ip").out).size(), 3U);
  expect_perfs("--itrace=ib -F -period");  // perf gives these samples a period of 0
}

TEST_F(Modes, TimeThatStepsBackBringsNoBurstOfSamples) {
  recording.intel_pt();
  PtPackets packets;
  packets.sync(0x1000, 1024);
  for (u64 lap = 1; lap <= 4; ++lap) packets.tip(0x1000).tsc(1024 + lap);  // 4097 instructions in one tick
  save(packets);
  EXPECT_EQ(split_lines(script("--itrace=i1024t -F ip").out).size(), 16U);
  expect_perfs("--itrace=i1024t -F period,ip");
}

TEST_F(Modes, TimelessTraceDecodesFromADirectory) {
  recording.intel_pt({.per_cpu = false, .timed = false});
  recording.cpu(-1)
      .thread(7)
      .comm("demo")
      .mmap(0x1000, 0x2000, "/bin/code", 0x1000)
      .trace(PtPackets().sync(0x1000).tip(0x1234).bytes());
  write_code("\xff\xe0");
  write_file(folder / "perf.data/data", recording.file());
  EXPECT_THAT(script("--itrace=b -F ip,addr").out, testing::MatchesRegex(" *1000 => +1234\n"));
}

TEST_F(Modes, ShortInformationRecordIsRefused) {
  recording.event("intel_pt", RecordingBuilder::kTracerType, kUsual)
      .aux_info(1, {RecordingBuilder::kTracerType, 0, 1, 0, 1, 0, 0, 0, 0});
  save(PtPackets().sync());
  const Outcome outcome = script("");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("too short"));
}

TEST_F(Modes, AnUnknownFormatIsNamed) {
  recording.event("cpum_sf", RecordingBuilder::kTracerType, 0).aux_info(5, {RecordingBuilder::kTracerType, 1});
  save(PtPackets().raw("0101"));
  EXPECT_THAT(script("").err, HasSubstr("a trace of type 5"));
}

TEST_F(Modes, DumpAndTheDebugLogShowEachLayer) {
  recording.intel_pt();
  save(PtPackets().sync(0x1ffe, 1000).tip(0x9000).tnt("TN"));
  const std::string dump = run({PTDECODE_TOOL, "dump", folder / "perf.data", "--symfs", folder.path()}).out;
  for (const char* line : {" MMAP2 ", "queue 0: cpu 0", "TNT TN", "1ffe..2000 jmp* taken", "error at 9000"}) {
    EXPECT_THAT(dump, HasSubstr(line));
  }
  EXPECT_THAT(script("--itrace=d+o").out,
              testing::AllOf(HasSubstr("TIP 0x9000"), HasSubstr(" COMM "), HasSubstr(" EXIT ")));
  EXPECT_THAT(script("--itrace=d+o-a").out, Not(HasSubstr(" COMM ")));
  EXPECT_THAT(script("--itrace=d+o+e").out, testing::EndsWith("Failed to get instruction\n"));
  std::filesystem::current_path(folder.path());
  EXPECT_EQ(script("--itrace=d").out, "");
  EXPECT_THAT(read_file("intel_pt.log"), HasSubstr("TIP 0x9000"));
  std::filesystem::current_path("/");
}

TEST(Letters, WhatAFormatLacksIsSaidOnce) {
  const auto bts = [](const char* options) {
    return run_script(PTDECODE_TOOL, sim::perf_data_path("bts-raytrace"), sim::symfs_path(), options);
  };
  const Outcome by_time = bts("--itrace=i1usw -F period,ip");
  EXPECT_TRUE(same_text(by_time.out, bts("--itrace=i1000i -F period,ip").out));
  EXPECT_THAT(split_lines(by_time.err),
              testing::UnorderedElementsAre(HasSubstr("no PTWRITE"), HasSubstr("no timestamps")));
}

TEST(Letters, CycleSamplesAddUpTheCyclesOfTheirIpc) {
  const auto periods = [](const char* options) {
    const Outcome outcome = run_script(PTDECODE_TOOL, sim::perf_data_path("pt-cyc"), sim::symfs_path(), options);
    std::vector<u64> cycles;
    for (const std::string& line : split_lines(outcome.out)) {
      const size_t slash = line.rfind('/');
      if (line.find_first_of("0123456789") != line.npos) cycles.push_back(std::stoull(line.substr(slash + 1)));
    }
    return cycles;
  };
  const std::vector<u64> cycles = periods("--itrace=y100i -F period");
  EXPECT_GT(cycles.size(), 20U);
  EXPECT_EQ(cycles, periods("--itrace=i100i -F ipc"));
}

TEST(Letters, RecordedSamplesGetStacksFromTheTrace) {
  expect_perfs_text(sim::perf_data_path("pt-sample"), sim::symfs_path(), "--itrace=L8 -F tid,ip,brstack");
  const Outcome chains =
      run_script(PTDECODE_TOOL, sim::perf_data_path("pt-sample"), sim::symfs_path(), "--itrace=G -F tid,ip,sym");
  EXPECT_THAT(chains.out, testing::ContainsRegex("\n\t[^\n]+\n\t[^\n]+\n"));
}

}  // namespace
}  // namespace ptdecode::test

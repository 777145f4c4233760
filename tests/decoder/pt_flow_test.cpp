// Code, packets and the flow that they must give.
#include <gmock/gmock.h>

#include <random>

#include "decoder/pt/decoder.h"
#include "tests/support/pt_packets.h"

namespace ptdecode::test {
namespace {

using Lines = std::vector<std::string>;
using testing::Contains;

class PtFlow : public testing::Test {
 protected:
  PtFlow() {
    context.map(0x1000, from_hex("90"          // 1000 nop
                                 "7402"        // 1001 je 1005
                                 "9090"        // 1003 nop; nop
                                 "e806000000"  // 1005 call 1010
                                 "ffe0"        // 100a jmp *rax
                                 "0f05"        // 100c syscall
                                 "ebf0"        // 100e jmp 1000
                                 "9090"        // 1010 nop; nop
                                 "c3"          // 1012 ret
                                 "ebfe"));     // 1013 jmp 1013
    config.ctc_numerator = 100;
    config.ctc_denominator = 1;
    config.nonturbo_ratio = 20;
  }

  /// The flow is also decoded in tiny chunks, which must change nothing.
  Lines decode(Show show = {}) {
    config.timed = show.times;
    Lines whole = lines(1 << 16, show);
    const auto text = [](const Lines& all) {
      std::string joined;
      for (const std::string& line : all) joined += line + "\n";
      return joined;
    };
    EXPECT_EQ(text(lines(3, show)), text(whole));
    return whole;
  }

  Lines lines(u64 chunk_bytes, Show show) {
    const MemorySource source(trace.bytes());
    Stream stream(source);
    stream.append({0, trace.bytes().size(), reference});
    config.chunk_bytes = chunk_bytes;
    return flow_lines(*pt::make_decoder(config, stream, context), show);
  }

  MemoryContext context;
  pt::Config config;
  PtPackets trace;
  u64 reference = 0;
};

TEST_F(PtFlow, FollowsBranchesCallsAndCompressedReturns) {
  trace.sync().pge(0x1000).tnt("NT").tip(0x100c).pgd();
  EXPECT_EQ(decode(), (Lines{"0 => 1000 begin", "1000..1001 jcc", "1003..1005 call taken", "1010..1012 ret taken",
                             "100a..100a jmp* taken", "100c..100c syscall", "100c => 0 call system end"}));
}

TEST_F(PtFlow, UncompressedReturnPopsItsCall) {
  trace.sync(0x1005).tip(0x1010).tnt("T");
  EXPECT_EQ(decode(),
            (Lines{"1005..1005 call taken", "1010..1012 ret taken", "error at 1010: Trace doesn't match instruction"}));
}

TEST_F(PtFlow, DeferredTipBelongsToTheEarlierBranch) {
  trace.sync(0x1000).tnt("TTN").tip(0x1000);
  EXPECT_EQ(decode(), (Lines{"1000..1001 jcc taken", "1005..1005 call taken", "1010..1012 ret taken",
                             "100a..100a jmp* taken", "1000..1001 jcc"}));
}

TEST_F(PtFlow, InterruptCutsABlockAndLeavesNoBranchKindBehind) {
  trace.sync(0x1003).fup(0x1011).pgd().pge(0x1011).tnt("T");
  EXPECT_EQ(decode(), (Lines{"1003..1005 call taken", "1010..1010", "1011 => 0 async end", "0 => 1011 begin",
                             "1011..1012 ret taken"}));
}

TEST_F(PtFlow, PsbForgetsCallsAndTheLastAddress) {
  trace.sync(0x1005).psb().raw("3d 1110").psbend().tnt("T");
  EXPECT_EQ(decode(), (Lines{"1005..1005 call taken", "1010..1010", "error at 1011: Trace doesn't match instruction"}));
}

TEST_F(PtFlow, DecodesCodeInTheModeOfTheTrace) {
  context.map(0x2000, from_hex("48 b8 00000000 7400 9090 7400"));  // one MOV in 64-bit code; DEC, MOV, JE in 32-bit
  trace.sync(0x2000).tnt("N").raw("02 83").mode(32).pge(0x2000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"2000..200a jcc", "0 => 2000 begin", "2000..2006 jcc"}));
}

TEST_F(PtFlow, CallToTheNextInstructionIsNoFrame) {
  context.map(0x2000, from_hex("e801000000 90 e800000000 58 c3"));  // call 2006; ...; 2006: call 200b; pop; ret
  trace.sync(0x2000).tnt("T").fup(0x2005).pgd();
  EXPECT_EQ(decode(),
            (Lines{"2000..2000 call taken", "2006..2006 call taken", "200b..200c ret taken", "2005 => 0 async end"}));
}

TEST_F(PtFlow, TransactionBeginsAndAborts) {
  trace.sync(0x1003).tsx(true).fup(0x1004).tsx(false, true).fup(0x1011).tip(0x1000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"1003..1003", "transaction at 1004 in-tx", "1004..1005 call taken", "1010..1010",
                             "transaction at 1011 abort", "1011 => 1000 abort", "1000..1001 jcc"}));
}

TEST_F(PtFlow, OverflowResumesAtItsFup) {
  trace.sync(0x1000).tnt("N").ovf().fup(0x1000).tnt("T");
  EXPECT_EQ(decode(),
            (Lines{"1000..1001 jcc", "error at 1003: Overflow packet", "0 => 1000 begin", "1000..1001 jcc taken"}));
}

TEST_F(PtFlow, AfterAnOverflowNothingHasAnAddressUntilItsFup) {
  trace.sync(0x1000).tnt("N").ovf().cbr(30).ovf().fup(0x1000);
  EXPECT_THAT(decode({.sync = true}), testing::IsSupersetOf({"error at 1003: Overflow packet", "cbr 0x1e at 0",
                                                             "error at 0: Overflow packet"}));
}

TEST_F(PtFlow, OverflowErrata) {
  const Lines resumed{"error at 1003: Overflow packet", "0 => 1000 begin", "1000..1001 jcc"};
  const auto after = [&](const PtPackets& middle) {
    trace = PtPackets().sync(0x1003);
    for (const u8 byte : middle.bytes()) trace.put(byte, 1);
    trace.tnt("N");
    return decode();
  };
  EXPECT_EQ(after(PtPackets().raw("07").ovf().fup(0x1000)), resumed) << "SKD007: inside a CYC";
  EXPECT_EQ(after(PtPackets().ovf().tnt("TT").tip(0x1000)), resumed) << "SKD010: no FUP";
  EXPECT_EQ(after(PtPackets().ovf().pgd().pge(0x1000)), resumed) << "APL11: a stray TIP.PGD";
  EXPECT_EQ(after(PtPackets().ovf().fup(0x1010).pge(0x1000)), resumed) << "APL12: a stray FUP";
}

TEST_F(PtFlow, Bdm70IgnoresAStaleFup) {
  trace.sync().sync(0x1010).pge(0x1000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"0 => 1000 begin", "1000..1001 jcc"}));
}

TEST_F(PtFlow, Bdm64TakesTheTargetFromTheAbort) {
  config.errata = pt::Errata::of_cpu(6, 61);
  trace.sync(0x100a).tsx(true).fup(0x100a).tip(0x1000).tsx(false, true).fup(0x1010).tip(0x100c);
  EXPECT_EQ(decode(), (Lines{"transaction at 100a in-tx", "100a..100a jmp* taken", "transaction at 1010 abort",
                             "1010 => 100c abort"}));
}

TEST_F(PtFlow, Bdm64KeepsATargetFromWhichTheAbortIsReached) {
  config.errata = pt::Errata::of_cpu(6, 61);
  trace.sync(0x100a).tsx(true).fup(0x100a).tip(0x1010).tsx(false, true).fup(0x1012).tip(0x100c);
  EXPECT_THAT(decode(), Contains("1010..1011"));
  trace = PtPackets().sync(0x1000).tsx(true).fup(0x1000).tnt("N").tsx(false, true).fup(0x1005).tip(0x100c);
  EXPECT_THAT(decode(), testing::IsSupersetOf({"1000..1001 jcc", "1003..1004"}));
}

TEST_F(PtFlow, Bdm64TurnsAnOutcomeThatCannotReachTheAbort) {
  config.errata = pt::Errata::of_cpu(6, 61);
  trace.sync(0x1000).tsx(true).fup(0x1000).tnt("T").tsx(false, true).fup(0x1003).tip(0x100c);
  EXPECT_EQ(decode(),
            (Lines{"transaction at 1000 in-tx", "1000..1001 jcc", "transaction at 1003 abort", "1003 => 100c abort"}));
}

TEST_F(PtFlow, Skd022RunsTheVmEntry) {
  context.map(0x2000, from_hex("90 0f01c3"));  // nop; vmresume
  trace.sync(0x2000).fup(0x2001).pgd().pge(0x2000).fup(0x2000).pgd();
  EXPECT_EQ(decode(), (Lines{"2000..2000", "2001..2001 vmentry", "2001 => 0 call end vmentry", "0 => 2000 begin",
                             "2000 => 0 async end"}));
}

TEST_F(PtFlow, TracingEndsAtAWriteToCr3UnlessAReturnToUserSpaceFollows) {
  context.map(0x2000, from_hex("eb00 410f22d8 90 c3 0f22d8 480f07"));  // jmp; mov cr3; nop; ret; 2008: mov cr3; sysret
  trace.sync(0x2000).pgd().pge(0x2008).pgd();
  EXPECT_EQ(decode(), (Lines{"2000..2000 jmp taken", "2002..2002", "2006 => 0 async end", "0 => 2008 begin",
                             "2008..200b sysret", "200b => 0 return system end"}));
}

TEST_F(PtFlow, AnEventsOwnFupResumesAfterAnError) {
  const Lines resumed{"100a..100a jmp* taken", "error at 9000: Failed to get instruction", "0 => 1000 begin",
                      "ptwrite 0x1 at 1000", "1000..1001 jcc"};
  trace.sync(0x100a).tip(0x9000).tnt("T").raw("0292 01000000").fup(0x1000).tnt("N");
  EXPECT_EQ(decode(), resumed);
  trace = PtPackets().sync(0x100a).tip(0x9000).raw("0292 01000000").fup(0x1000).tnt("N");
  EXPECT_EQ(decode(), resumed) << "the FUP itself shows the error";
  trace = PtPackets().sync(0x100a).tip(0x9000).tnt("T").tsx(true).fup(0x1000).tnt("N");
  EXPECT_THAT(decode(), testing::IsSupersetOf({"transaction at 1000 in-tx", "1000..1001 jcc"}));
}

TEST_F(PtFlow, EventDataMustFitItsEvent) {
  trace.sync(0x1003).raw("0253 01").put(0, 8).raw("0213 010e").fup(0x1004).tip(0x1000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"error at 1003: Bad packet", "0 => 1000 begin", "1000..1001 jcc"}));
}

TEST_F(PtFlow, Skl014AppliesOnlyWithAFilter) {
  trace.sync(0x1005).pgd();
  EXPECT_EQ(decode(), (Lines{"1005..1005 call taken", "1010..1012 ret", "1012 => 0 return end"}));
  config.filtered_out = [](u64 address, const Mapping*) { return address >= 0x1010; };
  EXPECT_EQ(decode(), (Lines{"1005..1005 call", "1005 => 1010 call end"}));
}

TEST_F(PtFlow, ConditionalBranchLeavesAFilterFromItsOwnAddress) {
  trace.sync(0x1000).pgd(0x1005);
  EXPECT_EQ(decode(), (Lines{"1000..1001 jcc", "1001 => 1005 conditional end"}));
}

TEST_F(PtFlow, MissingCodeCostsOnlyTheTraceInsideIt) {
  trace.sync(0x100a).tip(0x9000).tnt("TTN").tip(0x9100).tnt("N").tip(0x1000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"100a..100a jmp* taken", "error at 9000: Failed to get instruction", "0 => 1000 begin",
                             "1000..1001 jcc"}));
}

TEST_F(PtFlow, EndlessLoopInventsNoBranches) {
  trace.sync(0x100a).tip(0x1013).tnt("T");
  EXPECT_EQ(decode(), (Lines{"100a..100a jmp* taken",
                             "error at 1013: Never-ending loop (refer perf config intel-pt.max-loops)"}));
}

TEST_F(PtFlow, BadPacketCostsUpToTheNextPsb) {
  trace.sync(0x1000).raw("02ff").tip(0x1005).tnt("T").sync(0x1000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"error at 1000: Bad packet", "1000..1001 jcc"}));
}

TEST_F(PtFlow, HoleOfZerosIsReported) {
  trace.sync(0x1000).raw(std::string(8192, '0')).tnt("T").sync(0x1000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"error at 1000: Lost trace data", "1000..1001 jcc"}));
}

TEST_F(PtFlow, PsbWithoutItsEndIsReportedAndSurvived) {
  trace.psb().fup(0x1000).tnt("N");
  EXPECT_EQ(decode(), (Lines{"error at 1000: Bad packet", "1000..1001 jcc"}));
}

TEST_F(PtFlow, TraceMayEndInsideAPsb) {
  trace.sync(0x1000).tnt("N").raw("0282 0282 02");
  EXPECT_EQ(decode(), (Lines{"1000..1001 jcc"}));
}

TEST_F(PtFlow, PtwriteWithAndWithoutItsAddress) {
  trace.sync(0x1003).raw("0212 78563412").raw("02b2").put(0x1122334455667788, 8).fup(0x1004);
  EXPECT_EQ(decode(), (Lines{"ptwrite 0x12345678 at 1003", "1003..1003", "ptwrite 0x1122334455667788 at 1004"}));
}

TEST_F(PtFlow, EmulatedPtwriteSurvivesAnInterrupt) {
  context.map(0x2000,
              from_hex("eb10 0f0b 706572662c707477726974652020 7200 ebfc"));  // jmp over the marker; jc; jmp back
  trace.sync(0x2000).tnt("T" + std::string(31, 'N')).fup(0x2012).pgd().pge(0x2012).tnt(std::string(30, 'N') + "TT");
  EXPECT_THAT(decode(), Contains("ptwrite 0x8000000000000003 at 2012"));
}

TEST_F(PtFlow, PowerEventsShareOneFup) {
  trace.sync(0x1003).raw("02c2").put(0x20, 8).raw("0222 0020 02e2").fup(0x1004).raw("02a2").put(0x122, 5);
  EXPECT_EQ(decode(), (Lines{"1003..1003", "mwait 0x20 at 1004", "pwre 0x2000 at 1004", "exstop 0x0 at 1004",
                             "pwrx 0x122 at 1004"}));
}

TEST_F(PtFlow, MwaitBindsToAnExstopWithoutAddress) {
  trace.sync(0x1003).raw("02c2").put(0x20, 8).raw("0262").fup(0x1004).pgd();
  EXPECT_EQ(decode(), (Lines{"mwait 0x20 at 1003", "exstop 0x0 at 1003", "1003..1003", "1004 => 0 async end"}));
}

TEST_F(PtFlow, AByteIsAnItemOnlyInsideABlock) {
  trace.sync(0x1000).raw("0263 84  04 78563412  0233").raw("04");
  EXPECT_EQ(decode(), (Lines{"pebs at 1000: 1 400 12345678", "1000..1001 jcc"}));
}

TEST_F(PtFlow, EventTraceAndInterruptFlag) {
  config.iflag = true;
  trace.sync(0x1003)
      .mode(64, true)
      .fup(0x1004)
      .raw("0253 00")
      .put(0xbeef, 8)
      .raw("0213 010e")
      .fup(0x1005)
      .mode(64)
      .tip(0x1010);
  EXPECT_EQ(decode(), (Lines{"1003..1003", "iflag 0x1 at 1004", "1004..1004", "event at 1005: 1 e 1 0 beef",
                             "iflag 0x2 at 1005", "1005 => 1010 call async interrupt toggle"}));
}

TEST_F(PtFlow, QuickModesNeedNoCode) {
  trace.sync(0x8000).tnt("TN").tip(0x8100).fup(0x8104).pgd().sync(0x8200);
  config.depth = pt::Depth::Packets;
  EXPECT_EQ(decode(), (Lines{"visit 8000", "visit 8100", "visit 8104", "8104 => 0 async end", "visit 8200"}));
  config.depth = pt::Depth::Psbs;
  EXPECT_EQ(decode(), (Lines{"visit 8000", "visit 8200"}));
}

constexpr Show kTimes{.times = true};

TEST_F(PtFlow, TimeCatchesUpAtTheNextConfirmedBranch) {
  trace.psb().tsc(10000).tma(0, 0).fup(0x1005).psbend().mtc(2).tnt("T");
  EXPECT_EQ(decode(kTimes), (Lines{"@10000", "1005..1005 call taken", "@10200", "1010..1012 ret taken"}));
}

TEST_F(PtFlow, TscThatSlipsBehindDoesNotTurnTimeBack) {
  trace.psb().tsc(10000).tma(0, 0).fup(0x1000).psbend().mtc(2).tnt("T").tsc(10190).tnt("T");
  EXPECT_EQ(decode(kTimes),
            (Lines{"@10000", "@10200", "1000..1001 jcc taken", "1005..1005 call taken", "1010..1012 ret taken"}));
}

TEST_F(PtFlow, TscAfterTheBuffersReferenceIsDamage) {
  reference = 20000;
  trace.sync(0x1000, 10000).tsc(u64{1} << 40).tnt("T").tsc(11000).tnt("T");
  EXPECT_EQ(decode(kTimes),
            (Lines{"@10000", "1000..1001 jcc taken", "1005..1005 call taken", "@11000", "1010..1012 ret taken"}));
}

TEST_F(PtFlow, LongMtcPeriodTakesMissingBitsFromTheMtc) {
  config.mtc_shift = 12;
  trace.psb().tsc(10000).tma(0x5000, 0).fup(0x1000).psbend().mtc(0xa6).tnt("N");
  EXPECT_EQ(decode(kTimes), (Lines{"@10000", "@419600", "1000..1001 jcc"}));
}

TEST_F(PtFlow, CyclesRestartAtANewBusRatioAndKeepAllTheirBits) {
  config.cyc = true;
  trace.psb().tsc(10000).cbr(20).fup(0x1000).psbend().cyc(100).cbr(40).cyc(u64{1} << 33).tnt("N");
  EXPECT_EQ(decode(kTimes), (Lines{"@10000", "@10100", "@4294977396", "1000..1001 jcc"}));
}

TEST_F(PtFlow, ThreadChangesAfterTheBranchToTheKernelsSwitch) {
  context.switch_to(2, 10100, true);
  context.switch_to(2, 20000);
  context.set_switch_address(0x1010);
  trace.sync(0x1000, 10000).tsc(10200).tnt("NT");
  EXPECT_EQ(decode({.times = true, .tasks = true}),
            (Lines{"@10000", "task 1/1", "@10200", "1000..1001 jcc", "1003..1005 call taken", "task 2/2",
                   "1010..1012 ret taken"}));
}

TEST_F(PtFlow, RandomPacketsDecodeAlikeInAnyChunks) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed)
  const auto ip = [&] { return 0x1000 + random() % 0x13; };
  size_t lines_seen = 0;
  for (u64 round = 0, time = 1000; round < 40; ++round) {
    trace = PtPackets().sync(0x1000, time);
    for (int i = 0; i < 300; ++i) {
      switch (random() % 14) {
        case 0: trace.sync(random() % 2 != 0 ? ip() : 0, time += random() % 500); break;
        case 1: trace.fup(ip()).pgd().pge(ip()); break;
        case 2: trace.put(random(), 1); break;
        case 3: trace.tsc(time += random() % 500); break;
        case 4:
        case 5:
        case 6: trace.tip(ip()); break;
        default: trace.tnt(std::string(1 + random() % 6, 'T')); break;
      }
    }
    lines_seen += decode({.times = true, .sync = true}).size();
  }
  EXPECT_GT(lines_seen, 5000U);
}

}  // namespace
}  // namespace ptdecode::test

#include <gmock/gmock.h>

#include "tests/support/etm_scenario.h"

namespace ptdecode::test {
namespace {

using namespace v4;
using testing::ElementsAre;
using v4::sync;
using Lines = std::vector<std::string>;

constexpr u64 kVector = 0xffff800008011400;

class Etm : public testing::Test {
 protected:
  Etm() {
    context_.map(0x1000, from_hex("1f2003d5"     // 1000  nop
                                  "41000054"     // 1004  b.ne 100c
                                  "1f2003d5"     // 1008  nop
                                  "05000094"     // 100c  bl 1020
                                  "010000d4"     // 1010  svc 0
                                  "1f2003d5"     // 1014  nop
                                  "20001fd6"     // 1018  br x1
                                  "40003fd6"     // 101c  blr x2
                                  "1f2003d5"     // 1020  nop
                                  "c0035fd6"     // 1024  ret
                                  "df3f03d5"     // 1028  isb
                                  "7f2003d5"     // 102c  wfi
                                  "f4ffff17"));  // 1030  b 1000
    context_.map(0x2000, from_hex("0000a0e1"     // 2000  nop
                                  "010000fa"     // 2004  blx 2010
                                  "fcffff1a"     // 2008  bne 2000
                                  "000000ef"     // 200c  svc 0
                                  "00bf"         // 2010  nop (T32)
                                  "aff30080"     // 2012  nop.w
                                  "7047"));      // 2016  bx lr
  }

  /// The flow from one of the decoders, which must not depend on the size of chunk.
  Lines decode_with(bool reference, const std::vector<std::string>& segments) {
    const EtmTrace trace(unit_, segments);
    Lines lines = flow_lines(trace.decoder(context_, reference), show_);
    for (const u64 chunk_bytes : {1, 7}) {
      EXPECT_EQ(flow_lines(trace.decoder(context_, reference, chunk_bytes), show_), lines) << chunk_bytes;
    }
    return lines;
  }

  /// The flow on which the built-in walker and OpenCSD agree.
  Lines decode_segments(const std::vector<std::string>& segments) {
    Lines lines = decode_with(false, segments);
    EXPECT_EQ(decode_with(true, segments), lines) << "OpenCSD";
    return lines;
  }

  Lines decode(const std::string& packets) { return decode_segments({sync() + packets}); }

  MemoryContext context_;
  etm::Unit unit_ = unit();
  Show show_;
};

TEST_F(Etm, AtomsAndAddresses) {
  EXPECT_THAT(decode(trace_on(0x1000) + atoms("NEE") + address(0x1014) + atoms("E") + address(0x1000) + atoms("N")),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc", "1008..100c call taken", "1020..1024 ret taken",
                          "1014..1018 jmp* taken", "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, ABranchWhoseTargetIsNotTracedEndsTheTrace) {
  EXPECT_THAT(decode(trace_on(0x1020) + atoms("E") + address(0x9000) + trace_on(0x100c) + atoms("E")),
              ElementsAre("0 => 1020 begin", "1020..1024 ret", "1024 => 0 return end", "0 => 100c begin",
                          "100c..100c call", "100c => 0 call end"));
}

TEST_F(Etm, ASystemCallReturnsToTheNextInstruction) {
  EXPECT_THAT(decode(trace_on(0x1010) + exception(kSvc, 0x1014) + locate(kVector) + trace_on(0x1014) +
                     exception(kDataFault, 0x1018) + locate(kVector)),
              ElementsAre("0 => 1010 begin", "1010..1010", "1010 => 0 call system end", "0 => 1014 begin", "1014..1014",
                          "1018 => 0 async end"));
}

TEST_F(Etm, AnInterruptRightAfterABranchLeavesItsOutcome) {
  EXPECT_THAT(decode(trace_on(0x1000) + atoms("N") + exception(kIrq, 0x1008, true) + locate(kVector)),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc", "1008 => 0 async end"));
  EXPECT_THAT(decode(trace_on(0x1000) + atoms("E") + exception(kIrq, 0x100c, true) + locate(kVector)),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc", "1004 => 0 conditional", "100c => 0 async end"));
}

TEST_F(Etm, ATracedHandler) {
  context_.map(kVector, from_hex("e0039fd6"));  // eret
  const std::string handler = locate(kVector) + atoms("E") + "07";
  EXPECT_THAT(
      decode(trace_on(0x1020) + atoms("E") + exception(kIrq, 0x1010, true) + handler + locate(0x1010) +
             exception(kSvc, 0x1014) + handler),
      ElementsAre("0 => 1020 begin", "1020..1024 ret taken", "1010 => ffff800008011400 call async interrupt",
                  "ffff800008011400..ffff800008011400 iret taken", "1010..1010", "1010 => ffff800008011400 call system",
                  "ffff800008011400..ffff800008011400 iret", "ffff800008011400 => 0 return interrupt end"));
}

TEST_F(Etm, TheReturnStackStandsInForAddresses) {
  unit_ = unit(kReturnStack);
  EXPECT_THAT(decode(trace_on(0x100c) + atoms("EEE") + address(0x1000) + atoms("N")),
              ElementsAre("0 => 100c begin", "100c..100c call taken", "1020..1024 ret taken", "1010..1018 jmp* taken",
                          "1000..1004 jcc", "1008 => 0 end"));
}

// OpenCSD 1.3.3 gets both of these wrong.
TEST_F(Etm, TheReturnStackAtAnExceptionAndAnIndirectCall) {
  unit_ = unit(kReturnStack);
  EXPECT_THAT(decode_with(false, {sync() + trace_on(0x1020) + atoms("E") + exception(kIrq, 0x1014, true)}),
              ElementsAre("0 => 1020 begin", "1020..1024 ret", "1024 => 0 return", "1014 => 0 async end"));
  const std::string call_back = atoms("EE") + address(0x101c) + atoms("E");  // to 1010, off the stack
  EXPECT_THAT(decode_with(false, {sync() + trace_on(0x100c) + call_back + exception(kSvc, 0x1014)}),
              ElementsAre("0 => 100c begin", "100c..100c call taken", "1020..1024 ret taken", "101c..101c call* taken",
                          "1010..1010", "1010 => 0 call system end"));
}

TEST_F(Etm, WaitsHaveAtomsOnlyOnSomeUnits) {
  const auto flow = ElementsAre("0 => 1028 begin", "1028..1028 isb", "102c..102c isb", "1030..1030 jmp taken",
                                "1000..1004 jcc", "1008 => 0 end");
  EXPECT_THAT(decode(trace_on(0x1028) + atoms("EEN")), flow);
  unit_.idr2 |= 1U << 31;
  EXPECT_THAT(decode(trace_on(0x1028) + atoms("EEEN")), flow);
}

TEST_F(Etm, TraceInfoZeroesTheAddressHistory) {
  const std::string short_1000 = "95 8008";
  context_.map(0x700001000, from_hex("20001fd6"));  // br x1
  EXPECT_THAT(
      decode(trace_on(0x700001000) + atoms("E") + sync() + short_1000 + atoms("N")),
      ElementsAre("0 => 700001000 begin", "700001000..700001000 jmp* taken", "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, AnAtomCanComeBetweenTraceInfoAndItsAddress) {
  EXPECT_THAT(decode(trace_on(0x1000) + atoms("E") + sync() + atoms("E") + locate(0x1020) + exception(kIrq, 0x1024)),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc taken", "100c..100c call taken", "1020..1020",
                          "1024 => 0 async end"));
}

TEST_F(Etm, EachSegmentStartsAnew) {
  const std::string half_an_address = "9d0008";
  EXPECT_THAT(decode_segments({sync() + trace_on(0x1000) + atoms("N") + half_an_address,
                               atoms("EE") + sync() + atoms("E") + trace_on(0x1000) + atoms("N")}),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc", "1008 => 0 end", "error at 0: Lost trace data",
                          "0 => 1000 begin", "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, PaddingBeforeTheFirstSyncIsNoLoss) {
  const std::string padding = std::string(200, '0') + "707070";
  EXPECT_THAT(decode_segments({padding, padding + sync() + trace_on(0x1000) + atoms("N")}),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc", "1008 => 0 end"));
}

class Ete : public Etm {
 protected:
  Ete() {
    unit_ = unit(0, etm::Protocol::Ete);
    unit_.devarch |= 3 << 16;                    // ETE 1.3
    context_.map(0x3000, from_hex("603023d5"     // 3000  tstart x0
                                  "800000b5"     // 3004  cbnz x0, 3014
                                  "1f2003d5"     // 3008  nop
                                  "7f3003d5"     // 300c  tcommit
                                  "1f2003d5"     // 3010  nop
                                  "c0035fd6"     // 3014  ret
                                  "e1720bd5"     // 3018  trcit x1
                                  "e2720bd5"     // 301c  trcit x2
                                  "e003ffd6"     // 3020  texit
                                  "e03f0074"));  // 3024  cbgt w0, w0, 3020
  }

  static std::string instrumentation(u64 payload) { return "0900" + little_endian(payload, 8); }
};

TEST_F(Ete, ATransactionCommitsAtItsInstruction) {
  EXPECT_THAT(decode(trace_on(0x3000) + atoms("E") + "0a" + atoms("N") + "0b" + atoms("E")),
              ElementsAre("0 => 3000 begin", "3000..3000 isb", "transaction at 3004 in-tx", "3004..3004 jcc",
                          "3008..300c", "transaction at 300c", "3010..3014 ret", "3014 => 0 return end"));
}

TEST_F(Ete, AFailedTransactionBranchesBackToItsStart) {
  EXPECT_THAT(decode(trace_on(0x3000) + atoms("E") + "0a" + atoms("N") + "063170" + address(0x3004) + atoms("EE")),
              ElementsAre("0 => 3000 begin", "3000..3000 isb", "transaction at 3004 in-tx", "3004..3004 jcc",
                          "transaction at 3008 abort", "3008 => 3004 abort", "3004..3004 jcc taken", "3014..3014 ret",
                          "3014 => 0 return end"));
}

TEST_F(Ete, TracingCanBeginInsideATransaction) {
  const std::string sync_inside = "0000000000000000000000 80 010140";
  EXPECT_THAT(decode_segments({sync_inside + trace_on(0x3008) + "0b" + atoms("E")}),
              ElementsAre("0 => 3008 begin in-tx", "3008..300c", "transaction at 300c", "3010..3014 ret",
                          "3014 => 0 return end"));
}

TEST_F(Ete, InstrumentationComesFromItsInstruction) {
  EXPECT_THAT(decode(trace_on(0x3014) + atoms("E") + address(0x3018) + instrumentation(0x0909090909090909) +
                     instrumentation(2) + atoms("E")),
              ElementsAre("0 => 3014 begin", "3014..3014 ret taken", "3018..3018", "ptwrite 0x909090909090909 at 3018",
                          "301c..301c", "ptwrite 0x2 at 301c", "3020..3020 iret", "3020 => 0 return interrupt end"));
}

TEST_F(Ete, BranchesThatOpenCsdDoesNotKnow) {
  EXPECT_THAT(decode(trace_on(0x3024) + atoms("EE") + address(0x3014) + atoms("E")),
              ElementsAre("0 => 3024 begin", "3024..3024 jcc taken", "3020..3020 iret taken", "3014..3014 ret",
                          "3014 => 0 return end"));
}

TEST_F(Etm, EarlierInstructionsKeepTheirThread) {
  show_.tasks = true;
  EXPECT_THAT(decode(trace_on(0x1028, 5) + atoms("E") + locate(0x102c, 6) + atoms("EN")),
              ElementsAre("task 5/5", "0 => 1028 begin", "1028..1028 isb", "task 6/6", "102c..102c isb",
                          "1030..1030 jmp taken", "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, TimestampsHoldFromTheNextBranch) {
  unit_ = unit(kTimestamps);
  show_.times = true;
  const std::string low_bits_only = "0214";
  EXPECT_THAT(decode(trace_on(0x1000) + timestamp(1280) + atoms("N") + low_bits_only + atoms("E") + trace_on(0x1000) +
                     atoms("N") + timestamp(2000)),
              ElementsAre("@1280", "0 => 1000 begin", "1000..1004 jcc", "@1300", "1008..100c call",
                          "100c => 0 call end", "@2000", "0 => 1000 begin", "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, CycleCountsGoToTheLastAtom) {
  const std::string threshold_of_100 = "0000000000000000000000 80 01090164";
  const EtmTrace trace(unit(kCycleCounts),
                       {threshold_of_100 + trace_on(0x1000) + atoms("N") + "12" + atoms("E") + "0e8101" + atoms("E")});
  for (const bool reference : {false, true}) {
    BlockCache cache;
    FlowBuilder builder(cache);
    Flow flow;
    ASSERT_TRUE(trace.decoder(context_, reference).decode(0, nullptr, builder, flow));
    std::vector<std::pair<u32, u64>> counts;
    counts.reserve(flow.stamps.size());
    for (const Stamp& stamp : flow.stamps) counts.emplace_back(stamp.edge, u64{stamp.cycles});
    EXPECT_THAT(counts, ElementsAre(std::pair(0, 102), std::pair(1, 331)));
  }
}

TEST_F(Etm, AArch32) {
  EXPECT_THAT(decode(trace_on(0x2000, 1, false) + atoms("EE") + address(0x2008) + atoms("N") + exception(kSvc, 0x2010)),
              ElementsAre("0 => 2000 begin", "2000..2004 call taken", "2010..2016 ret taken", "2008..2008 jcc",
                          "200c..200c", "200c => 0 call system end"));
}

TEST_F(Etm, AArch32AfterAArch64HasNoHighBits) {
  const std::string on_at_2008 = "04 82 02100000 20";
  EXPECT_THAT(decode(locate(kVector) + on_at_2008 + atoms("N")),
              ElementsAre("0 => 2008 begin", "2008..2008 jcc", "200c => 0 end"));
}

TEST_F(Etm, AnExceptionInsideAThumbInstructionEndsTheRangeThere) {
  EXPECT_THAT(decode(trace_on(0x2011, 1, false) + exception(kIrq, 0x2015)),
              ElementsAre("0 => 2010 begin", "2010..2010", "2014 => 0 async end"));
}

TEST_F(Etm, SourceAddressesPassOverBranchesNotTaken) {
  unit_ = unit(0, etm::Protocol::Ete);
  const Lines lines = decode_with(false, {sync() + trace_on(0x1000) + "b8" + long_address(0x100c) + atoms("E")});
  EXPECT_THAT(lines, ElementsAre("0 => 1000 begin", "1000..1004 jcc", "1008..1008", "100c..100c call taken",
                                 "1020..1024 ret", "1024 => 0 return end"));
}

TEST_F(Etm, SpeculationIsLeftToOpenCsd) {
  unit_.idr8 = 8;
  const std::string cancel_one = "2e01";
  const std::string commit_two = "2d02";
  EXPECT_THAT(decode(trace_on(0x1000) + atoms("E") + cancel_one + trace_on(0x1000) + atoms("NE") + commit_two),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc", "1008..100c call", "100c => 0 call end"));
}

TEST_F(Etm, Overflow) {
  EXPECT_THAT(decode(trace_on(0x1000) + atoms("N") + "0005" + sync() + trace_on(0x1000) + atoms("N")),
              ElementsAre("0 => 1000 begin", "1000..1004 jcc", "error at 1008: Overflow packet", "0 => 1000 begin",
                          "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, ABadPacketCostsUpToTheNextSync) {
  testing::internal::CaptureStdout();
  const Lines lines = decode(trace_on(0x1000) + atoms("N") + "60" + trace_on(0x1020) + atoms("E") + sync() +
                             locate(0x1000) + atoms("N"));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_THAT(lines, ElementsAre("0 => 1000 begin", "1000..1004 jcc", "error at 1008: Bad packet", "0 => 1000 begin",
                                 "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, MissingCodeIsOneErrorAndItsBytesAreCounted) {
  const std::string missing = atoms("EN") + address(0x9100) + atoms("E");
  const std::string packets = trace_on(0x1018) + atoms("E") + address(0x9000) + missing + address(0x1000) + atoms("N");
  EXPECT_THAT(decode(packets),
              ElementsAre("0 => 1018 begin", "1018..1018 jmp* taken", "error at 9000: Failed to get instruction",
                          "0 => 1000 begin", "1000..1004 jcc", "1008 => 0 end"));
  BlockCache cache;
  FlowBuilder builder(cache);
  Flow flow;
  const EtmTrace trace(unit_, {sync() + packets});
  ASSERT_TRUE(trace.decoder(context_, false).decode(0, nullptr, builder, flow));
  ASSERT_EQ(flow.losses.size(), 1);
  EXPECT_EQ(flow.losses[0].bytes, from_hex(missing + address(0x1000)).size());
}

TEST_F(Etm, ACallThatIsNotTakenIsAMismatch) {
  EXPECT_THAT(decode_with(false, {sync() + trace_on(0x1008) + atoms("NEE") + address(0x1000) + atoms("N")}),
              ElementsAre("0 => 1008 begin", "error at 1008: Trace doesn't match instruction", "0 => 1000 begin",
                          "1000..1004 jcc", "1008 => 0 end"));
}

TEST_F(Etm, AnEndlessRunIsCutIntoFlowsOfBoundedSize) {
  context_.map(0x3000, from_hex("00000014"));  // b .
  std::string packets = sync() + trace_on(0x3000);
  constexpr u64 kPackets = 100000;
  for (u64 i = 0; i < kPackets; ++i) packets += "d4";  // 24 times E
  const EtmTrace trace(unit_, {packets});
  BlockCache cache;
  FlowBuilder builder(cache);
  Flow flow;
  u64 edges = 0;
  do {
    const std::shared_ptr<const Seam> entry = flow.exit;
    ASSERT_TRUE(trace.decoder(context_, false).decode(0, entry.get(), builder, flow));
    EXPECT_LT(flow.edges.size(), Flow::kEdgeLimit + 10000);
    edges += flow.edges.size();
  } while (!flow.complete);
  EXPECT_EQ(edges, 24 * kPackets);
}

std::string v3_sync() { return "0000000000 80 "; }

TEST_F(Etm, Ptm) {
  unit_ = {etm::Protocol::Ptm, 0, 0xc000, 0x411cf312, 0x34c01ac2};
  show_.tasks = true;
  EXPECT_THAT(
      decode_segments({v3_sync() + "08 00200000 29 01070000"  // I-Sync at 2000, in thread 7
                                   "84"                       // E
                                   "85a0808008"               // to 2008, A32
                                   "86"                       // N
                                   "72 07"                    // ran through 200c
                                   "8580808048 15"            // to 8, by an SVC
                                   "08 08200000 29 01070000 86"}),
      ElementsAre("task 7/7", "0 => 2000 begin", "2000..2004 call taken", "2010..2016 ret taken", "2008..2008 jcc",
                  "200c..200c", "200c => 0 call system end", "0 => 2008 begin", "2008..2008 jcc", "200c => 0 end"));
}

TEST_F(Etm, EtmV3) {
  unit_ = {etm::Protocol::EtmV3, 0, 0, 0x410cf250, 0x344008f2};
  EXPECT_THAT(
      decode_segments({v3_sync() + "08 29 00200000"  // I-Sync at 2000
                                   "94"              // five instructions ran
                                   "85a0808008"      // to 2008, A32
                                   "c0"              // one failed its condition
                                   "84"              // one ran
                                   "8580808048 15"   // to 8, by an SVC
                                   "08 29 08200000 c0"}),
      ElementsAre("0 => 2000 begin", "2000..2004 call taken", "2010..2016 ret taken", "2008..2008 jcc", "200c..200c",
                  "200c => 0 call system end", "0 => 2008 begin", "2008..2008 jcc", "200c => 0 end"));
}

}  // namespace
}  // namespace ptdecode::test

// Trace and code that only a fuzzer thought of.
#include <gmock/gmock.h>

#include "tests/support/etm_scenario.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;

TEST(FuzzFindings, NoBytesAreNoInstruction) {
  for (const Isa isa : {Isa::X64, Isa::X32}) EXPECT_EQ(decode_x86({}, isa).length, 0);
}

TEST(FuzzFindings, AnImpossibleAtomEndsTheTraceAlikeAtASeam) {
  MemoryContext context;
  context.map(0x1000, from_hex("01000014 c0035fd6"));  // b 1004; ret
  const EtmTrace trace(v4::unit(), {v4::sync() + v4::trace_on(0x1000) + v4::atoms("EN")});
  for (const u64 chunk_bytes : {1, 1000}) {
    EXPECT_THAT(flow_lines(trace.decoder(context, false, chunk_bytes)),
                ElementsAre("0 => 1000 begin", "1000..1000 jmp", "1000 => 0 end",
                            "error at 1004: Trace doesn't match instruction"));
  }
}

TEST(FuzzFindings, AnImpossibleAtomIsAnErrorEvenIfItsBlockIsLinked) {
  MemoryContext context;
  context.map(0x1000, from_hex("21000054 ffffff17 c0035fd6"));        // b.ne 1004; b 1000; ret
  const std::string past_the_jump = "b8" + v4::long_address(0x1008);  // a source address, which links all three
  const std::string two_not_taken = "d8";
  const EtmTrace trace(v4::unit(0, etm::Protocol::Ete),
                       {v4::sync() + v4::trace_on(0x1000) + past_the_jump + v4::address(0x1000) + two_not_taken});
  EXPECT_EQ(flow_lines(trace.decoder(context, false)).back(), "error at 1004: Trace doesn't match instruction");
}

TEST(FuzzFindings, CancellingMoreThanAUnitCanSpeculateIsAnError) {
  for (const etm::Protocol protocol : {etm::Protocol::EtmV4, etm::Protocol::Ete}) {
    etm::Unit unit = v4::unit(0, protocol);
    unit.idr8 = 16;
    // A Cancel of 2^31 - 16 elements. OpenCSD by itself accepts it on a heap that is not zeroed, such as a sanitizer's.
    const EtmTrace trace(unit, {v4::sync() + "2e f0ffffff07" + v4::sync()});
    EXPECT_THAT(flow_lines(trace.decoder(MemoryContext(), true)), testing::Contains(testing::HasSubstr("Bad packet")));
  }
}

TEST(FuzzFindings, AnExceptionCannotBeCommittedBeforeItsAddress) {
  etm::Unit unit = v4::unit();
  unit.idr8 = 16;
  const std::string by_a_packet = v4::sync() + v4::trace_on(0x1000) + "061d 2d01";
  const std::string by_depth = "0000000000000000000000 80 010420 061d";
  for (const std::string& packets : {by_a_packet, by_depth}) {
    const EtmTrace trace(unit, {packets + v4::sync() + v4::sync()});
    EXPECT_THAT(flow_lines(trace.decoder(MemoryContext(), true)), testing::Contains(testing::HasSubstr("Bad packet")));
  }
}

TEST(FuzzFindings, AMispredictNeedsAnAtomWithNoAddressAfterIt) {
  MemoryContext context;
  context.map(0x1000, from_hex("41000054 1f2003d5 c0035fd6"));  // b.ne 1008; nop; ret
  etm::Unit unit = v4::unit();
  unit.idr8 = 16;
  const auto lines = [&](const std::string& packets) {
    return flow_lines(EtmTrace(unit, {v4::sync() + v4::trace_on(0x1000) + packets + "2d01"}).decoder(context, true));
  };
  const std::string mispredict = "30";
  const std::string cancel_one_and_mispredict = "2f01";
  EXPECT_EQ(lines(v4::atoms("E") + mispredict), lines(v4::atoms("N")));
  EXPECT_EQ(lines(v4::atoms("EE") + v4::address(0x1000) + cancel_one_and_mispredict), lines(v4::atoms("N")));
  for (const std::string& before : {std::string(), v4::atoms("E") + v4::address(0x1008)}) {
    EXPECT_THAT(lines(before + mispredict), testing::Contains(testing::HasSubstr("Bad packet")));
  }
}

}  // namespace
}  // namespace ptdecode::test

// The decoder that stays warm: its legs give what the ordinary decoder does, whatever came before.
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "ptdecode/c_api.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/etm_scenario.h"
#include "tests/support/paths.h"
#include "tests/support/pt_packets.h"
#include "tests/support/raw_answers.h"

namespace ptdecode::test {

void PrintTo(const RawEdge& edge, std::ostream* out) {
  *out << fmt::format("{:x}>{:x} x{}", edge.from, edge.to, edge.count);
}
void PrintTo(const RawGap& gap, std::ostream* out) {
  *out << fmt::format("cause {} at {:x}, byte {}", static_cast<int>(gap.cause), gap.address, gap.offset);
}

namespace test {
namespace {

using testing::ElementsAre;
using testing::Field;
using Cause = RawGap::Cause;

/// Returns the answer.
RawAnswer expect_the_flows_answer(RawDecoder& decoder, Bytes trace) {
  RawAnswer wanted = edges_in_flow(decoder, trace);
  const RawAnswer got = counted_edges(decoder, trace);
  EXPECT_EQ(got.edges, wanted.edges);
  EXPECT_EQ(got.outcome.instructions, wanted.outcome.instructions);
  EXPECT_EQ(got.outcome.gaps, wanted.outcome.gaps);
  std::vector<u8> bitmap(1000);
  EXPECT_TRUE(decoder.bitmap(std::as_bytes(trace), bitmap) == wanted.outcome);
  EXPECT_EQ(bitmap, bitmap_of(wanted.edges, bitmap.size()));
  return wanted;
}

class WarmDecoding : public testing::Test {
 protected:
  RawAnswer decode(const PtPackets& packets) { return expect_the_flows_answer(decoder, packets.bytes()); }

  std::vector<u8> code = from_hex(
      "90"          // 1000 nop
      "75fd"        // 1001 jne 1000
      "e804000000"  // 1003 call 100c
      "ffe0"        // 1008 jmp *rax
      "0f05"        // 100a syscall
      "7405"        // 100c je 1013
      "e8f9ffffff"  // 100e call 100c
      "c3");        // 1013 ret
  RawDecoder decoder{{RawPt{}}, memory_at(0x1000, code)};
};

TEST_F(WarmDecoding, CountsEveryKindOfBranch) {
  const RawAnswer answer = decode(PtPackets().sync().pge(0x1000).tnt("TTNT").tip(0x1008).tip(0x100a).pgd());
  EXPECT_THAT(answer.edges, ElementsAre(RawEdge{0x1001, 0x1000, 2}, RawEdge{0x1001, 0x1003, 1},
                                        RawEdge{0x1003, 0x100c, 1}, RawEdge{0x1008, 0x100a, 1}, RawEdge{0x100a, 0, 1},
                                        RawEdge{0x100c, 0x1013, 1}, RawEdge{0x1013, 0x1008, 1}));
  EXPECT_TRUE(answer.outcome == RawOutcome{11});
}

TEST_F(WarmDecoding, InterruptsAndTimeChangeNothing) {
  const RawAnswer quiet = decode(PtPackets().sync().pge(0x1000).tnt("TTNTT").tip(0x100a).pgd());
  PtPackets noisy;
  noisy.sync().pge(0x1000).tnt("T").mtc(1).fup(0x1001).pgd().raw("000000").cyc(900).pge(0x1001).tnt("T").sync(0x1001);
  EXPECT_TRUE(decode(noisy.tnt("N").cyc(3).tnt("T").tsc(9).tnt("T").tip(0x100a).pgd()) == quiet);
}

TEST_F(WarmDecoding, CompressedReturnsGoBackThroughEarlierLegs) {
  for (const size_t depth : {1, 30, 63, 200, 700}) {
    PtPackets packets;
    packets.sync().pge(0x1003);
    const std::string outcomes = std::string(depth, 'N') + std::string(depth + 2, 'T');
    for (size_t at = 0; at < outcomes.size(); at += 6) packets.tnt(outcomes.substr(at, 6));
    const RawAnswer answer = decode(packets.tip(0x100a).pgd());
    if (depth < 512) {
      EXPECT_THAT(answer.edges, testing::IsSupersetOf({RawEdge{0x1013, 0x1013, depth}, RawEdge{0x1013, 0x1008, 1}}));
    }
  }
}

TEST_F(WarmDecoding, ABitmapAddsUpAndSaturates) {
  PtPackets packets;
  packets.sync().pge(0x1000);
  for (int round = 0; round < 4; ++round) packets.tnt(std::string(32, 'T'));
  std::vector<u8> bitmap(1);
  decoder.bitmap(std::as_bytes(std::span(packets.bytes())), bitmap);
  EXPECT_THAT(bitmap, ElementsAre(128));
  decoder.bitmap(std::as_bytes(std::span(packets.bytes())), bitmap);
  EXPECT_THAT(bitmap, ElementsAre(255));
  EXPECT_THROW(decoder.bitmap({}, {}), BadOption);
}

TEST_F(WarmDecoding, TellsOfEveryGap) {
  const auto gaps = [&](const PtPackets& packets) { return decode(packets).outcome.gaps; };
  const auto is = [](Cause cause) { return ElementsAre(Field(&RawGap::cause, cause)); };
  EXPECT_THAT(gaps(PtPackets()), ElementsAre());
  EXPECT_THAT(gaps(PtPackets().pge(0x1000).tnt("T")), is(Cause::NoSync));
  EXPECT_THAT(gaps(PtPackets().tnt("T").sync(0x1000).tnt("T")), is(Cause::NoSync));
  EXPECT_THAT(gaps(PtPackets().sync(0x1000).tnt("T").ovf().fup(0x1000).tnt("T")), is(Cause::Overflow));
  EXPECT_THAT(gaps(PtPackets().sync(0x1000).tip(0x1000)), is(Cause::Mismatch));
  EXPECT_THAT(gaps(PtPackets().sync(0x100a).pgd().sync().tnt("T")), ElementsAre(RawGap{Cause::Mismatch, 0x100a, 48}));
  EXPECT_THAT(gaps(PtPackets().sync(0x1000).raw("0299").sync(0x1000)), is(Cause::BadPacket));
  EXPECT_THAT(gaps(PtPackets().sync(0x1008).tip(0x5000).tnt("T")), ElementsAre(RawGap{Cause::NoCode, 0x5000, 34}));
}

TEST_F(WarmDecoding, InvalidatedCodeIsReadAgain) {
  const auto packets = PtPackets().sync(0x1000).tnt("TT");
  EXPECT_THAT(decode(packets).edges, ElementsAre(RawEdge{0x1001, 0x1000, 2}));
  code[2] = 0xfe;  // jne 1001
  decoder.invalidate(0x900000, 0x1000);
  EXPECT_THAT(decode(packets).edges, ElementsAre(RawEdge{0x1001, 0x1000, 2})) << "the code is kept";
  decoder.invalidate(0x1002, 1);
  EXPECT_THAT(decode(packets).edges, ElementsAre(RawEdge{0x1001, 0x1001, 2}));
  code.clear();
  decoder.invalidate(0x10, UINT64_MAX);
  EXPECT_THAT(decode(packets).outcome.gaps, ElementsAre(Field(&RawGap::cause, Cause::NoCode)));
}

TEST_F(WarmDecoding, KnownLegsNeedNoCode) {
  bool detached = false;
  const auto read = [&, inner = memory_at(0x1000, code).read_code](const CodeRequest& request, auto into) {
    if (detached) throw std::domain_error("detached");
    return inner(request, into);
  };
  RawDecoder watched({RawPt{}}, {.read_code = read});
  PtPackets packets;
  const RawAnswer first = counted_edges(watched, packets.sync().pge(0x1000).tnt("TTNTT").tip(0x100a).bytes());
  detached = true;
  watched.invalidate(0x1020, 2);  // drops all blocks, but no leg comes near these bytes
  EXPECT_THROW(counted_edges(watched, PtPackets(packets).pgd().bytes()), std::domain_error);
  EXPECT_TRUE(counted_edges(watched, packets.bytes()) == first) << "and nothing is left of the failed call";
}

TEST_F(WarmDecoding, RefusesASecondCallAndAMissingFile) {
  const auto packets = PtPackets().sync(0x1000).tnt("TT");
  const auto reenter = [&](const BlockRun&, auto) { decoder.invalidate(0, 1); };
  EXPECT_THROW(decoder.flow(std::as_bytes(std::span(packets.bytes())), reenter), std::logic_error);
  EXPECT_EQ(decode(packets).outcome.instructions, 4);
  EXPECT_THROW(RawDecoder({RawPt{}, {{"/no/such/file", 0x1000, 0x1000}}}), BadInput);
}

TEST_F(WarmDecoding, WorksFromC) {
  ptdecode_open_options options{.size = sizeof options, .context = &code};
  options.read_code = [](void* context, const char*, const char*, uint64_t address, void* into, size_t size) {
    return memory_at(0x1000, *static_cast<std::vector<u8>*>(context))
        .read_code({.offset = address}, {static_cast<std::byte*>(into), size});
  };
  ptdecode_error error;
  const std::unique_ptr<ptdecode_raw_decoder, void (*)(ptdecode_raw_decoder*)> plain(
      ptdecode_raw_decoder_new(nullptr, &options, &error), ptdecode_raw_decoder_free);
  const std::vector<u8> trace = PtPackets().sync(0x1000).tnt("TT").ovf().bytes();
  ptdecode_raw_outcome outcome{};
  const ptdecode_raw_edge* edges = nullptr;
  ASSERT_EQ(ptdecode_raw_edges(plain.get(), trace.data(), trace.size(), &edges, &outcome, &error), 1);
  EXPECT_THAT(edges[0], testing::FieldsAre(0x1001, 0x1000, 2));
  ASSERT_EQ(outcome.gap_count, 1);
  EXPECT_EQ(outcome.gaps[0].cause, PTDECODE_GAP_OVERFLOW);

  u8 bitmap = 0;
  EXPECT_EQ(ptdecode_raw_bitmap(plain.get(), trace.data(), trace.size(), &bitmap, 1, nullptr, &error), 0);
  EXPECT_EQ(bitmap, 2);
  EXPECT_EQ(ptdecode_raw_bitmap(plain.get(), trace.data(), trace.size(), nullptr, 1, nullptr, &error), -1);
  EXPECT_EQ(ptdecode_error_kind(&error), PTDECODE_ERROR_BAD_OPTION);

  code[2] = 0xfe;
  EXPECT_EQ(ptdecode_raw_invalidate(plain.get(), 0x1002, 1, &error), 0);
  std::vector<u64> addresses;
  const auto add = [](void* to, const ptdecode_run* run, const ptdecode_block* blocks) {
    for (u32 i = 0; i < run->block_count; ++i) static_cast<std::vector<u64>*>(to)->push_back(blocks[i].address);
  };
  EXPECT_EQ(ptdecode_raw_flow(plain.get(), trace.data(), trace.size(), add, &addresses, &outcome, &error), 0);
  EXPECT_THAT(addresses, ElementsAre(0x1000, 0x1001));
  EXPECT_EQ(outcome.instructions, 3);
}

TEST(WarmCoreSight, CountsEdgesBareAndInFrames) {
  const std::vector<u8> code = from_hex("1f2003d5 e1ffff54 c0035fd6");  // 1000: nop; b.ne 1000; ret
  const std::vector<u8> bare =
      from_hex(v4::sync() + v4::trace_on(0x1000) + v4::atoms("ENE") + v4::address(0x1000) + v4::atoms("N"));
  const etm::Unit unit = v4::unit();
  RawEtm etm{RawEtm::Protocol::EtmV4, unit.config, unit.idr0, unit.idr1, unit.idr2};
  RawDecoder decoder({etm}, memory_at(0x1000, code));
  const RawAnswer answer = expect_the_flows_answer(decoder, bare);
  EXPECT_THAT(answer.edges,
              ElementsAre(RawEdge{0x1004, 0x1000, 1}, RawEdge{0x1004, 0x1008, 2}, RawEdge{0x1008, 0x1000, 1}));
  EXPECT_TRUE(answer.outcome == RawOutcome{7});
  EXPECT_THAT(counted_edges(decoder, v4::in_frames(bare, 0x10)).edges, ElementsAre());

  etm.trace_id = 0x10;
  RawDecoder of_frames({etm}, memory_at(0x1000, code));
  EXPECT_TRUE(expect_the_flows_answer(of_frames, v4::in_frames(bare, 0x10)) == answer);
}

class WarmSimulated : public testing::TestWithParam<const char*> {
 protected:
  static RawDecoder open() {
    RawTrace raw{RawPt{}};
    std::ifstream maps(sim::case_directory(GetParam()) / "maps.txt");
    for (RawMapping m; maps >> m.path >> std::hex >> m.offset >> m.size >> m.address;) raw.mappings.push_back(m);
    return RawDecoder(raw, {.symfs = sim::symfs_path()});
  }

  RawDecoder decoder = open();
  const std::string trace = read_file(sim::case_directory(GetParam()) / "trace.pt");
};

TEST_P(WarmSimulated, GivesWhatRan) {
  const RawAnswer answer = expect_the_flows_answer(decoder, bytes_of(trace));
  EXPECT_EQ(answer.outcome.instructions, sim::load_truth(GetParam()).instructions);
}

TEST_P(WarmSimulated, GivesTheFlowsAnswerForDamagedTrace) {
  std::mt19937 random(1);
  for (int round = 0; round < 25 && !HasFailure(); ++round) {
    const size_t sync =
        trace.rfind("\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82", random() % trace.size());
    std::string piece = trace.substr(sync < trace.size() ? sync : 0, 100 + random() % 3000);
    for (int flips = round % 4; flips != 0; --flips)
      piece[random() % piece.size()] ^= static_cast<char>(1 << random() % 8);
    SCOPED_TRACE(round);
    expect_the_flows_answer(decoder, bytes_of(piece));
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, WarmSimulated,
                         testing::Values("pt-thread", "pt-cyc", "pt-deferred", "pt-overflow", "pt-ptwrite", "pt-tsx"));

}  // namespace
}  // namespace test
}  // namespace ptdecode::test

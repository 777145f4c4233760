#include <gtest/gtest.h>
#include <intel-pt.h>

#include <random>

#include "auxtrace/queues/join.h"
#include "decoder/pt/overlap.h"
#include "decoder/pt/packet.h"
#include "tests/support/pt_packets.h"

namespace ptdecode::test {
namespace {

TEST(PtPacket, SizesAgreeWithLibipt) {
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp)
  int compared = 0;
  for (int round = 0; round < 50000; ++round) {
    u8 bytes[24];
    for (u8& byte : bytes) byte = random();
    if (round % 2 == 0) bytes[0] = 2;
    pt_config config;
    pt_config_init(&config);
    config.begin = bytes;
    config.end = bytes + sizeof bytes;
    pt_packet_decoder* reference = pt_pkt_alloc_decoder(&config);
    pt_pkt_sync_set(reference, 0);
    pt_packet theirs;
    const int size = pt_pkt_next(reference, &theirs, sizeof theirs);
    pt_pkt_free_decoder(reference);
    const pt::Packet ours = pt::PacketParser().parse(bytes);
    if (size <= 0 || theirs.type == ppt_mode) continue;  // libipt lacks the newer packets, and takes reserved modes
    ASSERT_EQ(ours.size, size) << describe(ours);
    if (theirs.type == ppt_cyc) {
      ASSERT_EQ(ours.payload, theirs.payload.cyc.value);
    }
    ++compared;
  }
  EXPECT_GT(compared, 20000);
}

TEST(PtPacket, JoinedTntsHoldTheBitsOfEach) {
  std::mt19937_64 random(3);  // NOLINT(cert-msc51-cpp)
  for (int round = 0; round < 20000; ++round) {
    const u64 full = ~u64{0} >> random() % 64;
    const u64 word = ((random() | (0x8080808080808080 & full)) & ~(0x0101010101010101 & full) & ~u64{1}) | 4;
    u64 joined = 0;
    const unsigned count = pt::join_short_tnts(word, joined);
    ASSERT_GE(count, 1U);
    pt::TntBits all(joined);
    for (unsigned i = 0; i < count; ++i) {
      const u8 header = word >> 8 * i;
      ASSERT_TRUE(pt::is_short_tnt(header));
      for (pt::TntBits bits(header >> 1); !bits.empty(); bits.pop(), all.pop()) ASSERT_EQ(bits.front(), all.front());
    }
    ASSERT_TRUE(all.empty());
  }
}

TEST(PtPacket, PsbIsFoundAtAnyOffsetAndAtTheEndOfALongerRun) {
  for (size_t offset = 0; offset < 20; ++offset) {
    EXPECT_EQ(pt::find_psb(PtPackets().raw(std::string(2 * offset, '4')).psb().bytes()), offset);
    EXPECT_EQ(pt::find_psb(PtPackets().raw(std::string(2 * offset, '4')).raw("0282").psb().psbend().bytes()),
              offset + 2);
  }
  EXPECT_EQ(pt::find_psb(from_hex("0282 0282 0282 0282 0282 0282 0282 0223")), std::nullopt);
}

/// Cuts buffers [first, second) out of a trace, pads them as perf does, and joins them again.
struct Reassembled {
  std::vector<u8> bytes;
  size_t breaks = 0;

  Reassembled(const PtPackets& trace, const std::vector<std::pair<size_t, size_t>>& cuts, bool overlapping) {
    std::vector<u8> file;
    std::vector<AuxBuffer> buffers;
    for (const auto& [begin, end] : cuts) {
      buffers.push_back({file.size(), (end - begin + 7) / 8 * 8, begin});
      file.insert(file.end(), trace.bytes().data() + begin, trace.bytes().data() + end);
      file.resize((file.size() + 7) / 8 * 8);
    }
    const MemorySource source(file);
    const auto find_overlap = [](Bytes earlier, Bytes later) {
      const pt::Overlap overlap = pt::find_overlap(earlier, later);
      return BufferOverlap{overlap.new_from, overlap.continues, overlap.padding};
    };
    const JoinedTrace joined = join_buffers(source, buffers, {}, {overlapping, find_overlap});
    const Stream stream = make_stream(source, joined.queues.at(0), [](const AuxPiece&, Extent&) {});
    bytes.resize(stream.size());
    stream.read(0, bytes);
    while (bytes.back() == 0) bytes.pop_back();
    for (const Extent& extent : stream.extents()) breaks += extent.fresh && extent.position != 0;
  }
};

PtPackets four_segments(bool timed) {
  PtPackets trace;
  for (u64 segment = 1; segment <= 4; ++segment) {
    trace.sync(0x1000 * segment, timed ? 1000 * segment : 0);
    while (trace.bytes().size() < 100 * segment) trace.tnt(segment % 2 != 0 ? "TNT" : "NT");
  }
  return trace;
}

TEST(PtStream, OverlappingSnapshotsGiveEachByteOnceWhateverThePadding) {
  for (const bool timed : {false, true}) {
    const PtPackets trace = four_segments(timed);
    for (size_t end = 250; end < 258; ++end) {
      const Reassembled joined(trace, {{0, end}, {70, 400}}, true);
      EXPECT_EQ(joined.bytes, trace.bytes());
      EXPECT_EQ(joined.breaks, 0U);
    }
  }
}

TEST(PtStream, DisjointSnapshotStartsAfreshAtItsFirstPsb) {
  const Reassembled joined(four_segments(true), {{0, 160}, {250, 400}}, true);
  EXPECT_EQ(joined.bytes.size(), 260U);
  EXPECT_EQ(joined.breaks, 1U);
}

TEST(PtStream, PacketsStraddleBuffersButNotAHole) {
  const PtPackets trace = four_segments(true);
  EXPECT_EQ(Reassembled(trace, {{0, 121}, {121, 400}}, false).bytes, trace.bytes());
  EXPECT_EQ(Reassembled(trace, {{0, 120}, {150, 400}}, false).breaks, 1U);
}

}  // namespace
}  // namespace ptdecode::test

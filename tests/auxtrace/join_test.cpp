#include "auxtrace/queues/join.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <linux/perf_event.h>

#include <random>

namespace ptdecode::test {
namespace {

using testing::ElementsAre;

class Join : public testing::Test {
 protected:
  /// The recorder copies these places of a cpu's ring, and pads them.
  void copy(u64 begin, u64 end, i32 cpu = 0) {
    const u64 size = (end - begin + 7) / 8 * 8;
    buffers_.push_back({file_size_, size, begin, 0, static_cast<u32>(cpu), cpu});
    file_size_ += size;
  }

  /// The kernel announces them.
  void announce(u64 begin, u64 end, u64 flags = 0, i32 cpu = 0) {
    const u64 overwrite = rules_.snapshots ? PERF_AUX_FLAG_OVERWRITE : 0;
    records_.push_back({rules_.snapshots ? end : begin, end - begin, flags ^ overwrite, records_.size(), 0, 7, 7, cpu});
  }

  std::vector<std::string> pieces() {
    constexpr const char* kJoins[] = {"", "gap ", "loss "};
    joined_ = join_buffers(MemorySource({}), buffers_, records_, rules_);
    std::vector<std::string> lines;
    for (const AuxQueue& queue : joined_.queues) {
      for (const AuxPiece& piece : queue.pieces) {
        const bool unannounced = rules_.cut_at_records && piece.record.size == 0;
        lines.push_back(fmt::format("{}{}..{}{}", kJoins[static_cast<size_t>(piece.join)], piece.ring_offset(),
                                    piece.ring_offset() + piece.size, unannounced ? "?" : ""));
      }
    }
    return lines;
  }

  JoinRules rules_{.cut_at_records = true};
  std::vector<AuxBuffer> buffers_;
  std::vector<AuxRecord> records_;
  u64 file_size_ = 0;
  JoinedTrace joined_;
};

TEST_F(Join, LessThanARecordAtTheRingsEndIsNoLoss) {
  rules_ = {.record_size = 24};
  copy(0, 4080);
  copy(4096, 4120);
  copy(4144, 4168);
  EXPECT_THAT(pieces(), ElementsAre("0..4080", "4096..4120", "loss 4144..4168"));
  EXPECT_EQ(joined_.counts.missing_bytes, 24);
}

TEST_F(Join, PaddingIsDroppedAndAHoleIsCounted) {
  rules_ = {};
  copy(0, 101);
  copy(0, 16, 1);
  copy(101, 205);
  copy(300, 308);
  EXPECT_THAT(pieces(), ElementsAre("0..101", "101..205", "loss 300..308", "0..16"));
  EXPECT_EQ(joined_.queues.size(), 2);
  EXPECT_EQ(joined_.queues[0].pieces[1].padding_before, 3);
  EXPECT_EQ(joined_.counts.missing_bytes, 95);
}

TEST_F(Join, TraceWithoutARecordIsKeptAndRecordsWithoutTraceAreCounted) {
  announce(0, 50);
  announce(80, 101);
  announce(101, 200);
  announce(200, 232);
  announce(232, 240);
  announce(0, 1000, 0, 5);
  copy(0, 101);
  copy(200, 232);
  EXPECT_THAT(pieces(), ElementsAre("0..50", "50..80?", "80..101", "loss 200..232"));
  EXPECT_EQ(joined_.queues[0].pieces[1].record.number, 1);
  EXPECT_EQ(joined_.counts.missing_bytes, 99 + 8 + 1000);
}

TEST_F(Join, WhatTheHardwareDroppedLeavesAGap) {
  announce(0, 16, PERF_AUX_FLAG_COLLISION);
  announce(16, 32);
  announce(32, 32, PERF_AUX_FLAG_TRUNCATED);
  announce(32, 48);
  copy(0, 48);
  EXPECT_THAT(pieces(), ElementsAre("0..16", "gap 16..32", "gap 32..48"));
}

TEST_F(Join, SnapshotsGiveWhatTheyHoldOfEachRecordOnce) {
  rules_.snapshots = true;
  announce(0, 100);
  announce(100, 151);
  announce(151, 200);
  announce(200, 400);
  copy(40, 151);
  copy(60, 200);
  copy(60, 200);
  copy(304, 400);
  EXPECT_THAT(pieces(), ElementsAre("40..100", "100..151", "151..200", "gap 304..400"));
  EXPECT_EQ(joined_.queues[0].pieces[0].offset_in_record, 40);
  EXPECT_EQ(joined_.counts.missing_bytes, 0);
}

TEST_F(Join, OneRecordWithWrongFlagsChangesNothingButIsCounted) {
  announce(0, 16, PERF_AUX_FLAG_OVERWRITE | kUnformatted);
  announce(16, 32);
  copy(0, 32);
  EXPECT_THAT(pieces(), ElementsAre("0..16", "16..32"));
  EXPECT_EQ(joined_.queues[0].ring_flags, 0);
  EXPECT_EQ(joined_.counts.odd_records, 1);
}

TEST_F(Join, SnapshotsWithoutASyncPointAreCounted) {
  rules_ = {.snapshots = true,
            .find_overlap = [](Bytes, Bytes later) { return BufferOverlap{later.size() > 16 ? 8 : later.size()}; },
            .has_sync_point = [](Bytes snapshot) { return snapshot.size() > 16; }};
  copy(0, 32);
  copy(0, 16);
  copy(0, 24);
  EXPECT_THAT(pieces(), ElementsAre("0..32", "gap 8..24"));
  EXPECT_EQ(joined_.counts.skipped_snapshots, 1);
  EXPECT_EQ(joined_.counts.skipped_bytes, 16);
}

TEST_F(Join, NoRecordsCanMakeAPieceEmptyRepeatedOrOutOfBounds) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed)
  const auto place = [&] { return random() % 16 == 0 ? kNever - random() % 64 : random() % 400; };
  for (int round = 0; round < 2000; ++round) {
    buffers_.clear();
    records_.clear();
    rules_.snapshots = round % 2 != 0;
    for (int i = 0; i < 4; ++i) {
      const u64 begin = place();
      copy(begin, begin + random() % 100);
      records_.push_back({place(), place(), random() % 4, records_.size(), 0, 7, 7, 0});
    }
    pieces();
    u64 end = 0;
    for (const AuxQueue& queue : joined_.queues) {
      for (const AuxPiece& piece : queue.pieces) {
        ASSERT_NE(piece.size, 0);
        ASSERT_GE(piece.file_offset, std::max(end, piece.buffer->file_offset));
        end = piece.file_offset + piece.size;
        ASSERT_LE(end, piece.buffer->file_offset + piece.buffer->size);
      }
    }
  }
}

}  // namespace
}  // namespace ptdecode::test

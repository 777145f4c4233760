#include <gmock/gmock.h>

#include "decoder/bts/bts_decoder.h"
#include "tests/support/flow_harness.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using Records = std::vector<BtsRecord>;

constexpr u64 kKernel = 0xffffffff81000000;

class Bts : public testing::Test {
 protected:
  Bts() {
    context_.map(0x1000, from_hex("90"          // 1000  nop
                                  "7501"        // 1001  jne 1004
                                  "90"          // 1003  nop
                                  "e805000000"  // 1004  call 100e
                                  "0f05"        // 1009  syscall
                                  "90"          // 100b  nop
                                  "ebf2"        // 100c  jmp 1000
                                  "90"          // 100e  nop
                                  "c3"));       // 100f  ret
  }

  /// Each element is a buffer. The result must be the same for every size of chunk.
  std::vector<std::string> decode(const std::vector<Records>& buffers, bool snapshots = false) {
    Records all;
    for (const Records& buffer : buffers) all.insert(all.end(), buffer.begin(), buffer.end());
    const MemorySource source(bytes_of<BtsRecord>(all));
    Stream stream(source);
    for (const Records& buffer : buffers) {
      stream.append({.file_offset = stream.size(), .size = buffer.size() * sizeof(BtsRecord), .fresh = snapshots});
    }
    auto lines = flow_lines(BtsDecoder(stream, context_, 1 << 20, snapshots));
    for (const u64 chunk_bytes : {1, 48, 100}) {
      EXPECT_EQ(flow_lines(BtsDecoder(stream, context_, chunk_bytes, snapshots)), lines) << chunk_bytes;
    }
    return lines;
  }

  MemoryContext context_;
};

TEST_F(Bts, WalksFromEachTargetToTheNextSource) {
  EXPECT_THAT(decode({{{0x100c, 0x1000}, {0x1004, 0x100e}, {0x100f, 0x1009}, {0x100c, 0x1000}, {0x1001, 0x1004}}}),
              ElementsAre("100c => 1000", "1000..1001 jcc", "1003..1004 call taken", "100e..100f ret taken",
                          "1009..1009 syscall", "100b..100c jmp taken", "1000..1001 jcc taken"));
}

TEST_F(Bts, ARepeatedWalkCanEndElsewhere) {
  const Records call_and_return = {{0x1004, 0x100e}, {0x100f, 0x1000}};
  EXPECT_THAT(decode({call_and_return,
                      call_and_return,
                      {{0x1004, 0x100e}, {0x100f, 0x100b}, {0x100c, 0x100e}},
                      {{0x100f, kKernel}}}),
              ElementsAre("1004 => 100e call", "100e..100f ret taken", "1000..1001 jcc", "1003..1004 call taken",
                          "100e..100f ret taken", "1000..1001 jcc", "1003..1004 call taken", "100e..100f ret taken",
                          "100b..100c jmp taken", "100e..100e", "100f => ffffffff81000000 call async interrupt"));
}

TEST_F(Bts, GoesOnAcrossBuffersAndPadding) {
  EXPECT_THAT(decode({{{0x1004, 0x100e}, {}, {}}, {{0x100f, 0x1009}}}),
              ElementsAre("1004 => 100e call", "100e..100f ret taken"));
}

TEST_F(Bts, InventsNoInstructionsAfterZeroedRecords) {
  Records records(300);
  records.front() = {0x100c, 0x1000};
  records.back() = {0x1004, 0x100e};
  EXPECT_THAT(decode({records}), ElementsAre("100c => 1000", "1004 => 100e call"));
}

TEST_F(Bts, ARecordThatCannotBeReachedIsStillABranch) {
  EXPECT_THAT(decode({{{0x100c, 0x1000}, {0x100f, 0x1009}, {0x100c, 0x1000}}}),
              ElementsAre("100c => 1000", "100f => 1009 return", "1009..1009 syscall", "100b..100c jmp taken"));
}

TEST_F(Bts, BranchesNeedNoCode) {
  EXPECT_THAT(decode({{{0x1004, 0x5000}, {0x5008, 0x100e}, {0x100f, 0x1009}}}),
              ElementsAre("1004 => 5000 call", "error at 5008: Failed to get instruction", "5008 => 100e",
                          "100e..100f ret taken"));
}

TEST_F(Bts, TheKernelIsEnteredByInterruptsAndSystemCalls) {
  context_.map(kKernel, from_hex("48cf"));  // iretq
  EXPECT_THAT(
      decode({{{0x100c, 0x1000}, {0x1004, kKernel}, {kKernel, 0x1009}, {0x1009, kKernel}}}),
      ElementsAre("100c => 1000", "1000..1001 jcc", "1003..1003", "1004 => ffffffff81000000 call async interrupt",
                  "ffffffff81000000..ffffffff81000000 iret taken", "1009..1009 syscall taken"));
}

TEST_F(Bts, AReturnFromTheHiddenKernelTellsWhereTheThreadWas) {
  EXPECT_THAT(decode({{{0x1004, 0x100e}, {kKernel, 0x100f}, {0x100f, 0x1009}}}),
              ElementsAre("1004 => 100e call", "100e..100e", "error at ffffffff81000000: Failed to get instruction",
                          "ffffffff81000000 => 100f", "100f..100f ret taken"));
}

TEST_F(Bts, ZeroAddressesBeginAndEndTheTrace) {
  EXPECT_THAT(decode({{{0, 0x100e}, {0x100f, 0}}}), ElementsAre("0 => 100e begin", "100e..100e", "100f => 0 end"));
}

TEST_F(Bts, SnapshotsAreApart) {
  EXPECT_THAT(decode({{{0x1004, 0x100e}}, {{0x100f, 0x1009}}}, true),
              ElementsAre("1004 => 100e call", "gap", "100f => 1009 return"));
}

TEST(BtsOverlap, IsTheLongestEndThatStartsTheNext) {
  const BtsRecord a{1, 2};
  const BtsRecord b{3, 4};
  EXPECT_EQ(bts_overlap(Records{b, a, a, b, a, a}, Records{a, a, b, a, a, b, b}), 5);
  EXPECT_EQ(bts_overlap(Records{a, b}, Records{a, b}), 2);
  EXPECT_EQ(bts_overlap(Records{a, b}, Records{a, a}), 0);
  EXPECT_EQ(bts_overlap(Records{}, Records{a}), 0);
}

}  // namespace
}  // namespace ptdecode::test

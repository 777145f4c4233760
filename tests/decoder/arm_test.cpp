#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "decoder/code/instruction.h"

namespace ptdecode {
namespace {

using enum BranchKind;

/// Encodings are as GNU objdump prints them.
struct Case {
  const char* text;
  u32 encoding;
  BranchKind kind = None;
  i32 target = 0;  ///< from the instruction's start
  u8 traits = 0;
  u64 offset = 0;
};

void check(Isa isa, const std::vector<Case>& cases) {
  for (const Case& wanted : cases) {
    SCOPED_TRACE(wanted.text);
    const bool narrow = isa == Isa::T32 && wanted.encoding <= 0xffff;
    const u32 word = isa == Isa::T32 && !narrow ? wanted.encoding << 16 | wanted.encoding >> 16 : wanted.encoding;
    const Instruction got = decode_arm({reinterpret_cast<const u8*>(&word), narrow ? 2U : 4U}, isa, wanted.offset);
    EXPECT_EQ(got.length, narrow ? 2 : 4);
    EXPECT_EQ(got.kind, wanted.kind);
    EXPECT_EQ(got.traits, wanted.traits);
    EXPECT_EQ(is_direct(got.kind) ? got.length + got.displacement : 0, wanted.target);
  }
}

TEST(Arm, A64) {
  check(Isa::A64, {{"b", 0x14000002, Jump, 8},
                   {"b", 0x17ffffff, Jump, -4},
                   {"bl", 0x94040000, Call, 0x100000},
                   {"b.ne", 0x54ffffc1, Conditional, -8},
                   {"bc.eq", 0x54000050, Conditional, 8},
                   {"cbz", 0x34000081, Conditional, 16},
                   {"tbnz", 0xb7440001, Conditional, -0x8000},
                   {"br x1", 0xd61f0020, IndirectJump},
                   {"blr x2", 0xd63f0040, IndirectCall},
                   {"ret", 0xd65f03c0, Return},
                   {"eret", 0xd69f03e0, InterruptReturn},
                   {"isb", 0xd5033fdf, Barrier},
                   {"wfi", 0xd503207f, Barrier, 0, kWaits},
                   {"wfe", 0xd503205f, Barrier, 0, kWaits},
                   {"wfet", 0xd5031001, Barrier, 0, kWaits},
                   {"svc", 0xd4000001},
                   {"dmb", 0xd5033bbf},
                   {"bti c", 0xd503245f}});
}

TEST(Arm, AuthenticatedBranches) {
  check(Isa::A64, {{"retaa", 0xd65f0bff, Return},
                   {"braa", 0xd71f0822, IndirectJump},
                   {"blraaz", 0xd63f087f, IndirectCall},
                   {"eretab", 0xd69f0fff, InterruptReturn}});
}

TEST(Arm, A32) {
  check(Isa::A32, {{"b", 0xea000002, Jump, 16},
                   {"bne", 0x1afffffc, Conditional, -8},
                   {"blne", 0x1b000006, Call, 32},
                   {"blx", 0xfb000011, Call, 0x4e, kExchanges},
                   {"bx lr", 0xe12fff1e, Return},
                   {"bx r1", 0xe12fff11, IndirectJump},
                   {"blx r3", 0xe12fff33, IndirectCall},
                   {"pop {r4, pc}", 0xe8bd8010, Return},
                   {"pop {pc}", 0xe49df004, Return},
                   {"ldr pc, [r0, r1, lsl #2]", 0xe790f101, IndirectJump},
                   {"mov pc, lr", 0xe1a0f00e, Return},
                   {"add pc, pc, r0, lsl #2", 0xe08ff100, IndirectJump},
                   {"subs pc, lr, #4", 0xe25ef004, InterruptReturn},
                   {"ldm sp!, {r0, pc}^", 0xe8fd8001, InterruptReturn},
                   {"isb", 0xf57ff06f, Barrier},
                   {"wfi", 0xe320f003, Barrier, 0, kWaits},
                   {"svc", 0xef000000},
                   {"pld", 0xf5d0f000},
                   {"msr", 0xe121f000},
                   {"nop", 0xe320f000}});
}

TEST(Arm, T32) {
  check(Isa::T32, {{"b.n", 0xe006, Jump, 16},
                   {"bne.n", 0xd1fa, Conditional, -8},
                   {"cbz", 0xb308, Conditional, 70},
                   {"bx lr", 0x4770, Return},
                   {"blx r3", 0x4798, IndirectCall},
                   {"pop {pc}", 0xbd00, Return},
                   {"mov pc, r1", 0x468f, IndirectJump},
                   {"add pc, r1", 0x448f, IndirectJump},
                   {"svc", 0xdf00},
                   {"udf", 0xde00},
                   {"wfi", 0xbf30, Barrier, 0, kWaits},
                   {"b.w", 0xf7ffb7fe, Jump, -0x400000},
                   {"beq.w", 0xf03f87fe, Conditional, 0x40000},
                   {"bl", 0xf000fffe, Call, 0x1000},
                   {"blx", 0xf7ffefea, Call, -0x28, kExchanges, 0x7c},
                   {"blx, not at a word", 0xf7ffefe8, Call, -0x2e, kExchanges, 0x82},
                   {"tbb", 0xe8dff000, IndirectJump},
                   {"pop.w {r4, r8, pc}", 0xe8bd8110, Return},
                   {"ldr.w pc, [r0]", 0xf8d0f000, IndirectJump},
                   {"subs pc, lr, #4", 0xf3de8f04, InterruptReturn},
                   {"isb", 0xf3bf8f6f, Barrier},
                   {"dmb", 0xf3bf8f5b},
                   {"pld", 0xf890f000}});
}

TEST(Arm, ZerosAreNoA64Instruction) { EXPECT_EQ(decode_arm(std::array<u8, 4>{}, Isa::A64, 0).length, 0); }

TEST(Arm, TooFewBytesAreNoInstruction) {
  const std::array<u8, 3> bytes = {0x00, 0xf0, 0xfe};
  for (const Isa isa : {Isa::A64, Isa::A32, Isa::T32}) EXPECT_EQ(decode_arm(bytes, isa, 0).length, 0);
}

}  // namespace
}  // namespace ptdecode

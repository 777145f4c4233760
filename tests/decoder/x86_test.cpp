#include "decoder/code/x86.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/support/flow_harness.h"

namespace ptdecode::test {
namespace {

auto fields(const Instruction& i) { return std::tuple(int{i.length}, static_cast<int>(i.kind), i.displacement); }

TEST(X86, TheTableAgreesWithZydisWhereverItAnswers) {
  constexpr u8 kLeaders[] = {0x66, 0xf2, 0xf3, 0x64, 0x3e, 0x41, 0x48, 0x0f, 0x0f};
  std::mt19937 random(4);  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed)
  int answered = 0;
  for (int round = 0; round < 400000; ++round) {
    u8 code[16];
    for (u8& byte : code) byte = random();
    for (unsigned i = 0, leaders = random() % 4; i < leaders; ++i) code[i] = kLeaders[random() % std::size(kLeaders)];
    const Instruction common = decode_x64_by_table(code);
    if (common.length == 0) continue;
    ++answered;
    ASSERT_EQ(fields(common), fields(decode_x86_by_zydis(code, Isa::X64))) << testing::PrintToString(code);
  }
  EXPECT_GT(answered, 100000);
}

TEST(X86, TheRulesAgreeWithZydisWhereverBothAnswer) {
  const char* const kStarts[] = {"c4e1", "c4e2", "c4e3", "c5",   "62f1", "62f2", "62f3", "62f5", "62f6",
                                 "0f38", "0f3a", "0f00", "0f01", "0fae", "0fc7", "c4",   "62"};
  constexpr u8 kPrefixes[] = {0x66, 0x67, 0xf2, 0xf3, 0x64, 0x48};
  std::mt19937 random(5);  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed)
  int compared = 0;
  for (int round = 0; round < 200000; ++round) {
    std::vector<u8> code = from_hex(kStarts[random() % std::size(kStarts)]);
    while (random() % 3 == 0) code.insert(code.begin(), kPrefixes[random() % std::size(kPrefixes)]);
    while (code.size() < 16) code.push_back(random());
    const auto isa = static_cast<Isa>(random() % 3);
    const Instruction ours = decode_x86_by_rules(code, isa);
    const Instruction theirs = decode_x86_by_zydis(code, isa);
    if (ours.length == 0 || theirs.length == 0) continue;
    // Zydis also knows the two VEX branches of the Xeon Phi coprocessor, which has no trace.
    if (ours.length != theirs.length && std::ranges::any_of(code, [](u8 byte) { return (byte | 1) == 0x85; })) continue;
    ++compared;
    ASSERT_EQ(ours.length, theirs.length) << testing::PrintToString(code);
    const bool is_fred_return = ours.kind == BranchKind::InterruptReturn && code[ours.length - 1] == 0xca;
    ASSERT_TRUE(ours.kind == theirs.kind || is_fred_return) << testing::PrintToString(code);
  }
  EXPECT_GT(compared, 15000);
}

TEST(X86, NewInstructionsHaveTheirLengthIn32BitCodeToo) {
  for (const char* hex : {"c4e275b41e", "67c4e275b41e3412", "c4e3 79de 4c2408 a1", "0f01c6", "0f38fc08"}) {
    const std::vector<u8> code = from_hex(hex);
    EXPECT_EQ(decode_x86(code, Isa::X32).length, code.size()) << hex;
  }
  EXPECT_EQ(decode_x86(from_hex("c406 90909090"), Isa::X32).length, 2) << "LES, not VEX";
}

TEST(X86, ReservedEncodingsAreNoInstructions) {
  for (const char* hex : {"c4e07900c0", "c4e87900c0", "62f07c0800c0", "66c4e275b41e", "48c4e275b41e",
                          "646464646464646464646464 c4e275b41e"}) {
    EXPECT_EQ(decode_x86(from_hex(hex), Isa::X64).length, 0) << hex;
  }
}

TEST(X86, KindsAndLengths) {
  using enum BranchKind;
  const std::tuple<const char*, BranchKind> kCases[] = {
      {"e2fe", Conditional},            // loop
      {"c7f8 00000000", None},          // xbegin
      {"c6f8 01", None},                // xabort
      {"ff2d 00000000", IndirectJump},  // far jmp
      {"cb", Return},                   // far ret
      {"cd80", Interrupt},
      {"48cf", InterruptReturn},
      {"f30f01ec", InterruptReturn},  // uiret
      {"f20f01ca", InterruptReturn},  // erets
      {"0f01c3", VmEntry},
      {"c5fb93c0", None},                         // kmovd
      {"d500a1 0000000000000000", IndirectJump},  // jmpabs
      {"d510ffd0", IndirectCall},                 // call *r16
      {"d518b8 0000000000000000", None},          // mov $imm64, r16
      {"d5d8af4008", None},                       // imul 8(r16), r16
      {"62f4fc1081c0 78563412", None},            // add $imm32, rax, r16
      {"62f47d1881c0 3412", None},                // add $imm16, ax, ax
      {"62f4840af7c0 78563412", None},            // ctest $imm32, rax
      {"c4e2f5b41e", None},                       // vpmadd52luq (AVX-IFMA)
      {"c4e27fcbc1", None},                       // vsha512rnds2
      {"c4e371dec2 a1", None},                    // vsm3rnds2
      {"c4e279e0 8c88 78563412", None},           // cmpoxadd
      {"c4e77bf8c0 78563412", None},              // urdmsr $imm32
      {"62f57e4874c1", None},                     // vcvtph2bf8s (AVX10.2)
      {"62f37f4852c1 10", None},                  // vminmaxbf16
      {"0f01c6", None},                           // wrmsrns
      {"f20f01c6", None},                         // rdmsrlist
      {"f20f00f0", None},                         // lkgs
      {"f2480f38fc08", None},                     // aor
      {"f30f01ca", InterruptReturn},              // eretu
  };
  for (const auto& [hex, kind] : kCases) {
    const std::vector<u8> code = from_hex(hex);
    const Instruction instruction = decode_x86(code, Isa::X64);
    EXPECT_EQ(instruction.length, code.size()) << hex;
    EXPECT_EQ(instruction.kind, kind) << hex;
    EXPECT_EQ(decode_x86(Bytes(code).first(code.size() - 1), Isa::X64).length, 0) << hex << ", cut short";
  }
}

}  // namespace
}  // namespace ptdecode::test

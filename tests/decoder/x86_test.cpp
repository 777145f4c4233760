#include <gtest/gtest.h>

#include <random>

#include "decoder/code/x86_common.h"
#include "tests/support/flow_harness.h"

namespace ptdecode::test {
namespace {

auto fields(const Instruction& i) { return std::tuple(int{i.length}, static_cast<int>(i.kind), i.displacement); }

TEST(X86, TheTableAgreesWithZydisWhereverItAnswers) {
  constexpr u8 kLeaders[] = {0x66, 0xf2, 0xf3, 0x64, 0x3e, 0x41, 0x48, 0x0f, 0x0f};
  std::mt19937 random(4);  // NOLINT(cert-msc51-cpp)
  int answered = 0;
  for (int round = 0; round < 400000; ++round) {
    u8 code[16];
    for (u8& byte : code) byte = random();
    for (unsigned i = 0, leaders = random() % 4; i < leaders; ++i) code[i] = kLeaders[random() % std::size(kLeaders)];
    const Instruction common = decode_common_x64(code);
    if (common.length == 0) continue;
    ++answered;
    ASSERT_EQ(fields(common), fields(decode_with_zydis(code, Isa::X64))) << testing::PrintToString(code);
  }
  EXPECT_GT(answered, 100000);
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

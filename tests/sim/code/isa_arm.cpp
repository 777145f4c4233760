// Finds the A64, A32 and T32 instructions that an ETM traces with an atom, and system calls.
#include <algorithm>
#include <cstring>

#include "tests/sim/code/isa.h"

namespace ptdecode::sim {
namespace {

struct Waypoint {
  Op op = Op::Plain;
  uint64_t target = 0;
};

constexpr uint64_t sign_extend(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

Waypoint indirect(bool link, bool returns) {
  return {link ? Op::IndirectCall : returns ? Op::Return : Op::IndirectJump};
}

Waypoint classify_a64(uint32_t word, uint64_t pc) {
  if ((word & 0x7c000000) == 0x14000000) return {word >> 31 ? Op::Call : Op::Jump, pc + sign_extend(word, 26) * 4};
  if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {  // B.cond, CBZ, CBNZ
    return {Op::Cond, pc + sign_extend(word >> 5, 19) * 4};
  }
  if ((word & 0x7e000000) == 0x36000000) return {Op::Cond, pc + sign_extend(word >> 5, 14) * 4};  // TBZ, TBNZ
  if ((word & 0xfe1f0000) == 0xd61f0000) return indirect((word >> 21 & 7) == 1, (word >> 21 & 7) == 2);
  if ((word & 0xffe0001f) == 0xd4000001) return {Op::Syscall};
  if ((word & 0xfffff0ff) == 0xd50330df) return {Op::Barrier};
  return {word == 0xd503205f || word == 0xd503207f ? Op::Wait : Op::Plain};
}

Access access_of_a64(uint32_t word) {
  if ((word & 0x0a000000) != 0x08000000) return Access::None;
  const bool literal = (word & 0x3b000000) == 0x18000000;
  const bool sign_extends = (word & 0x3c800000) == 0x38800000;
  return literal || sign_extends || (word >> 22 & 1) ? Access::Load : Access::Store;
}

Waypoint classify_a32(uint32_t word, uint64_t pc) {
  const unsigned condition = word >> 28;
  const unsigned group = word >> 25 & 7;
  const uint64_t target = pc + 8 + sign_extend(word, 24) * 4;
  if (condition == 15) {
    if (group == 5) return {Op::Call, target + (word >> 23 & 2)};  // BLX
    return {(word & 0xfffffff0) == 0xf57ff060 ? Op::Barrier : Op::Plain};
  }
  if (group == 5) return {word >> 24 & 1 ? Op::Call : condition == 14 ? Op::Jump : Op::Cond, target};
  if ((word >> 24 & 15) == 15) return {Op::Syscall};
  if ((word & 0x0fffffd0) == 0x012fff10) return indirect(word & 0x20, (word & 15) == 14);  // BX, BLX
  const bool load = word >> 20 & 1;
  const bool to_pc = (word >> 12 & 15) == 15;
  const bool from_stack = (word >> 16 & 15) == 13;
  if (group == 4 && load && (word & 0x8000)) return indirect(false, from_stack);                            // LDM
  if ((group == 2 || (group == 3 && !(word & 0x10))) && load && to_pc) return indirect(false, from_stack);  // LDR
  const bool compare_or_misc = (word >> 23 & 3) == 2;
  const bool multiply_or_extra_load = group == 0 && (word & 0x90) == 0x90;
  return {group <= 1 && to_pc && !compare_or_misc && !multiply_or_extra_load ? Op::IndirectJump : Op::Plain};
}

Waypoint classify_t16(uint32_t half, uint64_t pc) {
  if (half >> 8 == 0xdf) return {Op::Syscall};
  if (half >> 12 == 13 && (half >> 8 & 15) < 14) return {Op::Cond, pc + 4 + sign_extend(half, 8) * 2};
  if (half >> 11 == 28) return {Op::Jump, pc + 4 + sign_extend(half, 11) * 2};
  if ((half & 0xf500) == 0xb100) return {Op::Cond, pc + 4 + (half >> 3 & 0x40) + (half >> 2 & 0x3e)};  // CBZ, CBNZ
  if (half >> 8 == 0x47) return indirect(half & 0x80, (half >> 3 & 15) == 14);                         // BX, BLX
  if (half >> 8 == 0xbd) return {Op::Return};                                                          // POP
  return {(half & 0xfd87) == 0x4487 ? Op::IndirectJump : Op::Plain};                                   // ADD, MOV
}

Waypoint classify_t32(uint32_t first, uint32_t second, uint64_t pc) {
  if (first >> 11 == 30 && second >> 15) {
    const uint32_t s = first >> 10 & 1;
    const uint32_t j1 = second >> 13 & 1;
    const uint32_t j2 = second >> 11 & 1;
    const uint32_t low = (second & 0x7ff) << 1;
    if (second & 0x5000) {  // B.W, BL, BLX
      const uint32_t offset = s << 24 | (j1 == s) << 23 | (j2 == s) << 22 | (first & 0x3ff) << 12 | low;
      const uint64_t base = second & 0x1000 ? pc + 4 : (pc + 4) & ~uint64_t{3};
      return {second & 0x4000 ? Op::Call : Op::Jump, base + sign_extend(offset, 25)};
    }
    if ((first >> 7 & 7) != 7) {
      return {Op::Cond, pc + 4 + sign_extend(s << 20 | j2 << 19 | j1 << 18 | (first & 0x3f) << 12 | low, 21)};
    }
    return {first == 0xf3bf && second >> 4 == 0x8f6 ? Op::Barrier : Op::Plain};
  }
  if ((first & 0xfff0) == 0xe8d0 && (second & 0xffe0) == 0xf000) return {Op::IndirectJump};  // TBB, TBH
  const bool ldr = (first & 0xff70) == 0xf850 && second >> 12 == 15;
  const bool ldm = (first & 0xfe50) == 0xe810 && second >> 15;
  return ldr || ldm ? indirect(false, (first & 15) == 13) : Waypoint{};
}

}  // namespace

Insn decode_arm(Isa isa, std::span<const uint8_t> code, uint64_t address) {
  uint32_t word = 0;
  std::memcpy(&word, code.data(), std::min(code.size(), sizeof word));
  const uint32_t half = word & 0xffff;
  const bool narrow = isa == Isa::T32 && half < 0xe800;
  const Waypoint waypoint = isa == Isa::A64   ? classify_a64(word, address)
                            : isa == Isa::A32 ? classify_a32(word, address)
                            : narrow          ? classify_t16(half, address)
                                              : classify_t32(half, word >> 16, address);
  return {address,
          waypoint.target,
          static_cast<uint8_t>(narrow ? 2 : 4),
          waypoint.op,
          0,
          isa == Isa::A64 ? access_of_a64(word) : Access::None};
}

}  // namespace ptdecode::sim

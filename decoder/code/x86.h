// The three sources from which `decode_x86` takes an instruction's length and kind, in the order that it asks them.
// Each gives length 0 for what it does not cover.
#pragma once

#include "decoder/code/instruction.h"

namespace ptdecode {

/// The 64-bit instructions that make up nearly all compiled code. With Zydis alone, the first touch of each block is a
/// third of a short run on a large binary.
Instruction decode_x64_by_table(Bytes code);

/// The opcode spaces in which new instructions appear: VEX, EVEX, REX2, `0F 38`, `0F 3A` and the system groups. Their
/// encoding alone tells the length, so this covers instructions that no library knows yet, and also unassigned opcodes.
Instruction decode_x86_by_rules(Bytes code, Isa isa);

/// Everything else, and the reference that the other two are tested against.
Instruction decode_x86_by_zydis(Bytes code, Isa isa);

/// The bytes of a ModRM with its SIB byte and displacement, for 32- and 64-bit addresses. Two bytes must be readable.
inline unsigned modrm_size(const u8* modrm) {
  const unsigned mod = *modrm >> 6;
  const bool has_sib = (*modrm & 7) == 4;
  const unsigned base = modrm[has_sib] & 7;
  const unsigned displacement = (mod == 1 ? 1 : 0) + (mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
  return 1 + (mod == 3 ? 0 : static_cast<unsigned>(has_sib) + displacement);
}

}  // namespace ptdecode

// The A64, A32 and T32 instructions that CoreSight traces with an atom. SVC is none: it shows as an exception.
#include "decoder/code/instruction.h"

namespace ptdecode {
namespace {

constexpr u32 kSp = 13;
constexpr u32 kLr = 14;
constexpr u32 kPc = 15;

constexpr u32 field(u32 word, unsigned low, unsigned width) { return word >> low & ((1U << width) - 1); }
constexpr i32 signed_field(u32 word, unsigned low, unsigned width) {
  return static_cast<i32>(word << (32 - low - width)) >> (32 - width);
}

constexpr Instruction wide(BranchKind kind, i32 displacement = 0, u8 traits = 0) {
  return {4, kind, traits, displacement};
}
constexpr Instruction narrow(BranchKind kind, i32 displacement = 0, u8 traits = 0) {
  return {2, kind, traits, displacement};
}

BranchKind a64_register_branch(u32 word) {
  switch (field(word, 21, 3)) {
    case 0: return BranchKind::IndirectJump;
    case 1: return BranchKind::IndirectCall;
    case 2: return BranchKind::Return;
    case 4: return BranchKind::InterruptReturn;
    case 7: return (word & ~0x400U) == 0xd6ff03e0 ? BranchKind::InterruptReturn : BranchKind::None;  // TEXIT
    default: return BranchKind::None;
  }
}

Instruction decode_a64(u32 word) {
  if (word == 0) return {};  // never completes, and a walk that strays into zeros must not cross them all
  if (field(word, 26, 3) != 5) return wide(BranchKind::None);  // not in the group of branches and system instructions
  if (field(word, 29, 2) == 0) {
    return wide(word >> 31 != 0 ? BranchKind::Call : BranchKind::Jump, 4 * signed_field(word, 0, 26) - 4);
  }
  if (word >> 24 == 0x54 || field(word, 25, 6) == 0x1a) {  // B.cond, BC.cond; CBZ, CBNZ
    return wide(BranchKind::Conditional, 4 * signed_field(word, 5, 19) - 4);
  }
  if (field(word, 25, 6) == 0x1b) return wide(BranchKind::Conditional, 4 * signed_field(word, 5, 14) - 4);  // TBZ
  if (field(word, 25, 6) == 0x3a) return wide(BranchKind::Conditional, 4 * signed_field(word, 5, 9) - 4);   // CB<cc>
  if ((word & 0xfe1f0000) == 0xd61f0000) return wide(a64_register_branch(word));  // with or without authentication
  if ((word & 0xffc0001f) == 0x5500001f) return wide(BranchKind::Return);         // RETAASPPC, RETABSPPC
  if ((word & 0xfffff0ff) == 0xd50330df || (word & ~0x1fU) == 0xd5233060) return wide(BranchKind::Barrier);  // TSTART
  if ((word & ~0x20U) == 0xd503205f || (word & ~0x3fU) == 0xd5031000) return wide(BranchKind::Barrier, 0, kWaits);
  return wide(BranchKind::None);
}

/// A load of the pc is a return if it comes off the stack.
BranchKind load_kind(u32 base) { return base == kSp ? BranchKind::Return : BranchKind::IndirectJump; }
BranchKind move_kind(u32 source) { return source == kLr ? BranchKind::Return : BranchKind::IndirectJump; }

BranchKind a32_indirect(u32 word) {
  const u32 group = field(word, 25, 3);
  const bool bit20 = field(word, 20, 1) != 0;                         // a load, or an operation that sets the flags
  if ((word & 0x0fffffc0) == 0x012fff00 && field(word, 4, 2) != 0) {  // BX, BXJ, BLX
    return field(word, 4, 2) == 3 ? BranchKind::IndirectCall : move_kind(field(word, 0, 4));
  }
  if ((word & 0x0fffffff) == 0x0160006e) return BranchKind::InterruptReturn;
  if (group == 4 && bit20 && field(word, 15, 1) != 0) {  // LDM
    return field(word, 22, 1) != 0 ? BranchKind::InterruptReturn : load_kind(field(word, 16, 4));
  }
  if (field(word, 12, 4) != kPc) return BranchKind::None;
  if (group == 2 || (group == 3 && field(word, 4, 1) == 0)) {
    return bit20 && field(word, 22, 1) == 0 ? load_kind(field(word, 16, 4)) : BranchKind::None;
  }
  const bool has_no_result = field(word, 23, 2) == 2;
  if (group > 1 || has_no_result || (group == 0 && (word & 0x90) == 0x90)) return BranchKind::None;
  if (bit20) return BranchKind::InterruptReturn;
  return (word & 0x0fff0ff0) == 0x01a00000 ? move_kind(field(word, 0, 4)) : BranchKind::IndirectJump;
}

Instruction decode_a32(u32 word) {
  constexpr u32 kAlways = 14;
  const u32 condition = word >> 28;
  if (field(word, 25, 3) == 5) {
    const i32 displacement = 4 * signed_field(word, 0, 24) + 4;
    const bool bit24 = field(word, 24, 1) != 0;
    if (condition > kAlways) return wide(BranchKind::Call, displacement + (bit24 ? 2 : 0), kExchanges);
    if (bit24) return wide(BranchKind::Call, displacement);
    return wide(condition == kAlways ? BranchKind::Jump : BranchKind::Conditional, displacement);
  }
  if (condition > kAlways) {
    if ((word & 0xfe50ffff) == 0xf8100a00) return wide(BranchKind::InterruptReturn);  // RFE
    return wide((word & ~0xfU) == 0xf57ff060 ? BranchKind::Barrier : BranchKind::None);
  }
  if ((word & 0x0ffffffe) == 0x0320f002) return wide(BranchKind::Barrier, 0, kWaits);
  return wide(a32_indirect(word));
}

Instruction decode_t16(u32 half) {
  if (half >> 12 == 0xd && field(half, 9, 3) != 7) {
    return narrow(BranchKind::Conditional, 2 * signed_field(half, 0, 8) + 2);
  }
  if (half >> 11 == 0x1c) return narrow(BranchKind::Jump, 2 * signed_field(half, 0, 11) + 2);
  if ((half & 0xf500) == 0xb100) {  // CBZ, CBNZ
    return narrow(BranchKind::Conditional, 64 * field(half, 9, 1) + 2 * field(half, 3, 5) + 2);
  }
  if ((half & 0xff80) == 0x4780) return narrow(BranchKind::IndirectCall);
  if ((half & 0xff80) == 0x4700 || (half & 0xff87) == 0x4687) return narrow(move_kind(field(half, 3, 4)));
  if ((half & 0xff87) == 0x4487) return narrow(BranchKind::IndirectJump);  // ADD pc
  if (half >> 8 == 0xbd) return narrow(BranchKind::Return);                // POP
  if ((half & ~0x10U) == 0xbf20) return narrow(BranchKind::Barrier, 0, kWaits);
  return narrow(BranchKind::None);
}

/// The low-overhead loops of Armv8.1-M. On other cores these encodings are undefined.
Instruction decode_t32_loop(u32 word) {
  if ((word & 0xff80f000) != 0xf000c000) return wide(BranchKind::None);
  const i32 distance = 4 * field(word, 1, 10) + 2 * field(word, 11, 1);
  const u32 form = field(word, 20, 3);
  if (field(word, 16, 4) == kPc && form < 3) {  // LE and LETP; without the count, LE always branches
    return wide(form == 2 ? BranchKind::Jump : BranchKind::Conditional, -distance);
  }
  return form <= 4 ? wide(BranchKind::Conditional, distance) : wide(BranchKind::None);  // WLSTP, WLS
}

/// The group of branches and miscellaneous control. `word` has the first halfword in its high bits.
Instruction decode_t32_control(u32 word, u64 offset) {
  const u32 sign = field(word, 26, 1);
  const u32 j1 = field(word, 13, 1);
  const u32 j2 = field(word, 11, 1);
  const bool links = field(word, 14, 1) != 0;
  const bool stays_thumb = field(word, 12, 1) != 0;
  if (links || stays_thumb) {
    const u32 high = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
    const i32 displacement = 2 * signed_field(high << 21 | field(word, 16, 10) << 11 | field(word, 0, 11), 0, 24);
    if (stays_thumb) return wide(links ? BranchKind::Call : BranchKind::Jump, displacement);
    if ((word & 1) != 0) return decode_t32_loop(word);
    return wide(BranchKind::Call, displacement - static_cast<i32>(offset & 2), kExchanges);
  }
  if (field(word, 23, 3) != 7) {
    const u32 high = sign << 2 | j2 << 1 | j1;
    return wide(BranchKind::Conditional,
                2 * signed_field(high << 17 | field(word, 16, 6) << 11 | field(word, 0, 11), 0, 20));
  }
  if (word >> 4 == 0xf3bf8f6) return wide(BranchKind::Barrier);
  if (word >> 1 == 0xf3af8002 >> 1) return wide(BranchKind::Barrier, 0, kWaits);
  if (word >> 8 == 0xf3de8f) return wide(BranchKind::InterruptReturn);  // SUBS pc, lr
  return wide(word >> 20 == 0xf3c ? BranchKind::IndirectJump : BranchKind::None);
}

Instruction decode_t32(u32 word, u64 offset) {
  if ((word & 0xf8008000) == 0xf0008000) return decode_t32_control(word, offset);
  if ((word & 0xfff0ffe0) == 0xe8d0f000) return wide(BranchKind::IndirectJump);       // TBB, TBH
  if ((word & 0xff70f000) == 0xf850f000) return wide(load_kind(field(word, 16, 4)));  // LDR pc
  if ((word & 0xfe508000) == 0xe8108000) {
    const bool rfe = field(word, 23, 1) == field(word, 24, 1);
    return wide(rfe ? BranchKind::InterruptReturn : load_kind(field(word, 16, 4)));
  }
  return wide(BranchKind::None);
}

}  // namespace

Instruction decode_arm(Bytes code, Isa isa, u64 offset) {
  if (isa == Isa::T32 && code.size() >= 2 && load<u16>(code.data()) < 0xe800) return decode_t16(load<u16>(code.data()));
  if (code.size() < 4) return {};
  const u32 word = load<u32>(code.data());
  if (isa == Isa::T32) return decode_t32(word << 16 | word >> 16, offset);
  return isa == Isa::A64 ? decode_a64(word) : decode_a32(word);
}

}  // namespace ptdecode

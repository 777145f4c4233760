// Lengths from the rules of the encodings (Intel SDM volume 2, chapter 2, and the APX specification).
#include <algorithm>
#include <array>

#include "decoder/code/x86.h"

namespace ptdecode {
namespace {

constexpr size_t kLongestInstruction = 15;

/// Opcode maps, as VEX and EVEX number them.
enum OpcodeMap : u8 { kMap0F = 1, kMap0F38 = 2, kMap0F3A = 3, kMapPromoted = 4, kMap5 = 5, kMap6 = 6, kMapMsr = 7 };

/// Reads one instruction from a copy of its bytes, which is padded so that no read needs a check.
class EncodingReader {
 public:
  EncodingReader(Bytes code, Isa isa) : isa_(isa) {
    std::copy_n(code.begin(), std::min(code.size(), kLongestInstruction), bytes_.begin());
  }

  Instruction read() {
    read_prefixes();
    const u8* const at = &bytes_[prefix_bytes_];
    if (at[0] == 0x0f) return read_escaped(at + 1);
    if (has_rex_) return {};
    if (at[0] == 0xd5 && isa_ == Isa::X64) return read_rex2(at);
    // Outside 64-bit mode, the next three are LDS, LES and BOUND if a memory operand follows.
    if (forbids_vex_ || (isa_ != Isa::X64 && at[1] < 0xc0)) return {};
    if (at[0] == 0xc5) return read_vector(kMap0F, at + 2);
    if (at[0] == 0xc4) return read_vector(at[1] & 0x1f, at + 3);
    if (at[0] != 0x62) return {};
    return (at[1] & 7) == kMapPromoted ? read_promoted(at) : read_vector(at[1] & 7, at + 4);
  }

 private:
  void read_prefixes() {
    for (; prefix_bytes_ < kLongestInstruction; ++prefix_bytes_) {
      const u8 byte = bytes_[prefix_bytes_];
      const bool rex = isa_ == Isa::X64 && (byte & 0xf0) == 0x40;
      const bool repeats = byte == 0xf2 || byte == 0xf3;
      const bool segment = (byte & 0xe7) == 0x26 || byte == 0x64 || byte == 0x65;
      if (!rex && !repeats && !segment && byte != 0x66 && byte != 0x67 && byte != 0xf0) return;
      has_rex_ = rex;
      repeats_ |= repeats;
      forbids_vex_ |= repeats || byte == 0x66 || byte == 0xf0;
      other_address_size_ |= byte == 0x67;
    }
  }

  Instruction ending_at(const u8* end, BranchKind kind = BranchKind::None) const {
    return {static_cast<u8>(end - bytes_.data()), kind};
  }

  Instruction with_operands(const u8* modrm, unsigned immediate_bytes) const {
    const bool address16 = isa_ != Isa::X64 && (isa_ == Isa::X16) != other_address_size_;
    if (!address16) return ending_at(modrm + modrm_size(modrm) + immediate_bytes);
    const unsigned mod = *modrm >> 6;
    const unsigned displacement = (*modrm & 0xc7) == 6 ? 2 : mod % 3;
    return ending_at(modrm + 1 + displacement + immediate_bytes);
  }

  Instruction read_escaped(const u8* opcode) const {
    switch (*opcode) {
      case 0x38: return with_operands(opcode + 2, 0);
      case 0x3a: return with_operands(opcode + 2, 1);
      case 0x01:
        if (opcode[1] == 0xc2 || opcode[1] == 0xc3) return ending_at(opcode + 2, BranchKind::VmEntry);
        // ERETS and ERETU; UIRET.
        if (repeats_ && (opcode[1] == 0xca || opcode[1] == 0xec)) {
          return ending_at(opcode + 2, BranchKind::InterruptReturn);
        }
        [[fallthrough]];
      case 0x00:
      case 0xae:
      case 0xc7: return with_operands(opcode + 1, 0);
      default: return {};
    }
  }

  /// After a VEX or EVEX prefix. None of these instructions branches.
  Instruction read_vector(unsigned map, const u8* opcode) const {
    switch (map) {
      case kMap0F: {
        if (*opcode == 0x77) return ending_at(opcode + 1);  // VZEROUPPER and VZEROALL have no ModRM
        const bool has_immediate = (*opcode & 0xfc) == 0x70 || *opcode == 0xc2 || (*opcode >= 0xc4 && *opcode <= 0xc6);
        return with_operands(opcode + 1, has_immediate ? 1 : 0);
      }
      case kMap0F38:
      case kMap5:
      case kMap6: return with_operands(opcode + 1, 0);
      case kMap0F3A: return with_operands(opcode + 1, 1);
      case kMapMsr: return with_operands(opcode + 1, 4);
      default: return {};
    }
  }

  /// APX's EVEX forms of the integer instructions.
  Instruction read_promoted(const u8* evex) const {
    const u8* const modrm = evex + 5;
    const bool wide = (evex[2] & 0x80) != 0;
    const unsigned sized = (evex[2] & 3) == 1 && !wide ? 2 : 4;
    const bool is_test = (*modrm >> 3 & 7) < 2;
    switch (evex[4]) {
      case 0x24:  // SHLD
      case 0x2c:  // SHRD
      case 0x6b:
      case 0x80:
      case 0x83:
      case 0xc0:
      case 0xc1: return with_operands(modrm, 1);
      case 0x69:
      case 0x81: return with_operands(modrm, sized);
      case 0xf6: return with_operands(modrm, is_test ? 1 : 0);
      case 0xf7: return with_operands(modrm, is_test ? sized : 0);
      default: return with_operands(modrm, 0);
    }
  }

  /// REX2 only adds register bits, so it is replaced by two older bytes that select the same map and operand size.
  Instruction read_rex2(const u8* rex2) const {
    const bool escaped = (rex2[1] & 0x80) != 0;
    if (!escaped && rex2[2] == 0xa1) return ending_at(rex2 + 11, BranchKind::IndirectJump);  // JMPABS has a TIP
    const u8 rex = 0x40 | (rex2[1] & 8);
    auto older = bytes_;
    older[prefix_bytes_] = rex;
    older[prefix_bytes_ + 1] = escaped ? 0x0f : rex;
    const Instruction by_rules = escaped ? read_escaped(rex2 + 2) : Instruction{};
    return by_rules.length != 0 ? by_rules : decode_x86_by_zydis(older, isa_);
  }

  std::array<u8, 2 * kLongestInstruction + 2> bytes_{};
  Isa isa_;
  unsigned prefix_bytes_ = 0;
  bool has_rex_ = false;  ///< as the last prefix, where alone it counts
  bool repeats_ = false;
  bool forbids_vex_ = false;
  bool other_address_size_ = false;
};

}  // namespace

Instruction decode_x86_by_rules(Bytes code, Isa isa) {
  const Instruction instruction = EncodingReader(code, isa).read();
  return instruction.length <= std::min(code.size(), kLongestInstruction) ? instruction : Instruction{};
}

}  // namespace ptdecode

#include <array>

#include "decoder/code/x86.h"

namespace ptdecode {
namespace {

constexpr size_t kReadable = 16;

enum class Immediate : u8 {
  None,
  Byte,
  Word,
  Sized,  ///< 4 bytes, or 2 with an operand-size prefix
  Wide,   ///< the same, or 8 with REX.W
};

enum Prefix : u8 { kNoPrefix = 1, k66 = 2, kF3 = 4, kF2 = 8, kAnyPrefix = 15 };

struct Form {
  u8 prefixes = 0;  ///< those that it may have; 0 if the table does not cover the opcode
  u8 modrm = 0;     ///< a bit for each valid `reg` field; 0 if there is no ModRM
  Immediate immediate = Immediate::None;
  BranchKind kind = BranchKind::None;
};

constexpr unsigned kEscaped = 0x100;  // opcodes after 0F

constexpr std::array<Form, 0x200> make_forms() {
  using enum Immediate;
  std::array<Form, 0x200> forms{};
  const auto set = [&](unsigned first, unsigned last, Form form) {
    for (unsigned opcode = first; opcode <= last; ++opcode) forms[opcode] = form;
  };
  constexpr Form kBare{kAnyPrefix};
  constexpr Form kModrm{kAnyPrefix, 0xff};
  for (unsigned operation = 0; operation < 0x40; operation += 8) {  // ADD to CMP
    set(operation, operation + 3, kModrm);
    forms[operation + 4] = {kAnyPrefix, 0, Byte};
    forms[operation + 5] = {kAnyPrefix, 0, Sized};
  }
  set(0x50, 0x5f, kBare);   // PUSH, POP
  set(0x84, 0x8b, kModrm);  // TEST, XCHG, MOV
  set(0x90, 0x99, kBare);   // NOP, XCHG, CDQ
  set(0xb0, 0xb7, {kAnyPrefix, 0, Byte});
  set(0xb8, 0xbf, {kAnyPrefix, 0, Wide});
  set(0xc0, 0xc1, {kAnyPrefix, 0xff, Byte});  // shifts
  set(0xd0, 0xd3, kModrm);
  set(0xf6, 0xf7, kModrm);  // TEST has an immediate too
  for (const unsigned opcode : {0x63, 0x8d}) forms[opcode] = kModrm;
  for (const unsigned opcode : {0x6a, 0xa8}) forms[opcode] = {kAnyPrefix, 0, Byte};
  for (const unsigned opcode : {0x68, 0xa9}) forms[opcode] = {kAnyPrefix, 0, Sized};
  for (const unsigned opcode : {0x6b, 0x80, 0x83}) forms[opcode] = {kAnyPrefix, 0xff, Byte};
  for (const unsigned opcode : {0x69, 0x81}) forms[opcode] = {kAnyPrefix, 0xff, Sized};
  forms[0xc6] = {kAnyPrefix, 1, Byte};
  forms[0xc7] = {kAnyPrefix, 1, Sized};
  forms[0xc9] = kBare;
  forms[0xfe] = {kAnyPrefix, 0b11};
  forms[0xff] = {kAnyPrefix, 0b1010111};  // INC, DEC, CALL, JMP, PUSH

  constexpr u8 kBranchPrefix = kAnyPrefix & ~k66;
  set(0x70, 0x7f, {kBranchPrefix, 0, Byte, BranchKind::Conditional});
  set(kEscaped + 0x80, kEscaped + 0x8f, {kBranchPrefix, 0, Sized, BranchKind::Conditional});
  forms[0xc2] = {kBranchPrefix, 0, Word, BranchKind::Return};
  forms[0xc3] = {kBranchPrefix, 0, None, BranchKind::Return};
  forms[0xe8] = {kBranchPrefix, 0, Sized, BranchKind::Call};
  forms[0xe9] = {kBranchPrefix, 0, Sized, BranchKind::Jump};
  forms[0xeb] = {kBranchPrefix, 0, Byte, BranchKind::Jump};

  set(kEscaped + 0x40, kEscaped + 0x4f, kModrm);  // CMOV
  set(kEscaped + 0x90, kEscaped + 0x9f, kModrm);  // SET
  for (const unsigned opcode : {0x10, 0x11, 0x1e, 0x1f, 0x58, 0x59, 0x5c, 0x5e, 0xa3, 0xaf, 0xb6, 0xb7, 0xbe, 0xbf}) {
    forms[kEscaped + opcode] = kModrm;
  }
  for (const unsigned opcode : {0x28, 0x29, 0x2e, 0x2f, 0x57, 0x6e, 0x74, 0xef})
    forms[kEscaped + opcode] = {kNoPrefix | k66, 0xff};
  for (const unsigned opcode : {0x6f, 0x7e, 0x7f}) forms[kEscaped + opcode] = {kNoPrefix | k66 | kF3, 0xff};
  for (const unsigned opcode : {0x6c, 0xd6}) forms[kEscaped + opcode] = {k66, 0xff};
  return forms;
}

constexpr std::array<Form, 0x200> kForms = make_forms();

Instruction decode_operands(const u8* start, const u8* at, unsigned opcode, u8 prefix, bool wide) {
  const Form form = kForms[opcode];
  if ((form.prefixes & prefix) == 0) return {};
  Immediate immediate = form.immediate;
  BranchKind kind = form.kind;
  if (form.modrm != 0) {
    const unsigned reg = *at >> 3 & 7;
    if ((form.modrm >> reg & 1) == 0 || (opcode == 0x8d && *at >= 0xc0)) return {};
    if ((opcode | 1) == 0xf7 && reg < 2) immediate = opcode == 0xf6 ? Immediate::Byte : Immediate::Sized;
    if (opcode == 0xff && (reg == 2 || reg == 4)) kind = reg == 2 ? BranchKind::IndirectCall : BranchKind::IndirectJump;
    at += modrm_size(at);
  }
  const u8 sized = prefix == k66 && !wide ? 2 : 4;
  const u8 sizes[] = {0, 1, 2, sized, wide ? u8{8} : sized};
  Instruction instruction{static_cast<u8>(at - start + sizes[static_cast<size_t>(immediate)]), kind};
  if (is_direct(kind)) instruction.displacement = immediate == Immediate::Byte ? load<i8>(at) : load<i32>(at);
  return instruction;
}

}  // namespace

Instruction decode_x64_by_table(Bytes code) {
  if (code.size() < kReadable) return {};
  const u8* at = code.data();
  u8 prefix = kNoPrefix;
  if (*at == 0x66 || *at == 0xf3 || *at == 0xf2) {
    prefix = *at == 0x66 ? k66 : *at == 0xf3 ? kF3 : kF2;
    ++at;
  }
  if (*at == 0x64 || *at == 0x2e || *at == 0x3e) ++at;  // FS, and those of long NOPs and NOTRACK
  const unsigned has_rex = (*at & 0xf0) == 0x40;
  const bool wide = (*at & 0xf8) == 0x48;
  const unsigned escaped = at[has_rex] == 0x0f;
  at += has_rex + escaped;
  return decode_operands(code.data(), at + 1, escaped * kEscaped + *at, prefix, wide);
}

}  // namespace ptdecode

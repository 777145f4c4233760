#include "decoder/code/x86.h"

#include <Zydis/Zydis.h>

#include <array>
#include <string_view>

namespace ptdecode {
namespace {

// What perf's documentation tells programs to jump over: UD2 and a marker.
constexpr std::string_view kPtwriteMarker = "\x0f\x0bperf,ptwrite  ";

ZydisDecoder make_decoder(ZydisMachineMode mode, ZydisStackWidth width) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, mode, width);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  return decoder;
}

const ZydisDecoder& decoder_for(Isa isa) {
  static const std::array<ZydisDecoder, 3> decoders = {
      make_decoder(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64),
      make_decoder(ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32),
      make_decoder(ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16)};
  return decoders[static_cast<size_t>(isa)];
}

BranchKind kind_of(const ZydisDecodedInstruction& decoded) {
  if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) return BranchKind::None;
  const u8 opcode = decoded.opcode;
  const bool two_bytes = decoded.opcode_map == ZYDIS_OPCODE_MAP_0F;
  if (two_bytes
          ? (opcode & 0xf0) == 0x80
          : decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0)) {
    return BranchKind::Conditional;
  }
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_JMP: return opcode == 0xe9 || opcode == 0xeb ? BranchKind::Jump : BranchKind::IndirectJump;
    case ZYDIS_MNEMONIC_CALL: return opcode == 0xe8 ? BranchKind::Call : BranchKind::IndirectCall;
    case ZYDIS_MNEMONIC_RET: return BranchKind::Return;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER: return BranchKind::Syscall;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT: return BranchKind::Sysret;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INTO: return BranchKind::Interrupt;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET: return BranchKind::InterruptReturn;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME: return BranchKind::VmEntry;
    default: return BranchKind::None;
  }
}

}  // namespace

Instruction decode_x86_by_zydis(Bytes code, Isa isa) {
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder_for(isa), nullptr, code.data(), code.size(), &decoded))) {
    return {};
  }
  Instruction instruction{decoded.length, kind_of(decoded)};
  if (is_direct(instruction.kind)) instruction.displacement = static_cast<i32>(decoded.raw.imm[0].value.s);
  return instruction;
}

Instruction decode_x86(Bytes code, Isa isa) {
  Instruction instruction = isa == Isa::X64 ? decode_x64_by_table(code) : Instruction{};
  if (instruction.length == 0) instruction = decode_x86_by_rules(code, isa);
  if (instruction.length == 0) instruction = decode_x86_by_zydis(code, isa);
  if (instruction.kind == BranchKind::Call && instruction.displacement == 0) instruction.traits |= kCallsNext;
  if (instruction.kind == BranchKind::Jump && instruction.displacement == std::ssize(kPtwriteMarker) &&
      ByteReader(code.subspan(instruction.length)).text(kPtwriteMarker.size()) == kPtwriteMarker) {
    instruction.traits |= kEmulatedPtwrite;
  }
  return instruction;
}

}  // namespace ptdecode

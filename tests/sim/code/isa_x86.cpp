#include <Zydis/Zydis.h>

#include "tests/sim/base.h"
#include "tests/sim/code/isa.h"

namespace ptdecode::sim {
namespace {

Op classify_x86(const ZydisDecodedInstruction& insn) {
  switch (insn.mnemonic) {
    case ZYDIS_MNEMONIC_XBEGIN: return Op::Xbegin;
    case ZYDIS_MNEMONIC_XEND: return Op::Xend;
    case ZYDIS_MNEMONIC_XABORT: return Op::Plain;
    case ZYDIS_MNEMONIC_PTWRITE: return Op::Ptwrite;
    case ZYDIS_MNEMONIC_MWAIT: return Op::Mwait;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_SYSCALL: return Op::Syscall;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_IRETQ: return Op::KernelExit;
    case ZYDIS_MNEMONIC_RET: return Op::Return;
    case ZYDIS_MNEMONIC_JMP: return insn.raw.imm[0].is_relative ? Op::Jump : Op::IndirectJump;
    case ZYDIS_MNEMONIC_CALL: return insn.raw.imm[0].is_relative ? Op::Call : Op::IndirectCall;
    default: break;
  }
  if (insn.meta.category == ZYDIS_CATEGORY_COND_BR) return Op::Cond;
  if (insn.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) return Op::Rep;
  if (insn.opcode_map == ZYDIS_OPCODE_MAP_0F && insn.opcode == 0x22 && insn.raw.modrm.reg == 3) return Op::WriteCr3;
  return Op::Plain;
}

}  // namespace

Insn decode_x86(Isa isa, std::span<const uint8_t> code, uint64_t address) {
  const bool wide = isa == Isa::X64;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                   wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  ZydisDecodedInstruction insn;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &insn))) {
    fail("no instruction at {:x}", address);
  }
  return {address, address + insn.length + insn.raw.imm[0].value.s, insn.length, classify_x86(insn), insn.opcode};
}

}  // namespace ptdecode::sim

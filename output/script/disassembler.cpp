#include "output/script/disassembler.h"

#include <Zydis/Decoder.h>
#include <Zydis/Formatter.h>
#include <capstone/capstone.h>
#include <dlfcn.h>

#include <mutex>
#include <stdexcept>

#include "decoder/shared_library.h"

namespace ptdecode::script {
namespace {

constexpr const char* kBad = "(bad)";

ZydisFormatter make_formatter() {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
  for (const auto padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                             ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  return formatter;
}

std::string disassemble_x86(Bytes code, Isa isa, u64 address) {
  static const ZydisFormatter kFormatter = make_formatter();
  ZydisDecoder decoder;
  switch (isa) {
    case Isa::X64: ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64); break;
    case Isa::X32: ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32); break;
    default: ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
  }
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  char text[256];
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction, operands)) ||
      ZYAN_FAILED(ZydisFormatterFormatInstruction(&kFormatter, &instruction, operands,
                                                  instruction.operand_count_visible, text, sizeof text, address,
                                                  nullptr))) {
    return kBad;
  }
  return text;
}

/// Loaded on first use: relocating its tables would take longer than many whole runs.
class Capstone {
 public:
  Capstone() {
    const std::string file = "libcapstone.so." + std::to_string(CS_API_MAJOR);
    void* library = load_library(file);
    if (library == nullptr) throw std::runtime_error("disassembling Arm code needs " + file + ", which is missing");
    const auto open = reinterpret_cast<decltype(&cs_open)>(dlsym(library, "cs_open"));
    disasm_ = reinterpret_cast<decltype(&cs_disasm)>(dlsym(library, "cs_disasm"));
    free_ = reinterpret_cast<decltype(&cs_free)>(dlsym(library, "cs_free"));
    if (open == nullptr || disasm_ == nullptr || free_ == nullptr ||
        open(CS_ARCH_ARM64, CS_MODE_ARM, &a64_) != CS_ERR_OK || open(CS_ARCH_ARM, CS_MODE_ARM, &a32_) != CS_ERR_OK ||
        open(CS_ARCH_ARM, CS_MODE_THUMB, &t32_) != CS_ERR_OK) {
      throw std::runtime_error(file + " cannot disassemble Arm code");
    }
  }

  std::string disassemble(Bytes code, Isa isa, u64 address) {
    const std::lock_guard lock(mutex_);
    cs_insn* instruction = nullptr;
    const csh handle = isa == Isa::A64 ? a64_ : isa == Isa::A32 ? a32_ : t32_;
    if (disasm_(handle, code.data(), code.size(), address, 1, &instruction) != 1) return kBad;
    std::string text = instruction->mnemonic;
    if (instruction->op_str[0] != '\0') text.append(" ").append(instruction->op_str);
    free_(instruction, 1);
    return text;
  }

 private:
  std::mutex mutex_;
  decltype(&cs_disasm) disasm_;
  decltype(&cs_free) free_;
  csh a64_ = 0;
  csh a32_ = 0;
  csh t32_ = 0;
};

}  // namespace

std::string disassemble(Bytes code, Isa isa, u64 address) {
  if (code.empty()) return kBad;
  if (isa < Isa::A64) return disassemble_x86(code, isa, address);
  static Capstone capstone;
  return capstone.disassemble(code, isa, address);
}

}  // namespace ptdecode::script

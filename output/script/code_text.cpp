#include "output/script/code_text.h"

#include "output/script/disassembler.h"
#include "session/phrases.h"

namespace ptdecode::script {
namespace {

constexpr size_t kAlignedDsoWidth = 50;
constexpr u16 kStateFlags = kInTx | kInterruptsOff | kInterruptsToggle;

const char* plain_branch_name(unsigned flags) {
  if ((flags & kBranch) == 0) return nullptr;
  switch (flags & ~kBranch) {
    case 0: return "jmp";
    case kConditional: return "jcc";
    case kCall: return "call";
    case kReturn: return "return";
    case kCall | kSyscallRet: return "syscall";
    case kReturn | kSyscallRet: return "sysret";
    case kCall | kInterrupt: return "int";
    case kCall | kInterrupt | kAsync: return "hw int";
    case kReturn | kInterrupt: return "iret";
    case kAsync: return "async";
    case kTxAbort: return "tx abrt";
    case kTraceBegin: return "tr strt";
    case kTraceEnd: return "tr end";
    case kCall | kVmEntry: return "vmentry";
    case kCall | kVmExit: return "vmexit";
    default: return nullptr;
  }
}

Isa isa_of_arch(std::string_view arch) {
  if (arch == "aarch64" || arch == "arm64") return Isa::A64;
  return arch.starts_with("arm") ? Isa::A32 : arch.ends_with("86") ? Isa::X32 : Isa::X64;
}

}  // namespace

InstructionAt CodeText::instruction(const Task& task, u64 address, std::optional<Isa> isa) {
  const Location location = symbolizer_.locate(task, address);
  const Bytes code = location.code();
  if (code.empty()) return {.address = address};
  if (!isa) isa = location.binary()->isa();
  const Isa chosen = isa ? *isa : isa_of_arch(plan_.session.data().features().arch);
  const Instruction decoded = decode_instruction(code, chosen, location.offset);
  return {address, code.first(decoded.length), chosen, decoded.kind};
}

void CodeText::put_symbol(TextBuffer& out, const Location& location, bool with_offset) {
  if (!location.symbol) return out.put("[unknown]");
  out.name(location.symbol.name);
  if (!with_offset) return;
  out.put('+');
  out.hex(location.symbol_offset());
}

void CodeText::put_dso(TextBuffer& out, const Style& style, const Location& location) const {
  const Binary* binary = location.binary();
  std::string_view name = binary != nullptr ? std::string_view(binary->name()) : "[unknown]";
  const bool aligned = plan_.options.align_dsos;
  if (aligned) name = name.substr(0, kAlignedDsoWidth - 1);
  out.put('(');
  out.name(name);
  if (aligned) out.spaces(kAlignedDsoWidth - name.size());
  if (style.has(Field::Dsoff) && binary != nullptr) {
    out.put('+');
    out.hex(location.offset);
  }
  out.put(')');
}

void CodeText::put_place(TextBuffer& out, const Style& style, const Location& location) const {
  if (style.has(Field::Sym)) {
    out.put(' ');
    put_symbol(out, location, style.has(Field::Symoff));
  }
  if (style.has(Field::Dso)) {
    out.put(' ');
    put_dso(out, style, location);
  }
}

void CodeText::put_file_and_line(TextBuffer& out, const SourceLine& line) const {
  out.name(plan_.options.full_source_path ? line.file : file_name_of(line.file));
  out.put(':');
  out.decimal(line.line);
}

void CodeText::put_source_line(TextBuffer& out, const Style& style, const Location& location,
                               std::string_view before) const {
  const Binary* binary = location.binary();
  if (!style.has(Field::Srcline) || binary == nullptr) return;
  out.put(before);
  const std::vector<SourceLine> lines = binary->lines(location.offset);
  if (!lines.empty() && !lines[0].file.empty()) return put_file_and_line(out, lines[0]);
  out.name(binary->short_name());
  out.format("[{:x}]", binary->link_address(location.offset));
}

void CodeText::put_frame(TextBuffer& out, const Style& style, const Task& task, u64 address) {
  const Location location = locate(style, task, address);
  const Binary* binary = location.binary();
  const u64 shown = binary != nullptr && !binary->is_kernel() ? location.offset : address;
  std::vector<SourceLine> lines;
  if (plan_.options.inlines && binary != nullptr) lines = binary->lines(location.offset);

  for (size_t level = 0; level + 1 < lines.size(); ++level) {
    out.put('\t');
    out.address(shown);
    if (style.has(Field::Sym)) {
      Location inlined = location;
      inlined.symbol.name = lines[level].function;
      out.put(' ');
      put_symbol(out, inlined, style.has(Field::Symoff) && location.symbol);
    }
    if (style.has(Field::Srcline)) {
      out.put("\n  ");
      put_file_and_line(out, lines[level]);
    }
    out.put(" (inlined)\n");
  }

  out.put('\t');
  out.address(shown);
  put_place(out, style, location);
  if (lines.size() > 1 && style.has(Field::Srcline)) {
    out.put("\n  ");
    put_file_and_line(out, lines.back());
  } else {
    put_source_line(out, style, location, "\n  ");
  }
  out.put('\n');
}

void CodeText::put_instruction(TextBuffer& out, const Style& style, const InstructionAt& instruction) const {
  if (style.has(Field::Insnlen)) {
    out.put(" ilen: ");
    out.decimal(instruction.bytes.size());
  }
  if (instruction.bytes.empty()) return;
  const bool replaced = style.has(Field::Insn) && plan_.options.disassemble;
  if (style.has(Field::Insn) && !replaced) {
    out.put(" insn:");
    out.put(hex_bytes(instruction.bytes, " "));
  }
  if (replaced || style.has(Field::Disasm)) {
    out.put(replaced ? " \t\t" : "\t\t");
    out.put(disassemble(instruction.bytes, instruction.isa, instruction.address));
  }
}

std::string branch_name(u16 flags) {
  flags &= ~kStateFlags;
  if (const char* name = plain_branch_name(flags)) return name;
  if (const char* name = plain_branch_name(flags & ~kTraceBegin)) return std::string("tr strt ") + name;
  if (const char* name = plain_branch_name(flags & ~kTraceEnd)) return std::string("tr end  ") + name;
  return "";
}

std::string flag_letters(u16 flags) {
  std::string letters;
  for (const char letter : std::string_view("bcrosyiABExghDt")) {
    if ((flags & 1) != 0) letters += letter;
    flags >>= 1;
  }
  return letters;
}

char* put_ipc(char* at, u64 instructions, u64 cycles) {
  if (instructions == 0) return at;
  const auto put = [](char* to, std::string_view text) {
    return static_cast<char*>(mempcpy(to, text.data(), text.size()));
  };
  const u64 percent = instructions * 100 / cycles;
  at = put_decimal(put(at, " \t IPC: "), percent / 100);
  *at++ = '.';
  *at++ = static_cast<char>('0' + percent / 10 % 10);
  *at++ = static_cast<char>('0' + percent % 10);
  at = put_decimal(put(at, " ("), instructions);
  at = put_decimal(put(at, "/"), cycles);
  return put(at, ") ");
}

void put_flags(TextBuffer& out, u16 flags) {
  const std::string name = branch_name(flags);
  if (name.empty()) return out.format("  {:21} ", flag_letters(flags));
  const std::string state = flag_letters(flags & kStateFlags);
  out.format("  {:15}{:>6} ", name, state.empty() ? "" : "(" + state + ")");
}

}  // namespace ptdecode::script

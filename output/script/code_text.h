// The fields that depend only on a place in the code. Single samples and runs of branches both cache this text.
#pragma once

#include "output/script/plan.h"

namespace ptdecode::script {

inline constexpr size_t kFlagsWidth = 24;

/// The instruction at an address.
struct InstructionAt {
  u64 address = 0;
  Bytes bytes;  ///< empty if unknown
  Isa isa = Isa::X64;
  BranchKind kind = BranchKind::None;
};

inline std::optional<Isa> isa_of(const RawSample& sample) {
  return sample.length != 0 ? std::optional(sample.isa) : std::nullopt;
}

/// Not thread-safe.
class CodeText {
 public:
  explicit CodeText(const Plan& plan) : plan_(plan), symbolizer_(plan.session.timeline()) {}

  Symbolizer& symbolizer() { return symbolizer_; }

  /// With a symbol only if the style prints one.
  Location locate(const Style& style, const Task& task, u64 address) {
    return style.has(Field::Sym) ? symbolizer_.resolve(task, address) : symbolizer_.locate(task, address);
  }

  /// Without `isa`, that of the binary is assumed.
  InstructionAt instruction(const Task& task, u64 address, std::optional<Isa> isa);
  InstructionAt instruction(const RawSample& sample) { return instruction(sample.task, sample.ip, isa_of(sample)); }

  /// "name+0x1f" or "[unknown]".
  static void put_symbol(TextBuffer& out, const Location& location, bool with_offset);

  /// "(path)".
  void put_dso(TextBuffer& out, const Style& style, const Location& location) const;

  /// What follows an address: " name+0x1f (path)", as far as the style has it.
  void put_place(TextBuffer& out, const Style& style, const Location& location) const;

  /// `before` and "file:line", if anything is mapped there and the style has srcline.
  void put_source_line(TextBuffer& out, const Style& style, const Location& location, std::string_view before) const;

  /// The lines of one frame of a call chain.
  void put_frame(TextBuffer& out, const Style& style, const Task& task, u64 address);

  /// The fields insnlen, insn and disasm.
  void put_instruction(TextBuffer& out, const Style& style, const InstructionAt& instruction) const;

 private:
  void put_file_and_line(TextBuffer& out, const SourceLine& line) const;

  const Plan& plan_;
  Symbolizer symbolizer_;
};

/// "call", "tr end  syscall" and so on, without the marks for transactions and interrupts.
std::string branch_name(u16 flags);

/// A letter for each flag, from perf's "bcrosyiABExghDt".
std::string flag_letters(u16 flags);

inline constexpr size_t kLongestIpc = 80;

/// Writes the `ipc` field, and returns its end. `cycles` is not 0.
char* put_ipc(char* at, u64 instructions, u64 cycles);

/// The `flags` field, of kFlagsWidth bytes.
void put_flags(TextBuffer& out, u16 flags);

}  // namespace ptdecode::script

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decoder/code/instruction.h"
#include "decoder/flow/context.h"

namespace ptdecode {

/// A symbol covers offsets [start, end) of its binary.
struct Symbol {
  u64 start = 0;
  u64 end = 0;
  std::string_view name;  ///< demangled as perf does; lives as long as the binary

  explicit operator bool() const { return !name.empty(); }
};

struct SourceLine {
  std::string_view file;  ///< the full path; empty if unknown
  u32 line = 0;
  std::string_view function;
};

/// A function covers offsets [start, end) of its binary. Unlike symbols, functions never overlap.
struct Function {
  u64 start = 0;
  u64 end = 0;
  std::string_view name;  ///< lives as long as the binary; `libfoo.so+0x1234`, by link address, in stripped code
  bool stub = false;      ///< part of a PLT: it only jumps to the function that it is named after

  explicit operator bool() const { return !name.empty(); }
};

/// The code at offsets [start, end) comes from this line. It is empty if the line shares its code with the next row.
struct LineRow {
  u64 start = 0;
  u64 end = 0;
  std::string_view file;
  u32 line = 0;
  bool is_statement = true;
};

struct CodeSegment {
  u64 offset = 0;
  u64 address = 0;  ///< the link address
  u64 size = 0;
};

/// A file that decoding or symbolising uses.
struct UsedFile {
  std::string path;        ///< empty if it is only in memory
  std::string symfs_path;  ///< where in a symfs it would be found again: relative, and without ".."
  Bytes contents;          ///< only if `path` is empty
};

/// What a recording maps: a file, the kernel, a module, JIT code or anonymous memory. Everything is by the offsets
/// that its Mappings give, loads on first use, and is thread-safe.
class Binary : public Code {
 public:
  /// As perf's `dso` field prints it, and as `report` does.
  virtual const std::string& name() const = 0;
  virtual const std::string& short_name() const = 0;
  virtual bool is_kernel() const = 0;

  /// The one that perf would choose; false if there is none. Symbols may overlap, so another offset of the same
  /// extent may have another symbol.
  virtual Symbol symbol(u64 offset) const = 0;

  /// In order of offset. Unlike the other questions, this one never makes a missing file a problem to report.
  virtual std::vector<Symbol> all_symbols() const {
    std::vector<Symbol> symbols;
    for (const Function& function : functions()) symbols.push_back({function.start, function.end, function.name});
    return symbols;
  }

  /// The address that the file's own headers give to `offset`.
  virtual u64 link_address(u64 offset) const = 0;

  /// The innermost inlined function first, the real function last; empty without debug information.
  virtual std::vector<SourceLine> lines(u64 offset) const = 0;

  /// The first of those without its function, which is much less work. The file is empty if it is not known.
  virtual SourceLine line(u64 offset) const {
    const std::vector<SourceLine> all = lines(offset);
    return all.empty() ? SourceLine{} : SourceLine{all[0].file, all[0].line};
  }

  /// The inverse of `link_address`; nothing if the file has no bytes there.
  virtual std::optional<u64> offset_of(u64 address) const { return address; }

  /// The symbol's function or else the range that the unwind tables give; false if there is neither.
  virtual Function function(u64 offset) const {
    const Symbol found = symbol(offset);
    return {found.start, found.end, found.name};
  }

  /// These three are in order of offset.
  virtual std::vector<Function> functions() const { return {}; }
  virtual std::vector<LineRow> line_table() const { return {}; }
  virtual std::vector<CodeSegment> code_segments() const { return {}; }

  /// In hex: the file's or, without a file, the recording's. Empty if there is none.
  virtual std::string build_id() const { return {}; }

  /// The files that hold the code and the source lines; empty if there is none.
  virtual std::string path() const { return {}; }
  virtual std::string debug_path() const { return {}; }

  /// The instruction set of the entry point; nothing without a file.
  virtual std::optional<Isa> isa() const { return std::nullopt; }

  virtual std::vector<UsedFile> files() const { return {}; }

  /// The binary of which this is a patched version, or else itself. Both have the same offsets.
  virtual const Binary& original() const { return *this; }
};

/// Opens an ELF file without a recording. Throws std::runtime_error with one clear line if it cannot be used.
std::unique_ptr<Binary> open_binary(const std::string& path);

/// Every mapping of a timeline holds a Binary.
inline const Binary& binary_of(const Mapping& mapping) { return static_cast<const Binary&>(*mapping.code); }

}  // namespace ptdecode

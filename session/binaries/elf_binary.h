#pragma once

#include "session/binaries/finder.h"
#include "session/binaries/function_table.h"
#include "session/binaries/go_table.h"
#include "session/binaries/line_index.h"
#include "session/binaries/named_binary.h"
#include "session/binaries/symbol_table.h"

namespace ptdecode {

/// A program, a library or the vdso, by file offset. The kernel and its modules differ in what an offset is.
class ElfBinary : public NamedBinary {
 public:
  ElfBinary(std::shared_ptr<const Finder> finder, WantedFile wanted, std::string name, std::string short_name);

  Bytes peek(u64 offset) const override;
  Symbol symbol(u64 offset) const override;
  std::vector<Symbol> all_symbols() const override { return plt().correct(symbols().all()); }
  u64 link_address(u64 offset) const override;
  std::optional<u64> offset_of(u64 address) const override;
  std::vector<SourceLine> lines(u64 offset) const override;
  SourceLine line(u64 offset) const override;
  std::vector<LineRow> line_table() const override;
  Function function(u64 offset) const override { return function_table().find(offset); }
  std::vector<Function> functions() const override { return function_table().all(); }
  std::vector<CodeSegment> code_segments() const override;
  std::string build_id() const override;
  std::string path() const override { return code().path; }
  std::string debug_path() const override;
  std::optional<Isa> isa() const override;
  std::vector<UsedFile> files() const override;

 protected:
  const Finder& finder() const { return *finder_; }
  const WantedFile& wanted() const { return wanted_; }
  const FoundCode& code() const;
  const SymbolTable& symbols() const;

  /// These may be null.
  const ElfFile* symbol_file() const;
  const ElfFile* dwarf_file() const;

  /// The file whose headers say where things are: the code's, or else a debug file.
  const ElfFile* layout() const { return code().elf ? code().elf.get() : symbol_file(); }

  virtual SymbolList load_symbols() const;
  std::optional<BinaryProblem> lack() const override;
  std::optional<BinaryProblem> flaw() const override;

 private:
  const FunctionTable& function_table() const;
  const LineIndex& line_index() const;
  const Plt& plt() const;
  const FoundDebugFile& found_dwarf() const;

  /// These stand in for a symbol file and for DWARF.
  const ElfFile* mini_debug_info() const;
  const GoTable& go_table() const;

  std::shared_ptr<const Finder> finder_;
  WantedFile wanted_;
  Lazy<FoundCode> code_;
  Lazy<FoundDebugFile> symbol_file_;
  Lazy<FoundDebugFile> dwarf_file_;
  Lazy<FoundDebugFile> mini_debug_info_;
  Lazy<GoTable> go_table_;
  Lazy<Plt> plt_;
  Lazy<SymbolTable> symbols_;
  Lazy<FunctionTable> functions_;
  Lazy<LineIndex> lines_;
};

}  // namespace ptdecode

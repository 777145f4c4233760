#pragma once

#include "session/binaries/binary.h"
#include "session/binaries/elf_file.h"
#include "session/binaries/lazy.h"
#include "session/binaries/symbol_table.h"

namespace ptdecode {

/// File offsets [start, end) of a PLT.
struct PltStub {
  u64 start = 0;
  u64 end = 0;
  std::string name;          ///< `callee@plt`, or the section's name for code that serves no single callee
  bool is_indirect = false;  ///< its relocation has no symbol, but the resolver of an indirect function
};

/// The PLT sections of a program or library. A stub is named after the relocation of the slot that it jumps through,
/// whatever the linker's layout. Thread-safe; the stubs are read when one is first needed.
class Plt {
 public:
  /// `names` gives the symbols of indirect functions, and may be `file`. Both are null if there is no PLT.
  Plt(const ElfFile* file, const ElfFile* names);

  /// In order. They cover all of the sections.
  const std::vector<PltStub>& stubs() const;

  /// The stub at `offset` if perf gets this PLT wrong, and otherwise what perf finds there in `symbols`, which must be
  /// the same in each call.
  Symbol correct(u64 offset, const SymbolTable& symbols) const;

  /// The same for all symbols of the binary, in order of offset.
  std::vector<Symbol> correct(std::vector<Symbol> perfs) const;

 private:
  bool names_any_callee() const;
  bool is_right_in(const SymbolTable& symbols) const;

  const ElfFile* file_;
  const ElfFile* names_;
  std::vector<const ElfSection*> sections_;
  Lazy<std::vector<PltStub>> stubs_;
  Lazy<bool> perf_is_right_;
};

}  // namespace ptdecode

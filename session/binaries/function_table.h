#pragma once

#include "session/binaries/plt.h"
#include "session/binaries/symbol_table.h"

namespace ptdecode {

/// Splits a binary's code into functions that do not overlap. Immutable and thread-safe.
///
/// Each source only fills what those before it leave: PLT stubs, symbols with a size, the unwind tables, labels.
class FunctionTable {
 public:
  struct Sources {
    const Binary& binary;
    const SymbolTable& symbols;
    const ElfFile* layout;  ///< may be null
    const Plt& plt;
  };

  explicit FunctionTable(const Sources& sources);

  Function find(u64 offset) const;
  std::vector<Function> all() const;

 private:
  enum class Origin : u8 { Stub, Symbol, Unwind };

  struct Entry {
    u64 start;
    u64 end;
    size_t name;  ///< a position in `symbols_` for a symbol, otherwise in `names_`
    Origin origin;
  };

  std::vector<Entry> stubs(const Sources& sources);
  std::vector<Entry> symbols(bool sized) const;
  std::vector<Entry> unwound(const Sources& sources);
  void fill(std::vector<Entry> candidates, const std::vector<CodeSegment>& code);
  const Entry* entry_at(u64 offset) const;
  Function function(const Entry& entry) const;

  const SymbolTable& symbols_;
  std::vector<Entry> entries_;  ///< by start
  std::vector<std::string> names_;
};

}  // namespace ptdecode

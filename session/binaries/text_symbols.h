// Symbols from text files: the kernel's kallsyms, and the perf-PID.map of a JIT compiler.
#pragma once

#include "session/binaries/symbol_table.h"

namespace ptdecode {

class Kallsyms {
 public:
  explicit Kallsyms(std::string text);
  Kallsyms(const Kallsyms&) = delete;
  Kallsyms& operator=(const Kallsyms&) = delete;

  /// Also if the addresses were hidden from whoever copied the file.
  bool empty() const { return entries_.empty(); }

  std::optional<u64> address_of(std::string_view name) const;

  /// Each at its address plus `shift`. `module` is like "[ext4]", empty for the kernel itself, or absent for all.
  SymbolList symbols(std::optional<std::string_view> module, u64 shift) const;

 private:
  struct Entry {
    u64 address;
    const char* name;
    std::string_view module;
    char type;
  };

  std::string text_;
  std::vector<Entry> entries_;
};

/// Reads lines of "START SIZE NAME". The names point into `text`, which is changed.
SymbolList perf_map_symbols(std::string& text);

}  // namespace ptdecode

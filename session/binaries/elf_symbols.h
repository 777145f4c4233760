// The symbols of ELF files that perf 6.1 uses, where it puts them.
#pragma once

#include <map>

#include "session/binaries/elf_file.h"
#include "session/binaries/symbol_table.h"

namespace ptdecode {

/// The symbols of `source` and the PLT entries of `loaded`, by file offset in `loaded`. They may be the same file.
/// A partial source, as MiniDebugInfo is, leaves out the dynamic symbols of `loaded`.
SymbolList user_symbols(const ElfFile& source, const ElfFile& loaded, bool source_is_partial);

/// The symbols of a kernel, each at its value plus `shift`: those of .text, or those of all other code.
SymbolList kernel_symbols(const ElfFile& source, u64 shift, bool in_text);

/// The symbols of a module, by offset. `sections` gives the offset of each section that is loaded, by name.
SymbolList placed_symbols(const ElfFile& source, const std::map<std::string_view, u64>& sections);

/// The value of the first defined symbol of this name, of any kind.
std::optional<u64> symbol_value(const ElfFile& file, std::string_view name);

}  // namespace ptdecode

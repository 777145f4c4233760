#include "session/binaries/elf_symbols.h"

#include <algorithm>

namespace ptdecode {
namespace {

/// $a, $t, $x and $d say what kind of bytes follow, and name nothing.
bool is_mapping_symbol(const char* name) {
  return name[0] == '$' && name[1] != '\0' && std::strchr("adtx", name[1]) && (name[2] == '\0' || name[2] == '.');
}

bool is_wanted(const ElfSymbol& symbol, const ElfSection& section) {
  if ((section.flags & SHF_ALLOC) == 0) return false;
  if (symbol.type != STT_NOTYPE)
    return symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC || symbol.type == STT_OBJECT;
  const auto named = [&](std::string_view part) { return section.name.find(part) != std::string_view::npos; };
  return symbol.visibility != STV_HIDDEN && symbol.visibility != STV_INTERNAL && (named("text") || named("data"));
}

/// Adds a table's symbols where `place(value, section)` says, if it says anything.
template <class Place>
void add_table(SymbolList& list, const ElfFile& file, u32 type, bool mangled, Place place) {
  const ElfSection* table = file.section_of_type(type);
  if (!table) return;
  const bool arm = file.machine() == EM_ARM || file.machine() == EM_AARCH64;
  const size_t section_count = std::min<size_t>(file.sections().size(), SHN_LORESERVE);
  const size_t count = file.symbol_count(*table);
  list.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    ElfSymbol symbol = file.symbol(*table, i);
    if (symbol.section == SHN_UNDEF || symbol.section >= section_count) continue;
    const ElfSection& section = file.sections()[symbol.section];
    if (!is_wanted(symbol, section) || (arm && is_mapping_symbol(symbol.name))) continue;
    if (file.machine() == EM_ARM && symbol.type == STT_FUNC) symbol.value &= ~u64{1};  // the Thumb bit
    if (const std::optional<u64> start = place(symbol.value, section)) {
      list.add({*start, *start + symbol.size, symbol.name, symbol.binding, mangled, false, symbol.size != 0});
    }
  }
  list.settle();
}

/// perf takes the n-th entry of .plt for the n-th relocation's. That is not always so; `Plt` corrects it.
/// The guesses are added all the same, because they shape the tree in which perf chooses among overlapping symbols.
void add_plt(SymbolList& list, const ElfFile& file) {
  const ElfSection* plt = file.section(".plt");
  const ElfSection* table = file.plt_relocations();
  const ElfSection* names = file.section_of_type(SHT_DYNSYM);
  if (!plt || !table || !names || table->link != names - file.sections().data()) return;

  u64 header = plt->entry_size;
  u64 size = plt->entry_size;
  if (file.machine() == EM_ARM) std::tie(header, size) = std::pair(20, 12);
  if (file.machine() == EM_AARCH64) std::tie(header, size) = std::pair(32, 16);
  u64 start = plt->offset + header;
  for (const ElfRelocation& relocation : file.relocations(*table)) {
    list.add({start, start + size, file.symbol(*names, relocation.symbol).name, STB_GLOBAL, true, true, true});
    start += size;
  }
}

}  // namespace

SymbolList user_symbols(const ElfFile& source, const ElfFile& loaded, bool source_is_partial) {
  const ElfFile* owner = &source;  // of the table that is being read
  const auto place = [&](u64 value, const ElfSection& section) -> std::optional<u64> {
    for (const ElfSegment& s : loaded.segments()) {
      if (value - s.address < std::max(s.file_size, s.memory_size)) return value - s.address + s.offset;
    }
    // A debug file keeps the numbers of the sections, but not their offsets.
    const size_t number = &section - owner->sections().data();
    const bool moved = section.type == SHT_NOBITS && number < loaded.sections().size();
    const ElfSection& real = moved ? loaded.sections()[number] : section;
    return value - real.address + real.offset;
  };
  SymbolList list;
  add_table(list, source, SHT_SYMTAB, true, place);
  if (source_is_partial) owner = &loaded;
  add_table(list, *owner, SHT_DYNSYM, true, place);
  if (!list.empty()) add_plt(list, loaded);
  return list;
}

SymbolList kernel_symbols(const ElfFile& source, u64 shift, bool in_text) {
  const ElfSection* text = source.section(".text");
  SymbolList list;
  add_table(list, source, SHT_SYMTAB, false, [&](u64 value, const ElfSection& section) {
    return section.is_code() && (&section == text) == in_text ? std::optional(value + shift) : std::nullopt;
  });
  return list;
}

SymbolList placed_symbols(const ElfFile& source, const std::map<std::string_view, u64>& sections) {
  SymbolList list;
  add_table(list, source, SHT_SYMTAB, false, [&](u64 value, const ElfSection& section) {
    const auto placed = sections.find(section.name);
    return placed == sections.end() ? std::nullopt : std::optional(placed->second + value);
  });
  return list;
}

std::optional<u64> symbol_value(const ElfFile& file, std::string_view name) {
  const ElfSection* table = file.section_of_type(SHT_SYMTAB);
  for (size_t i = 0; table && i < file.symbol_count(*table); ++i) {
    const ElfSymbol symbol = file.symbol(*table, i);
    if (symbol.section != SHN_UNDEF && symbol.name == name) return symbol.value;
  }
  return std::nullopt;
}

}  // namespace ptdecode

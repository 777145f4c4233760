#include "session/binaries/module.h"

#include <algorithm>
#include <unordered_map>

#include "session/binaries/elf_symbols.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

constexpr u64 kLargestModuleText = 256 << 20;

/// The kernel puts the sections of code end to end in the order of the file, each at its alignment. Those for
/// start-up go into memory of their own, which is soon freed.
std::map<size_t, CodeSegment> lay_out_module(const ElfFile& file) {
  std::map<size_t, CodeSegment> placed;
  u64 offset = 0;
  const std::vector<u64> addresses = file.module_addresses();
  for (const ElfSection& section : file.sections()) {
    if (section.name == ".plt") break;  // an Arm kernel sizes it as it loads the module, which moves all that follows
    if ((section.flags & SHF_ALLOC) == 0) continue;
    if (section.is_code() && !section.name.starts_with(".init")) {
      offset = section.aligned(offset);
      if (offset > kLargestModuleText || section.size > kLargestModuleText - offset) break;
      const size_t number = &section - file.sections().data();
      placed[number] = {offset, addresses[number], section.size};
      offset += section.size;
    }
  }
  return placed;
}

/// How a relocation stores the distance to a direct branch's target. Other relocations do not affect the flow.
struct BranchField {
  unsigned bits = 0;         ///< the low ones of a 32-bit word; 0 if that form is not supported
  unsigned shift = 0;        ///< the distance is in units of 2^shift bytes
  unsigned opcode_size = 0;  ///< the bytes of the instruction before the word

  u32 mask() const { return static_cast<u32>((u64{1} << bits) - 1); }
  i64 distance_in(u32 word) const { return static_cast<i64>(u64{word} << (64 - bits)) >> (64 - bits) << shift; }
};

std::optional<BranchField> branch_field(u16 machine, const ElfRelocation& relocation, Bytes section) {
  const u32 type = relocation.type;
  if (machine == EM_AARCH64 && (type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26)) return BranchField{26, 2};
  if (machine == EM_AARCH64 && type == R_AARCH64_CONDBR19) return BranchField{};
  if (machine == EM_ARM && (type == R_ARM_CALL || type == R_ARM_JUMP24)) return BranchField{24, 2};
  if (machine == EM_ARM && (type == R_ARM_THM_PC22 || type == R_ARM_THM_JUMP24)) return BranchField{};
  // i386 has the same numbers for these.
  const bool is_x86 = machine == EM_X86_64 || machine == EM_386;
  if (!is_x86 || (type != R_X86_64_PC32 && type != R_X86_64_PLT32) || relocation.offset == 0) return std::nullopt;
  const u8 opcode = section[relocation.offset - 1];
  if (opcode == 0xe8 || opcode == 0xe9) return BranchField{32, 0, 1};
  return opcode >> 4 == 8 && relocation.offset >= 2 ? std::optional(BranchField{32, 0, 2}) : std::nullopt;
}

/// `distance` is from the word to the symbol. False if the branch cannot reach that far; the kernel adds a stub then.
bool link_branch(const BranchField& field, u8* word, u64 distance, std::optional<i64> addend) {
  if (field.bits == 0) return false;
  u32 value = load<u32>(word);
  distance += addend.value_or(field.distance_in(value));
  value = (value & ~field.mask()) | (distance >> field.shift & field.mask());
  std::memcpy(word, &value, sizeof value);
  return field.bits == 32 || field.distance_in(value) == static_cast<i64>(distance);
}

}  // namespace

std::string module_name(const std::string& path) {
  std::string name = file_name_of(path);
  if (name.starts_with('[')) {
    const bool other = name.starts_with("[kernel.kallsyms") || name.starts_with("[guest.kernel") ||
                       name.starts_with("[vdso") || name == "[vsyscall]";
    return other ? "" : name;
  }
  for (const std::string_view ending : {".ko", ".ko.gz", ".ko.xz", ".ko.zst"}) {
    if (!name.ends_with(ending)) continue;
    std::replace(name.begin(), name.end(), '-', '_');
    return "[" + name.substr(0, name.size() - ending.size()) + "]";
  }
  return {};
}

ModuleBinary::ModuleBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, std::string name,
                           const KernelBinary* kernel, u64 start)
    : ElfBinary(std::move(finder), wanted, std::move(name), module_name(wanted.path)), kernel_(kernel), start_(start) {}

const ModuleBinary::Sections& ModuleBinary::sections() const {
  return sections_.get([&] { return layout() ? lay_out_module(*layout()) : Sections{}; });
}

ModuleBinary::LoadedText ModuleBinary::load_text() const {
  LoadedText text;
  const ElfFile* file = code().elf.get();
  if (!file) return text;
  for (const auto& [number, segment] : sections()) {
    const Bytes bytes = file->sections()[number].bytes;
    text.bytes.resize(segment.offset);
    text.bytes.insert(text.bytes.end(), bytes.begin(), bytes.end());
  }

  std::unordered_map<std::string_view, u64> imports;
  const auto address_of = [&](const ElfSymbol& symbol) -> u64 {
    const auto home = sections().find(symbol.section);
    if (home != sections().end()) return start_ + home->second.offset + symbol.value;
    if (symbol.section != SHN_UNDEF || !kernel_) return 0;
    const auto [import, added] = imports.try_emplace(symbol.name);
    if (added) import->second = kernel_->address_of(symbol.name);
    return import->second;
  };
  const ElfSection* names = file->section_of_type(SHT_SYMTAB);
  for (const ElfSection& table : file->sections()) {
    const auto changed = sections().find(table.info);
    if (!names || changed == sections().end()) continue;
    const Bytes original = file->sections()[table.info].bytes;
    for (const ElfRelocation& relocation : file->relocations(table)) {
      if (bytes_from(original, relocation.offset).size() < sizeof(u32)) continue;
      const std::optional<BranchField> field = branch_field(file->machine(), relocation, original);
      if (!field) continue;
      const u64 offset = changed->second.offset + relocation.offset;
      const u64 target = address_of(file->symbol(*names, relocation.symbol));
      const auto addend = table.type == SHT_RELA ? std::optional(relocation.addend) : std::nullopt;
      if (target == 0 || !link_branch(*field, &text.bytes[offset], target - (start_ + offset), addend)) {
        text.unresolved.insert(offset - field->opcode_size);
      }
    }
  }
  return text;
}

/// An unresolved branch points at the next instruction. So the bytes end before it, or the decoder would go on there.
Bytes ModuleBinary::peek(u64 offset) const {
  const LoadedText& text = text_.get([&] { return load_text(); });
  const auto end = text.unresolved.lower_bound(offset);
  return bytes_from(Bytes(text.bytes).first(end == text.unresolved.end() ? text.bytes.size() : *end), offset);
}

std::vector<CodeSegment> ModuleBinary::code_segments() const {
  std::vector<CodeSegment> all;
  for (const auto& [number, segment] : sections()) all.push_back(segment);
  return all;
}

u64 ModuleBinary::link_address(u64 offset) const {
  for (const auto& [number, segment] : sections()) {
    if (offset - segment.offset < segment.size) return offset - segment.offset + segment.address;
  }
  return offset;
}

std::optional<u64> ModuleBinary::offset_of(u64 address) const {
  for (const auto& [number, segment] : sections()) {
    if (address - segment.address < segment.size) return address - segment.address + segment.offset;
  }
  return layout() ? std::nullopt : std::optional(address);
}

SymbolList ModuleBinary::load_symbols() const {
  if (!symbol_file() || sections().empty()) {
    return kernel_ ? kernel_->module_symbols(short_name(), start_) : SymbolList();
  }
  std::map<std::string_view, u64> offsets;
  for (const auto& [number, segment] : sections()) offsets.emplace(layout()->sections()[number].name, segment.offset);
  return placed_symbols(*symbol_file(), offsets);
}

std::optional<BinaryProblem> ModuleBinary::lack() const {
  if (std::optional<BinaryProblem> missing = ElfBinary::lack()) return missing;
  return BinaryProblem{.wanted_build_id = wanted().id.hex(),
                       .tried = {path()},
                       .cause = "its file does not tell all the code that ran, or where each of its calls leads",
                       .remedy = kRecordKernelCode};
}

}  // namespace ptdecode

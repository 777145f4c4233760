#include "session/binaries/kernel.h"

#include <algorithm>
#include <unordered_map>

#include "session/binaries/elf_symbols.h"

namespace ptdecode {
namespace {

std::string kernel_short_name(const std::string& path) {
  return path.find("vmlinux") == std::string::npos ? file_name_of(path) : "[kernel.vmlinux]";
}

/// Points the branch or reference at `field` to `distance` bytes from it. Other relocations do not affect the flow.
void relocate(u16 machine, u32 type, u8* field, u64 distance) {
  u32 value = load<u32>(field);
  if (machine == EM_X86_64 && (type == R_X86_64_PC32 || type == R_X86_64_PLT32)) {
    value = static_cast<u32>(distance);
  } else if (machine == EM_AARCH64 && (type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26)) {
    constexpr u32 kField = (1 << 26) - 1;
    constexpr u64 kReach = 1 << 27;
    if (distance + kReach < 2 * kReach) value = (value & ~kField) | (distance >> 2 & kField);
  }
  std::memcpy(field, &value, sizeof value);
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

KernelBinary::KernelBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, KernelAnchor anchor)
    : ElfBinary(std::move(finder), wanted, wanted.path, kernel_short_name(wanted.path)), anchor_(std::move(anchor)) {}

u64 KernelBinary::shift_of(const Kallsyms& kallsyms) const {
  return anchor_.address == 0 ? 0 : anchor_.address - kallsyms.address_of(anchor_.symbol).value_or(anchor_.address);
}

u64 KernelBinary::shift() const {
  return shift_.get([&]() -> u64 {
    if (anchor_.address == 0 || !layout()) return 0;
    std::optional<u64> linked = symbol_file() ? symbol_value(*symbol_file(), anchor_.symbol) : std::nullopt;
    if (!linked) {  // stripped: arm64 has a section before .text, where _text is
      const ElfSection* first = anchor_.symbol == "_text" ? layout()->section(".head.text") : nullptr;
      if (!first) first = layout()->section(".text");
      if (first) linked = first->address;
    }
    return anchor_.address - linked.value_or(anchor_.address);
  });
}

const KernelBinary::Source& KernelBinary::kcore() const {
  return kcore_.get([&]() -> Source {
    for (const std::string& folder : finder().kcore_places(wanted().id)) {
      std::string error;
      auto image = ElfFile::open(folder + "/kcore", error);
      if (!image) continue;
      auto names = std::make_unique<Kallsyms>(read_whole_file(folder + "/kallsyms"));
      // A copy from another boot has its code elsewhere.
      if (!names->empty() && shift_of(*names) == 0) return {folder + "/kallsyms", std::move(names), std::move(image)};
    }
    return {};
  });
}

const KernelBinary::Source& KernelBinary::kallsyms() const {
  if (has_kcore()) return kcore();
  return kallsyms_.get([&]() -> Source {
    for (const std::string& path : finder().kallsyms_places(wanted().id)) {
      auto names = std::make_unique<Kallsyms>(read_whole_file(path));
      if (!names->empty()) return {path, std::move(names)};
    }
    return {};
  });
}

bool KernelBinary::names_from_vmlinux() const {
  return !has_kcore() && finder().paths().kallsyms.empty() && symbol_file();
}

SymbolList KernelBinary::load_symbols() const {
  if (names_from_vmlinux()) return kernel_symbols(*symbol_file(), shift(), true);
  const Kallsyms* names = kallsyms().kallsyms.get();
  if (!names) return {};
  return has_kcore() ? names->symbols(std::nullopt, 0) : names->symbols("", shift_of(*names));
}

SymbolList KernelBinary::module_symbols(std::string_view module, u64 start) const {
  const Kallsyms* names = kallsyms().kallsyms.get();
  return names && shift_of(*names) == 0 ? names->symbols(module, -start) : SymbolList();
}

Symbol KernelBinary::symbol(u64 offset) const {
  if (names_from_vmlinux()) {
    const ElfSection* text = symbol_file()->section(".text");
    if (!text || link_address(offset) - text->address >= text->size) {
      return outside_text_.get([&] { return kernel_symbols(*symbol_file(), shift(), false); }).find(offset);
    }
  }
  return ElfBinary::symbol(offset);
}

Function KernelBinary::function(u64 offset) const {
  if (const Function found = ElfBinary::function(offset)) return found;
  const Symbol outside = symbol(offset);  // not in .text: start-up code, or a module in kcore
  return {outside.start, outside.end, outside.name};
}

u64 KernelBinary::address_of(std::string_view name) const {
  if (names_from_vmlinux()) {
    const std::optional<u64> value = symbol_value(*symbol_file(), name);
    return value ? *value + shift() : 0;
  }
  const Kallsyms* names = kallsyms().kallsyms.get();
  const std::optional<u64> address = names ? names->address_of(name) : std::nullopt;
  return address ? *address + shift_of(*names) : 0;
}

Bytes KernelBinary::peek(u64 offset) const {
  if (has_kcore()) return kcore().image->bytes_at(offset);
  return code().elf ? code().elf->bytes_at(link_address(offset)) : Bytes{};
}

std::optional<u64> KernelBinary::offset_of(u64 address) const {
  return !layout() || layout()->offset_of(address) ? std::optional(address + shift()) : std::nullopt;
}

std::string KernelBinary::path() const { return has_kcore() ? kcore().image->path() : ElfBinary::path(); }

std::optional<BinaryProblem> KernelBinary::lack() const { return has_kcore() ? std::nullopt : ElfBinary::lack(); }

std::vector<UsedFile> KernelBinary::files() const {
  std::vector<UsedFile> all = ElfBinary::files();
  if (has_kcore()) all.push_back({kcore().image->path(), "kcore_dir/kcore"});
  if (kallsyms().kallsyms) all.push_back({kallsyms().path, has_kcore() ? "kcore_dir/kallsyms" : "proc/kallsyms"});
  return all;
}

ModuleBinary::ModuleBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, std::string name,
                           const KernelBinary* kernel, u64 start)
    : ElfBinary(std::move(finder), wanted, std::move(name), module_name(wanted.path)), kernel_(kernel), start_(start) {}

/// In the file, a call that leaves the section or goes to a global function points at the next instruction.
std::vector<u8> ModuleBinary::linked_text() const {
  const ElfFile* file = code().elf.get();
  const ElfSection* text = file ? file->section(".text") : nullptr;
  if (!text) return {};
  std::vector<u8> linked(text->bytes.begin(), text->bytes.end());
  const ElfSection* table = file->section(".rela.text");
  const ElfSection* names = file->section_of_type(SHT_SYMTAB);
  if (!table || !names) return linked;

  std::unordered_map<u32, u64> imports;
  for (const ElfRelocation& relocation : file->relocations(*table)) {
    if (bytes_from(linked, relocation.offset).size() < 4) continue;
    const ElfSymbol symbol = file->symbol(*names, relocation.symbol);
    u64 target = 0;
    if (symbol.section == text - file->sections().data()) {
      target = start_ + symbol.value;
    } else if (symbol.section == SHN_UNDEF && kernel_) {
      const auto [known, added] = imports.try_emplace(relocation.symbol);
      if (added) known->second = kernel_->address_of(symbol.name);
      target = known->second;
    }
    if (target == 0) continue;
    relocate(file->machine(), relocation.type, &linked[relocation.offset],
             target + relocation.addend - (start_ + relocation.offset));
  }
  return linked;
}

Bytes ModuleBinary::peek(u64 offset) const {
  return bytes_from(text_.get([&] { return linked_text(); }), offset);
}

std::vector<CodeSegment> ModuleBinary::code_segments() const {
  const ElfSection* text = layout() ? layout()->section(".text") : nullptr;
  return text ? std::vector<CodeSegment>{{0, 0, text->size}} : std::vector<CodeSegment>{};
}

std::optional<u64> ModuleBinary::offset_of(u64 address) const {
  const ElfSection* text = layout() ? layout()->section(".text") : nullptr;
  return !text || address < text->size ? std::optional(address) : std::nullopt;
}

SymbolList ModuleBinary::load_symbols() const {
  if (symbol_file()) return kernel_symbols(*symbol_file(), 0, true);
  return kernel_ ? kernel_->module_symbols(short_name(), start_) : SymbolList();
}

Symbol KsymbolBinary::symbol(u64 offset) const {
  return offset >= start_ && offset < end_ ? Symbol{start_, end_, name()} : Symbol{};
}

std::optional<BinaryProblem> KsymbolBinary::lack() const {
  return BinaryProblem{.cause = "the kernel generated this code", .remedy = "record with perf record --kcore"};
}

}  // namespace ptdecode

#include "session/binaries/debug_sections.h"

#include <gelf.h>
#include <sys/mman.h>

#include <algorithm>
#include <system_error>

#include "ptdecode/errors.h"
#include "session/perfdata/decompressor.h"

namespace ptdecode {
namespace {

struct PackedSection {
  std::unique_ptr<Decompressor> decompressor;
  u64 plain_size = 0;
  Bytes bytes;
};

PackedSection parse_packed(const ElfFile& file, const ElfSection& section) {
  constexpr u32 kZstdSection = 2;  // ELFCOMPRESS_ZSTD, which older <elf.h> lack
  ByteReader reader(section.bytes);
  u32 method = ELFCOMPRESS_ZLIB;
  u64 size = 0;
  if ((section.flags & SHF_COMPRESSED) == 0) {  // GNU's older .zdebug: "ZLIB" and a big-endian size
    reader.skip(4);
    size = __builtin_bswap64(reader.read<u64>());
  } else if (file.is_64_bit()) {
    const auto header = reader.read<Elf64_Chdr>();
    method = header.ch_type;
    size = header.ch_size;
  } else {
    const auto header = reader.read<Elf32_Chdr>();
    method = header.ch_type;
    size = header.ch_size;
  }
  if (method != ELFCOMPRESS_ZLIB && method != kZstdSection) {
    throw BadInput(std::string(section.name) + " is compressed in an unknown way");
  }
  return {method == kZstdSection ? Decompressor::zstd() : Decompressor::zlib(), size, reader.rest()};
}

/// How many bytes an absolute relocation fills; 0 for other kinds, which lines and scopes do not have.
size_t absolute_width(u16 machine, u32 type) {
  switch (machine) {
    case EM_X86_64: return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
    case EM_AARCH64: return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    case EM_386: return type == R_386_32 ? 4 : 0;
    case EM_ARM: return type == R_ARM_ABS32 ? 4 : 0;
    default: return 0;
  }
}

template <class T>
T* require_libelf(T* result) {
  if (result == nullptr) throw BadInput(elf_errmsg(-1));
  return result;
}

/// Left to itself, libdw would end the process.
__attribute__((noreturn)) void throw_out_of_memory() { throw std::bad_alloc(); }

}  // namespace

Bytes DebugSections::get(const std::string& name) {
  if (const auto found = known_.find(name); found != known_.end()) return found->second;
  const std::vector<ElfSection>& all = file_->sections();
  const std::string old_name = ".z" + name.substr(1);
  // In a .dwo file, each type unit has a section of the same name before that of the compilation unit.
  const auto section =
      std::find_if(all.rbegin(), all.rend(), [&](auto& s) { return s.name == name || s.name == old_name; });
  if (section == all.rend() || section->bytes.empty()) return {};
  Bytes plain = section->name == old_name || (section->flags & SHF_COMPRESSED) != 0 ? unpack(*section) : section->bytes;
  for (const ElfSection& table : all) {
    const bool applies = (table.type == SHT_REL || table.type == SHT_RELA) && table.info == &*section - all.data();
    if (applies && file_->is_relocatable()) plain = relocate(plain, table);
  }
  return known_[name] = plain;
}

/// A large section goes to a temporary file, so that only the parts that are read take memory.
Bytes DebugSections::unpack(const ElfSection& section) {
  constexpr u64 kLargestInMemory = 16 << 20;
  constexpr size_t kPiece = 4 << 20;
  const PackedSection packed = parse_packed(*file_, section);
  const bool spools = packed.plain_size > kLargestInMemory;
  std::vector<u8>& copy = copies_.emplace_back();
  if (!spools) copy.reserve(packed.plain_size);
  spooled_.end_spool();
  const u64 start = spooled_.size();
  const auto damaged = [&] { return BadInput(std::string(section.name) + " is damaged"); };
  u64 size = 0;
  const auto keep = [&](Bytes bytes) {
    size += bytes.size();
    if (size > packed.plain_size) throw damaged();
    if (spools) spooled_.spool(bytes);
    if (!spools) copy.insert(copy.end(), bytes.begin(), bytes.end());
  };
  for (Bytes rest = packed.bytes; !rest.empty(); rest = bytes_from(rest, kPiece)) {
    const Bytes piece = rest.first(std::min(rest.size(), kPiece));
    if (!packed.decompressor->feed(piece, keep)) break;
    FileMapping::release_pages(piece);
  }
  if (size != packed.plain_size || !packed.decompressor->complete()) throw damaged();
  const Bytes plain = spools ? spooled_.view({start, size}) : copy;
  if (plain.size() != size) throw std::bad_alloc();
  return plain;
}

Bytes DebugSections::relocate(Bytes plain, const ElfSection& table) {
  const ElfSection* symbols = file_->section_of_type(SHT_SYMTAB);
  if (symbols == nullptr) throw BadInput("it has relocations, but no symbols");
  std::vector<u8>& copy = copies_.emplace_back(plain.begin(), plain.end());
  const std::vector<u64> addresses = file_->module_addresses();
  for (const ElfRelocation& relocation : file_->relocations(table)) {
    const size_t width = absolute_width(file_->machine(), relocation.type);
    if (width == 0 || bytes_from(copy, relocation.offset).size() < width) continue;
    u64 value = relocation.addend;
    if (table.type == SHT_REL) std::memcpy(&value, &copy[relocation.offset], width);
    const ElfSymbol symbol = file_->symbol(*symbols, relocation.symbol);
    const bool is_loaded =
        symbol.section < addresses.size() && (file_->sections()[symbol.section].flags & SHF_ALLOC) != 0;
    value += symbol.value + (is_loaded ? kModuleShift + addresses[symbol.section] : 0);
    std::memcpy(&copy[relocation.offset], &value, width);
  }
  return copy;
}

SectionFile::SectionFile(const ElfFile& like, const std::vector<NamedBytes>& sections)
    : file_(memfd_create("dwarf", MFD_CLOEXEC)) {
  if (file_.get() < 0) throw std::system_error(errno, std::generic_category());
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(require_libelf(elf_begin(file_.get(), ELF_C_WRITE, nullptr)),
                                                     elf_end);
  require_libelf(gelf_newehdr(elf.get(), like.is_64_bit() ? ELFCLASS64 : ELFCLASS32));
  const auto add = [&](size_t name, u32 type, Bytes bytes) {
    GElf_Shdr header{.sh_name = static_cast<u32>(name), .sh_type = type};
    Elf_Scn* section = require_libelf(elf_newscn(elf.get()));
    gelf_update_shdr(section, &header);
    *require_libelf(elf_newdata(section)) = {const_cast<u8*>(bytes.data()), ELF_T_BYTE, EV_CURRENT, bytes.size(), 0, 1};
    return section;
  };
  std::string names(1, '\0');
  for (const NamedBytes& section : sections) {
    if (section.bytes.empty()) continue;
    add(names.size(), SHT_PROGBITS, section.bytes);
    names.append(section.name).push_back('\0');
  }

  GElf_Ehdr header;
  require_libelf(gelf_getehdr(elf.get(), &header));
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_version = EV_CURRENT;
  header.e_machine = like.machine();
  header.e_shstrndx = elf_ndxscn(add(0, SHT_STRTAB, bytes_of(names)));
  gelf_update_ehdr(elf.get(), &header);
  if (elf_update(elf.get(), ELF_C_WRITE) < 0) throw BadInput(elf_errmsg(-1));
}

// Newer versions of libdw take only data that libelf has read from a file. So libelf reads one with the first byte of
// each section, and what it has read is then pointed to the whole.
SectionSet::SectionSet(const ElfFile& like, const std::vector<NamedBytes>& sections) {
  std::vector<NamedBytes> starts = sections;
  for (NamedBytes& section : starts) section.bytes = section.bytes.first(section.bytes.empty() ? 0 : 1);
  const SectionFile file(like, starts);
  elf_.reset(require_libelf(elf_begin(file.descriptor(), ELF_C_READ, nullptr)));
  if (elf_cntl(elf_.get(), ELF_C_FDREAD) != 0) throw BadInput(elf_errmsg(-1));
  Elf_Scn* read = nullptr;
  for (const NamedBytes& section : sections) {
    if (section.bytes.empty()) continue;
    read = require_libelf(elf_nextscn(elf_.get(), read));
    for (Elf_Data* data : {elf_rawdata(read, nullptr), elf_getdata(read, nullptr)}) {
      require_libelf(data)->d_buf = const_cast<u8*>(section.bytes.data());
      data->d_size = section.bytes.size();
    }
  }
}

Dwarf* SectionSet::dwarf() {
  if (dwarf_) return dwarf_.get();
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (!dwarf_) throw BadInput(dwarf_errmsg(-1));
  dwarf_new_oom_handler(dwarf_.get(), throw_out_of_memory);
  return dwarf_.get();
}

const char* dwarf_text(Dwarf_Die* die, unsigned attribute) {
  Dwarf_Attribute found;
  const char* text = dwarf_formstring(dwarf_attr(die, attribute, &found));
  return text != nullptr ? text : "";
}

u64 dwarf_number(Dwarf_Die* die, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(die, attribute, &found), &value) == 0 ? value : 0;
}

}  // namespace ptdecode

#include "session/binaries/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>

#include "session/perfdata/storage.h"

namespace ptdecode {
namespace {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

void start_libelf() { [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT); }

std::unique_ptr<FileImage> unpack_zstd(Bytes packed) {
  constexpr size_t kLargestModule = size_t{1} << 30;
  constexpr size_t kStep = 1 << 20;
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::vector<u8> plain;
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  ZSTD_outBuffer out{};
  while (out.pos == out.size && plain.size() < kLargestModule) {
    plain.resize(plain.size() + kStep);
    out = {plain.data(), plain.size(), out.pos};
    if (ZSTD_isError(ZSTD_decompressStream(context.get(), &out, &in)) != 0) break;
  }
  return FileImage::copy_of(Bytes(plain).first(out.pos));
}

/// gzip and xz. libdw unpacks only files.
std::unique_ptr<FileImage> unpack_with_libdw(Bytes packed) {
  start_libelf();
  const Descriptor file(memfd_create("packed", MFD_CLOEXEC));
  const bool written = pwrite(file.get(), packed.data(), packed.size(), 0) == static_cast<ssize_t>(packed.size());
  const ElfHandle elf(written ? dwelf_elf_begin(file.get()) : nullptr, elf_end);
  size_t size = 0;
  const char* plain = elf ? elf_rawfile(elf.get(), &size) : nullptr;
  return FileImage::copy_of({reinterpret_cast<const u8*>(plain), size});
}

template <class Sym>
ElfSymbol widen(const Sym& symbol, const char* name) {
  return {name,
          symbol.st_value,
          symbol.st_size,
          symbol.st_shndx,
          static_cast<u8>(ELF64_ST_TYPE(symbol.st_info)),
          static_cast<u8>(ELF64_ST_BIND(symbol.st_info)),
          static_cast<u8>(ELF64_ST_VISIBILITY(symbol.st_other))};
}

/// objcopy empties and moves the segments of a debug file. Linkers put each at the first offset after the one before
/// that is aligned like its address, which gives back the offsets of the binary itself.
void restore_place(GElf_Phdr& segment, const std::vector<ElfSegment>& before) {
  const u64 free = before.empty() ? 0 : before.back().offset + before.back().file_size;
  segment.p_offset = free + (segment.p_vaddr - free) % std::max<u64>(segment.p_align, 1);
  segment.p_filesz = segment.p_memsz;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path, std::string& error) {
  auto image = FileImage::open(path, error);
  if (!image) return nullptr;
  if (image->starts_with("\x28\xb5\x2f\xfd")) {
    image = unpack_zstd(image->bytes());
  } else if (image->starts_with("\x1f\x8b") || image->starts_with("\3757zXZ")) {
    image = unpack_with_libdw(image->bytes());
  }
  auto file = parse(std::move(image), error);
  if (file) file->path_ = path;
  return file;
}

std::unique_ptr<ElfFile> ElfFile::parse(std::unique_ptr<FileImage> image, std::string& error) {
  auto file = std::make_unique<ElfFile>();
  file->image_ = std::move(image);
  if (!file->image_->starts_with(ELFMAG)) {
    error = "is not an ELF file";
  } else if (file->bytes().size() > EI_DATA && file->bytes()[EI_DATA] == ELFDATA2MSB) {
    error = "is big-endian";
  } else if (!file->read_headers()) {
    error = "is truncated or damaged";
  } else {
    return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> ElfFile::mini_debug_info(std::string& error) const {
  const ElfSection* packed = section(".gnu_debugdata");
  auto file = packed ? parse(unpack_with_libdw(packed->bytes), error) : nullptr;
  if (packed && !file) error = "has a .gnu_debugdata section that cannot be unpacked";
  return file;
}

bool ElfFile::read_headers() {
  start_libelf();
  // Reading headers of the host's byte order writes nothing.
  const ElfHandle elf(elf_memory(reinterpret_cast<char*>(const_cast<u8*>(bytes().data())), bytes().size()), elf_end);
  size_t segment_count = 0;
  size_t section_count = 0;
  size_t names = 0;
  if (!elf || !gelf_getehdr(elf.get(), &header_) || elf_getphdrnum(elf.get(), &segment_count) != 0 ||
      elf_getshdrnum(elf.get(), &section_count) != 0 || elf_getshdrstrndx(elf.get(), &names) != 0) {
    return false;
  }
  // libelf passes over tables that the file is too short for.
  if (segment_count < header_.e_phnum || section_count < header_.e_shnum) return false;

  std::vector<u32> name_offsets;
  for (size_t i = 0; i < section_count; ++i) {
    GElf_Shdr s;
    if (!gelf_getshdr(elf_getscn(elf.get(), i), &s)) return false;
    const bool stored = s.sh_type != SHT_NOBITS && s.sh_type != SHT_NULL;
    if (stored && !holds(s.sh_offset, s.sh_size)) return false;
    const Bytes contents = stored ? bytes().subspan(s.sh_offset, s.sh_size) : Bytes{};
    sections_.push_back({"", s.sh_type, s.sh_link, s.sh_flags, s.sh_addr, s.sh_offset, s.sh_size, s.sh_entsize,
                         contents, s.sh_addralign, s.sh_info});
    name_offsets.push_back(s.sh_name);
    if (s.sh_type == SHT_NOTE && !build_id_) build_id_ = BuildId::from_notes(contents);
  }
  for (size_t i = 0; i < section_count; ++i) sections_[i].name = string_at(names, name_offsets[i]);

  const bool complete = has_code();  // a debug file may keep the segments of the file that it was split from
  for (size_t i = 0; i < segment_count; ++i) {
    GElf_Phdr p;
    if (!gelf_getphdr(elf.get(), static_cast<int>(i), &p)) return false;
    const bool stored = p.p_filesz == 0 || holds(p.p_offset, p.p_filesz);
    if (p.p_type == PT_LOAD) {
      if (complete && !stored) return false;
      if (!complete && p.p_filesz < p.p_memsz) restore_place(p, segments_);
      segments_.push_back({p.p_offset, p.p_vaddr, p.p_filesz, p.p_memsz, (p.p_flags & PF_X) != 0});
    } else if (p.p_type == PT_NOTE && stored && !build_id_) {
      build_id_ = BuildId::from_notes(bytes_from(bytes(), p.p_offset).first(p.p_filesz));
    }
  }
  return true;
}

const char* ElfFile::string_at(u64 section, u64 offset) const {
  if (section >= sections_.size()) return "";
  const Bytes strings = sections_[section].bytes;
  return offset < strings.size() && strings.back() == 0 ? reinterpret_cast<const char*>(&strings[offset]) : "";
}

bool ElfFile::has_code() const {
  const ElfSection* text = section(".text");
  return !text || text->type != SHT_NOBITS;
}

bool ElfFile::has_dwarf() const { return section(".debug_info") || section(".zdebug_info"); }

const ElfSection* ElfFile::section(std::string_view name) const {
  const auto found = std::find_if(sections_.begin(), sections_.end(), [&](auto& s) { return s.name == name; });
  return found == sections_.end() ? nullptr : &*found;
}

const ElfSection* ElfFile::section_of_type(u32 type) const {
  const auto found = std::find_if(sections_.begin(), sections_.end(), [&](auto& s) { return s.type == type; });
  return found == sections_.end() ? nullptr : &*found;
}

const ElfSection* ElfFile::plt_relocations() const {
  const ElfSection* table = section(".rela.plt");
  return table ? table : section(".rel.plt");
}

std::vector<u64> ElfFile::module_addresses() const {
  const auto is_loaded = [&](size_t number) { return (sections_[number].flags & SHF_ALLOC) != 0; };
  std::vector<u64> addresses(sections_.size());
  u64 end = 0;
  u64 text = 0;
  for (size_t number = 0; number < sections_.size(); ++number) {
    if (!is_loaded(number)) continue;
    addresses[number] = sections_[number].aligned(end);
    end = addresses[number] + sections_[number].size;
    if (sections_[number].name == ".text") text = addresses[number];
  }
  for (size_t number = 0; number < sections_.size(); ++number) addresses[number] -= is_loaded(number) ? text : 0;
  return addresses;
}

std::optional<u64> ElfFile::offset_of(u64 address) const {
  for (const ElfSegment& s : segments_) {
    if (address - s.address < s.file_size) return address - s.address + s.offset;
  }
  return std::nullopt;
}

std::optional<u64> ElfFile::address_of(u64 offset) const {
  for (const ElfSegment& s : segments_) {
    if (offset - s.offset < s.file_size) return offset - s.offset + s.address;
  }
  return std::nullopt;
}

Bytes ElfFile::bytes_at(u64 address) const {
  for (const ElfSegment& s : segments_) {
    if (address - s.address < s.file_size && holds(s.offset, s.file_size)) {
      return bytes().subspan(s.offset, s.file_size).subspan(address - s.address);
    }
  }
  return {};
}

size_t ElfFile::symbol_count(const ElfSection& table) const {
  return is_64_bit() ? table.bytes.size() / sizeof(Elf64_Sym) : table.bytes.size() / sizeof(Elf32_Sym);
}

ElfSymbol ElfFile::symbol(const ElfSection& table, size_t index) const {
  if (index >= symbol_count(table)) return {};
  if (is_64_bit()) {
    const auto symbol = load<Elf64_Sym>(&table.bytes[index * sizeof(Elf64_Sym)]);
    return widen(symbol, string_at(table.link, symbol.st_name));
  }
  const auto symbol = load<Elf32_Sym>(&table.bytes[index * sizeof(Elf32_Sym)]);
  return widen(symbol, string_at(table.link, symbol.st_name));
}

std::vector<ElfRelocation> ElfFile::relocations(const ElfSection& table) const {
  std::vector<ElfRelocation> all;
  if (table.type != SHT_REL && table.type != SHT_RELA) return all;
  for (ByteReader reader(table.bytes); reader.left() > 0;) {
    ElfRelocation relocation;
    if (is_64_bit()) {
      const auto r = reader.read<Elf64_Rel>();
      relocation = {r.r_offset, static_cast<u32>(ELF64_R_TYPE(r.r_info)), static_cast<u32>(ELF64_R_SYM(r.r_info))};
    } else {
      const auto r = reader.read<Elf32_Rel>();
      relocation = {r.r_offset, ELF32_R_TYPE(r.r_info), ELF32_R_SYM(r.r_info)};
    }
    if (table.type == SHT_RELA) relocation.addend = is_64_bit() ? reader.read<i64>() : reader.read<i32>();
    if (reader.ok()) all.push_back(relocation);
  }
  return all;
}

}  // namespace ptdecode

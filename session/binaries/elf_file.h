#pragma once

#include <elf.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "session/binaries/build_id.h"
#include "session/binaries/file_image.h"

namespace ptdecode {

struct ElfSection {
  std::string_view name;
  u32 type = SHT_NULL;
  u32 link = 0;
  u64 flags = 0;
  u64 address = 0;
  u64 offset = 0;
  u64 size = 0;
  u64 entry_size = 0;
  Bytes bytes;  ///< empty for SHT_NOBITS
  u64 alignment = 0;
  u32 info = 0;  ///< of a relocation table: the section that it changes

  bool is_code() const { return (flags & SHF_EXECINSTR) != 0; }
  u64 aligned(u64 place) const { return alignment > 1 ? (place + alignment - 1) / alignment * alignment : place; }
};

/// A PT_LOAD segment.
struct ElfSegment {
  u64 offset = 0;
  u64 address = 0;
  u64 file_size = 0;
  u64 memory_size = 0;
  bool executable = false;
};

struct ElfSymbol {
  const char* name = "";
  u64 value = 0;
  u64 size = 0;
  u16 section = SHN_UNDEF;
  u8 type = STT_NOTYPE;
  u8 binding = STB_LOCAL;
  u8 visibility = STV_DEFAULT;
};

struct ElfRelocation {
  u64 offset = 0;
  u32 type = 0;
  u32 symbol = 0;
  i64 addend = 0;
};

/// A little-endian ELF file of either class whose headers agree with its size. Immutable, unlike libelf's handles.
class ElfFile {
 public:
  /// Unpacks a compressed file. Null if it cannot be used; unless it is absent, `error` then continues a sentence
  /// that starts with the path.
  static std::unique_ptr<ElfFile> open(const std::string& path, std::string& error);
  static std::unique_ptr<ElfFile> parse(std::unique_ptr<FileImage> image, std::string& error);

  /// The symbols that Fedora and Android keep, compressed, in a stripped file. Null and `error` as for `open`.
  std::unique_ptr<ElfFile> mini_debug_info(std::string& error) const;

  const FileImage& image() const { return *image_; }
  const std::string& path() const { return path_; }
  Bytes bytes() const { return image_->bytes(); }
  const BuildId& build_id() const { return build_id_; }
  u16 machine() const { return header_.e_machine; }
  u64 entry() const { return header_.e_entry; }
  bool is_64_bit() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }
  bool is_relocatable() const { return header_.e_type == ET_REL; }

  /// False for a separate debug file.
  bool has_code() const;
  bool has_dwarf() const;

  const std::vector<ElfSegment>& segments() const { return segments_; }
  const std::vector<ElfSection>& sections() const { return sections_; }

  /// Null if there is none.
  const ElfSection* section(std::string_view name) const;
  const ElfSection* section_of_type(u32 type) const;
  const ElfSection* plt_relocations() const;

  /// A relocatable file has no link addresses. These stand in for them, by section number: each section that is loaded
  /// follows the one before it, and .text is at 0. The others have 0.
  std::vector<u64> module_addresses() const;

  std::optional<u64> offset_of(u64 address) const;
  std::optional<u64> address_of(u64 offset) const;

  /// Up to the end of the segment.
  Bytes bytes_at(u64 address) const;

  size_t symbol_count(const ElfSection& table) const;

  /// A nameless, undefined one if the index is out of range.
  ElfSymbol symbol(const ElfSection& table, size_t index) const;

  /// None unless `table` is of type SHT_REL or SHT_RELA.
  std::vector<ElfRelocation> relocations(const ElfSection& table) const;

 private:
  bool read_headers();
  bool holds(u64 offset, u64 size) const { return offset <= bytes().size() && size <= bytes().size() - offset; }
  const char* string_at(u64 section, u64 offset) const;

  std::string path_;
  std::unique_ptr<FileImage> image_;
  Elf64_Ehdr header_{};
  std::vector<ElfSegment> segments_;
  std::vector<ElfSection> sections_;
  BuildId build_id_;
};

}  // namespace ptdecode

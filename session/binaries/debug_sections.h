// The DWARF sections of an ELF file as plain bytes, and libdw's view of any set of such sections.
//
// libdw could open the file itself, but it would unpack every compressed section, needed or not, into memory. Debian
// 12's also knows neither zstd nor .dwp files.
#pragma once

#include <elfutils/libdw.h>

#include <map>

#include "session/binaries/elf_file.h"
#include "session/perfdata/storage.h"

namespace ptdecode {

/// Not thread-safe.
class DebugSections {
 public:
  /// Is added to a module's addresses, because in DWARF 0 marks discarded code.
  static constexpr u64 kModuleShift = 1 << 24;

  explicit DebugSections(std::shared_ptr<const ElfFile> file) : file_(std::move(file)) {}

  const ElfFile& file() const { return *file_; }

  /// A section such as ".debug_info", unpacked and relocated when first asked for. Empty if the file has none.
  /// Throws std::runtime_error with the cause.
  Bytes get(const std::string& name);

 private:
  Bytes unpack(const ElfSection& section);
  Bytes relocate(Bytes plain, const ElfSection& table);

  std::shared_ptr<const ElfFile> file_;
  std::map<std::string, Bytes> known_;
  std::deque<std::vector<u8>> copies_;
  Storage spooled_;
};

struct NamedBytes {
  std::string name;
  Bytes bytes;
};

/// An ELF file that has just these sections, and the class of `like`. It points to their bytes, and copies none.
/// Throws std::runtime_error with the cause.
class SectionSet {
 public:
  SectionSet(const ElfFile& like, const std::vector<NamedBytes>& sections);

  /// Valid as long as this object.
  Dwarf* dwarf();

  /// Writes the file out, into memory, and returns a path to it that is valid as long as this object.
  std::string save();

 private:
  Elf_Scn* add(const std::string& name, u32 type, Bytes bytes);

  Descriptor file_;
  std::string names_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, dwarf_end};
};

/// Attributes of the entry itself; empty or 0 if it has none.
const char* dwarf_text(Dwarf_Die* die, unsigned attribute);
u64 dwarf_number(Dwarf_Die* die, unsigned attribute);

}  // namespace ptdecode

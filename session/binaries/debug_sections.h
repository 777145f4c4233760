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

/// An ELF file in memory that has a copy of just these sections, and the class of `like`. Empty ones are left out.
/// Throws std::runtime_error with the cause.
class SectionFile {
 public:
  SectionFile(const ElfFile& like, const std::vector<NamedBytes>& sections);

  // Both are valid as long as this object.
  int descriptor() const { return file_.get(); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  Descriptor file_;
};

/// The same for libdw alone. It points to the sections' bytes, and holds neither a copy nor a descriptor.
class SectionSet {
 public:
  SectionSet(const ElfFile& like, const std::vector<NamedBytes>& sections);

  /// Valid as long as this object.
  Dwarf* dwarf();

 private:
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, dwarf_end};
};

/// Attributes of the entry itself; empty or 0 if it has none.
const char* dwarf_text(Dwarf_Die* die, unsigned attribute);
u64 dwarf_number(Dwarf_Die* die, unsigned attribute);

}  // namespace ptdecode

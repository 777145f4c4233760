#pragma once

#include <map>

#include "output/import.h"
#include "session/binaries/elf_file.h"
#include "session/bundle/scratch_folder.h"
#include "session/raw/memory_dump.h"
#include "session/raw_recording.h"

namespace ptdecode {

/// The files that an import reads, and those that it makes of them for the bundle.
class ImportedFiles {
 public:
  /// The bytes of a file or a pipe, valid as long as this object. Throws BadInput.
  Bytes read(const std::string& path);

  /// Every path that has been read.
  const std::vector<std::string>& inputs() const { return inputs_; }

  /// Throws BadInput if one of them has changed since.
  void require_unchanged() const;

  /// Puts a file's bytes into `memory`.
  void put(MemoryDump& memory, const std::string& path, u64 address, Bytes bytes);

  /// The mappings of one address space. An ELF file gives the names, and memory, where it has them too, the bytes.
  std::vector<RawMapping> map(const MemoryDump& memory, const std::vector<ImportOptions::CodeFile>& elf_files,
                              const RawSource& source);

  /// Where the files that `map` made are found, by their mappings' paths.
  const std::string& folder() const { return folder_.path(); }

  void warn(const std::string& line);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void map_elf(const ImportOptions::CodeFile& file, const MemoryDump& memory, bool x86, std::vector<RawMapping>& into);
  void write(const std::string& name, std::span<const Bytes> pieces) const;

  ScratchFolder folder_;
  std::vector<std::string> inputs_;
  std::map<std::string, std::unique_ptr<FileImage>> images_;  ///< by path
  std::vector<std::string> warnings_;
  unsigned spaces_ = 0;
  unsigned patched_files_ = 0;
};

}  // namespace ptdecode

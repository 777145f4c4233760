#pragma once

#include "session/binaries/binary.h"
#include "session/binaries/elf_file.h"

namespace ptdecode {

/// The names and lines that Go's runtime keeps for its tracebacks (.gopclntab), and that stripping leaves. It reads
/// the layouts of Go 1.16 and later. Addresses are link addresses. Immutable; `file` must outlive it.
class GoTable {
 public:
  struct Entry {
    u64 start;
    u64 end;
    const char* name;
    Bytes record;
  };

  /// It is empty for any other file, or none.
  explicit GoTable(const ElfFile* file);

  /// In order of address.
  const std::vector<Entry>& functions() const { return functions_; }

  /// Inlined code has the line that it came from.
  std::vector<LineRow> rows(const Entry& function) const;
  std::optional<LineRow> row_at(u64 address) const;

 private:
  struct ValueRun;

  bool parse(const ElfFile& file, u64 address, Bytes table);
  std::vector<ValueRun> runs_at(u32 offset, const Entry& function) const;

  std::vector<Entry> functions_;
  Bytes unit_files_;
  Bytes file_names_;
  Bytes values_;
  u8 instruction_size_ = 1;
};

}  // namespace ptdecode

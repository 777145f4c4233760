#pragma once

#include "session/binaries/elf_file.h"

namespace ptdecode {

/// Link addresses [start, end) of a PLT.
struct PltStub {
  u64 start = 0;
  u64 end = 0;
  std::string name;  ///< `callee@plt`, or the section's name for code that serves no single callee
};

/// Covers every PLT section. A stub is named after the relocation of the slot that it jumps through, whatever the
/// linker's layout. `names` gives the symbols of indirect functions, and may be `file`.
std::vector<PltStub> plt_stubs(const ElfFile& file, const ElfFile& names);

}  // namespace ptdecode

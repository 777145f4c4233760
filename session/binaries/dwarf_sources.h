// Finding the files besides the debug file that a binary's DWARF refers to.
#pragma once

#include "session/binaries/finder.h"
#include "session/binaries/line_index.h"

namespace ptdecode {

/// `file` has the binary's DWARF. The result refers to `finder`.
DwarfSources dwarf_sources(const Finder& finder, const WantedFile& wanted, const FoundCode& code,
                           const std::shared_ptr<const ElfFile>& file);

/// The .dwp, .dwo and dwz files that are found, each with a place in a symfs where it would be found again.
std::vector<UsedFile> further_dwarf_files(const Finder& finder, const WantedFile& wanted, const FoundCode& code,
                                          const std::shared_ptr<const ElfFile>& file);

}  // namespace ptdecode

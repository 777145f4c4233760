// The vdso is in no file: the kernel maps it into every process, in a form for each word size.
#pragma once

#include "session/binaries/elf_file.h"

namespace ptdecode {

/// The names of the mapping, and of the vdso of a 32-bit process under a 64-bit kernel.
inline constexpr std::string_view kVdso = "[vdso]";
inline constexpr std::string_view kVdso32 = "[vdso32]";

/// `ptdecode record` keeps a copy of the vdso in an EVENT_UPDATE record of this kind, "ptdvdso1", which perf ignores.
/// The copy follows the kind and an event's id.
inline constexpr u64 kUpdateVdso = 0x316f736476647470;

/// The running kernel's vdso of that name; null if it cannot be had.
std::unique_ptr<ElfFile> running_vdso(std::string_view name);

/// The kernel's CONFIG_BUILD_SALT, which Debian and Fedora set to its release. Empty if there is none.
std::string_view build_salt_of(const ElfFile& vdso);

}  // namespace ptdecode

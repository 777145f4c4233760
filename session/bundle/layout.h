// The members of a bundle, which is a tar archive compressed with zstd. docs/troubleshooting.md describes them.
#pragma once

#include <string_view>

namespace ptdecode::bundle_layout {

/// The first member: the line "version 1", then one line for each setting. Unknown settings are ignored.
inline constexpr std::string_view kManifest = "ptdecode-bundle";
inline constexpr std::string_view kVersionLine = "version 1\n";

/// The setting that the kernel's names come from kallsyms even if there is a vmlinux, as with --kallsyms.
inline constexpr std::string_view kKallsymsLine = "kallsyms\n";

/// The setting that guests run the hypervisor's code, as with --guest-code.
inline constexpr std::string_view kGuestCodeLine = "guest-code\n";

inline constexpr std::string_view kRecording = "perf.data";  ///< a file or a folder
inline constexpr std::string_view kSymfs = "symfs";

}  // namespace ptdecode::bundle_layout

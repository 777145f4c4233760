// Where the files of a guest (virtual machine) are.
#pragma once

#include "session/binaries/finder.h"

namespace ptdecode {

/// The folder of a bundle's symfs that stands for --guestmount.
inline constexpr std::string_view kGuestsInSymfs = ".guests";

/// By the pids of their hypervisors, in rising order. Throws BadOption if an option names nothing that can be read.
std::vector<i32> guests_named_by(const GuestOptions& options);

SearchPaths guest_search_paths(const SearchPaths& host, i32 machine_pid);

/// As perf calls the kernel of a guest that did not record itself.
std::string guest_kernel_name(i32 machine_pid);

/// Where `_text` is, by the first kallsyms that the finder knows; 0 if there is none.
u64 text_address_in_kallsyms(const Finder& finder);

}  // namespace ptdecode

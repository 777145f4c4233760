// The corpus's recordings of a KVM guest: see tests/sim/guests.py.
#pragma once

#include <string>

#include "ptdecode/trace.h"

namespace ptdecode::test {

inline std::string guest_file(const std::string& path) { return PTDECODE_CORPUS "/guests/" + path; }

/// Where the guest's kallsyms is, with kcore beside it.
inline std::string guest_kallsyms(const std::string& name) {
  return guest_file(name + "/guest/perf.data/kcore_dir/kallsyms");
}

inline Trace open_guest_case(const std::string& name, const GuestOptions& guests,
                             const std::string& file = "perf.data") {
  return Trace::open(guest_file(name + "/" + file), {.symfs = guest_file(name + "/symfs"), .guests = guests});
}

}  // namespace ptdecode::test

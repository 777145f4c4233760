// Which guest (virtual machine) a record is of.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// `perf inject --guest-data` gives the records of each virtual cpu an event id, and lists those in the id index.
struct GuestSource {
  i32 machine_pid = 0;
  i16 vcpu = 0;
  i32 host_tid = -1;  ///< the hypervisor's thread that runs the virtual cpu
};

/// By event id. Throws LimitExceeded for a virtual cpu whose number is too high.
std::unordered_map<u64, GuestSource> read_guest_sources(const PerfData& data);

/// The number in a name like "CPU 3/KVM", which QEMU gives the thread of a virtual cpu; otherwise -1.
i16 vcpu_named(const char* comm);

/// What perf calls the threads of a guest that has no names of its own. Thread-safe.
class GuestNames {
 public:
  /// Interned, as Task::comm is.
  const char* of(i32 machine_pid) const;

 private:
  mutable std::mutex mutex_;
  mutable std::map<i32, std::string> names_;
};

}  // namespace ptdecode

#include "session/sideband/guest_records.h"

#include <charconv>

#include "session/limits.h"
#include "session/perfdata/format.h"

namespace ptdecode {

std::unordered_map<u64, GuestSource> read_guest_sources(const PerfData& data) {
  using perf_file::IdIndexEntry;
  using perf_file::IdIndexGuest;
  std::unordered_map<u64, GuestSource> sources;
  for (size_t number = 0; number < data.user_record_count(); ++number) {
    const Record record = data.user_record(number);
    if (record.type != perf_file::kIdIndex) continue;
    ByteReader guests(record.body);
    const auto count = guests.read<u64>();
    if (count > guests.left() / (sizeof(IdIndexEntry) + sizeof(IdIndexGuest))) continue;
    for (ByteReader entries(guests.take(count * sizeof(IdIndexEntry))); entries.left() != 0;) {
      const auto entry = entries.read<IdIndexEntry>();
      const auto guest = guests.read<IdIndexGuest>();
      if (guest.machine_pid <= 0 || guest.machine_pid > INT32_MAX || guest.vcpu < 0) continue;
      check_limit(static_cast<u64>(guest.vcpu) + 1, kMaxVcpus, "virtual cpus");
      sources[entry.id] = {static_cast<i32>(guest.machine_pid), static_cast<i16>(guest.vcpu),
                           static_cast<i32>(entry.tid)};
    }
  }
  return sources;
}

i16 vcpu_named(const char* comm) {
  constexpr std::string_view kBefore = "CPU ";
  const std::string_view name = comm != nullptr ? comm : "";
  if (!name.starts_with(kBefore)) return -1;
  i16 number = -1;
  const char* const after = std::from_chars(name.data() + kBefore.size(), name.data() + name.size(), number).ptr;
  return number >= 0 && std::string_view(after) == "/KVM" ? number : i16{-1};
}

const char* GuestNames::of(i32 machine_pid) const {
  const std::lock_guard lock(mutex_);
  std::string& name = names_[machine_pid];
  if (name.empty()) name = "[guest/" + std::to_string(machine_pid) + "]";
  return name.c_str();
}

}  // namespace ptdecode

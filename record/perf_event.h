// The system call, what this kernel's version of it can do, and why it refuses.
#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string>

#include "auxtrace/time_conversion.h"
#include "record/recorder.h"
#include "session/perfdata/storage.h"

namespace ptdecode::recorder {

/// `tid` is -1 for all threads of a cpu, and `cpu` -1 for wherever the thread runs. On failure the descriptor is
/// negative, and errno says why.
Descriptor open_event(perf_event_attr attr, i32 tid, i32 cpu);

/// An event of user space that counts nothing, and is disabled.
perf_event_attr dummy_attr();

/// An event of user space that overflows each time the instruction at `address` runs.
perf_event_attr breakpoint_attr(u64 address);

/// Explains the `error` with which an event failed to open.
Refusal refusal_to_open(int error, const std::string& name, const perf_event_attr& attr, i32 tid);

/// Explains the `error` with which rings of so many bytes could not be mapped.
Refusal refusal_to_map(int error, u64 bytes);

/// Whether this process has the privilege to open an event for all threads of a cpu.
bool may_watch_cpus();

/// All are false if this process may open no event at all.
struct KernelAbilities {
  static KernelAbilities probe();

  bool counts_lost = false;     ///< Linux 6.0
  bool remove_on_exec = false;  ///< 5.13
  bool build_ids = false;       ///< 5.12
  bool text_pokes = false;      ///< 5.9
  std::optional<TimeConversion> clock;
  bool (*cpu_wide)() = may_watch_cpus;  ///< asked only when it matters
};

/// The counter that `KernelAbilities::clock` converts: x86's TSC, or arm64's virtual count. Elsewhere 0.
u64 read_cpu_counter();

/// Owns a shared mapping of an event.
class EventMapping {
 public:
  /// On failure `memory()` is empty, and errno says why.
  EventMapping(int event, u64 offset, u64 size, bool writable);
  ~EventMapping();
  EventMapping(const EventMapping&) = delete;
  EventMapping& operator=(const EventMapping&) = delete;

  std::span<u8> memory() const { return memory_; }

  /// Of a mapping at offset 0.
  perf_event_mmap_page& page() const { return *reinterpret_cast<perf_event_mmap_page*>(memory_.data()); }

 private:
  std::span<u8> memory_;
};

u64 page_size();

}  // namespace ptdecode::recorder

// Threads, address spaces and context switches, at every moment of a recording.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "decoder/flow/context.h"
#include "ptdecode/trouble.h"

namespace ptdecode {

class Binaries;
class PerfData;
struct Record;

/// At moment n, the records numbered below n have been applied.
using Moment = u64;

/// A record that says which thread a cpu runs.
struct CpuSwitch {
  enum class Cause : u8 { ItraceStart, SwitchIn, SwitchOut, SchedSwitch };

  u64 record = 0;  ///< kNever for the thread that ran before any record
  i32 pid = -1;    ///< of the incoming thread; -1 if not told
  i32 tid = -1;
  Cause cause = Cause::SwitchIn;  ///< SwitchOut only for cpu-wide records, which name the next thread
};

/// A virtual cpu of a guest whose own records, with their context switches, were injected into the host's.
struct Vcpu {
  MachineId machine = kHost;
  i16 number = 0;
  i32 host_tid = -1;  ///< the hypervisor's thread that runs it
  std::span<const CpuSwitch> switches;
  const Binaries* binaries = nullptr;  ///< the guest's
};

/// Immutable and thread-safe. Building it takes time and memory about linear in the records.
class Timeline {
 public:
  struct Scope {
    Task task;
    Moment until = kNever;  ///< the first later moment at which `task` is another
  };

  Timeline(const PerfData& data, Binaries& binaries);
  ~Timeline();

  /// A thread that has exited keeps its last state until its tid is reused. An unknown one has no name and the
  /// space of process `pid`, or else only the kernel's mappings. `pid` may be -1. Thread 0 is "swapper".
  Scope scope(i32 pid, i32 tid, Moment moment) const;

  /// The same for a thread of that guest.
  Scope guest_scope(const Vcpu& vcpu, i32 pid, i32 tid, Moment moment) const;

  /// What runs when this thread of the host, which is no Vcpu's, enters a guest.
  Scope bare_guest_scope(i32 pid, i32 tid, Moment moment) const;

  /// A thread that a record names, of the host or of the record's guest.
  Task task_of(const Record& record, i32 pid, i32 tid, Moment moment) const;

  /// The pid of a guest's hypervisor; 0 for a task of the host.
  i32 machine_pid(const Task& task) const { return task.machine == kHost ? 0 : hypervisor_of(task); }

  std::span<const Vcpu> vcpus() const;

  /// The mapping lives as long as the timeline, and holds a Binary.
  const Mapping* find(SpaceId space, u64 address) const;

  /// Whether `find` may be given this number.
  bool has_space(SpaceId space) const;

  std::span<const CpuSwitch> switches(i32 cpu) const;

  /// The number of the thread's first EXIT record.
  std::optional<u64> exit_record(i32 tid) const;

  /// Addresses from here on are the kernel's.
  u64 kernel_start() const;

  /// Whether any record comes from a virtual machine.
  bool has_guests() const;

  /// Whether it is that of raw trace, which has one memory for whatever ran.
  bool is_raw() const;

  /// Where the records do not tell which code was mapped, or from when.
  const std::vector<Trouble>& guesses() const;

 private:
  i32 hypervisor_of(const Task& task) const;

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// A timeline changes only at records, but a JIT compiler can replace code between two. This adds a time mark for
/// each such replacement; call it before making the timeline. Returns `data`.
const PerfData& mark_jit_replacements(PerfData& data, Binaries& binaries);

}  // namespace ptdecode

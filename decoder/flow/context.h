// What a decoder asks of the world outside the trace: who ran, and what code was where.
#pragma once

#include <algorithm>

#include "decoder/bytes.h"

namespace ptdecode {

/// The bytes of a binary. They never change: patched or regenerated code is another Code. Thread-safe.
class Code {
 public:
  virtual ~Code() = default;

  /// The bytes from `offset` on, as far as they are contiguous; empty if they cannot be had. They stay valid as
  /// long as this object.
  virtual Bytes bytes(u64 offset) const = 0;
};

/// Addresses [start, end) hold `code` from `offset` on.
struct Mapping {
  u64 start = 0;
  u64 end = 0;
  u64 offset = 0;
  const Code* code = nullptr;

  u64 offset_of(u64 address) const { return address - start + offset; }

  /// The code from an offset in the mapping to at most its end; empty if it cannot be had.
  Bytes bytes(u64 from) const {
    const Bytes all = code->bytes(from);
    return all.first(std::min<u64>(all.size(), offset_of(end) - from));
  }
};

/// Names one unchanging version of an address space, kernel included.
using SpaceId = u64;

/// The machine that a thread is of. Each guest (virtual machine) whose own records were injected has a higher number.
enum MachineId : u16 {
  kHost,
  kBareGuest,  ///< a guest whose threads are unknown: its tasks have the ids of the host's threads that run it
};

/// A thread at one moment.
struct Task {
  i32 pid = -1;
  i32 tid = -1;
  const char* comm = nullptr;  ///< interned, so equal names are equal pointers; null if the thread has no name
  SpaceId space = 0;
  u32 life = 0;  ///< changes when the tid is reused and at exec: a call stack lasts as long as this
  MachineId machine = kHost;
  i16 vcpu = -1;  ///< the guest's cpu, if it is known

  bool operator==(const Task&) const = default;
};

/// Tells threads apart. The idle task (tid 0) and the unknown one (tid -1) are each a thread of their own on every cpu.
using ThreadKey = i64;

inline ThreadKey thread_key(const Task& task, i32 cpu) {
  const i64 own_cpu = task.machine == kHost ? cpu : task.vcpu;
  return i64{task.machine} << 50 | (task.tid > 0 ? task.tid : (own_cpu + 2) << 32 | (task.tid & 1));
}

/// For two tasks of one queue.
inline bool is_same_thread(const Task& a, const Task& b) {
  return a.tid == b.tid && a.machine == b.machine && (a.tid > 0 || a.vcpu == b.vcpu);
}

/// From `tick` on, a cpu runs this thread.
struct Switch {
  u64 tick = 0;
  i32 pid = -1;
  i32 tid = -1;
  bool early = false;  ///< recorded by the outgoing thread, some instructions before the kernel really switches
};

/// The context of one queue. Immutable and thread-safe. A tick is the trace's unit of time or, for a trace without
/// time, any number that orders the sideband.
class Context {
 public:
  struct Scope {
    Task task;
    u64 until = kNever;  ///< the first tick at which the thread's name or address space is another
  };

  virtual ~Context() = default;

  /// `pid` may be -1.
  virtual Scope scope(i32 pid, i32 tid, u64 tick) const = 0;

  /// The mapping lives as long as the context. Null if nothing is mapped there.
  virtual const Mapping* find(SpaceId space, u64 address) const = 0;

  /// The threads of this queue in order of time. Before the first, the thread is unknown.
  virtual std::span<const Switch> switches() const = 0;

  /// The address of the kernel's `__switch_to`, or 0. No block is linked to it, so that every branch there is seen.
  /// All decodes of a recording share those links, so this must not depend on their options.
  virtual u64 switch_address() const { return 0; }

  /// Whether this is that address, or that of any guest's kernel.
  virtual bool is_switch_address(u64 address) const { return address == switch_address(); }

  /// Whether early switches wait for the branch to that address.
  virtual bool holds_early_switches() const { return false; }

  virtual u64 kernel_start() const { return u64{1} << 63; }

  /// The context of the virtual cpu that this thread runs when it enters a guest. It lives as long as this one, whose
  /// `find` also knows its address spaces. Null if guests are not told from the host, and run in the same memory.
  virtual const Context* guest(const Task& /*host*/) const { return nullptr; }
};

}  // namespace ptdecode

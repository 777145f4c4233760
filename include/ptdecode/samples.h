// The samples and errors that `script` prints, as values.
//
//   const Trace trace = Trace::open("perf.data");
//   for (const Sample& sample : Samples(trace, {.itrace = "be"})) use(trace.locate(sample.space, sample.ip).symbol);
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ptdecode/batch_iterator.h"
#include "ptdecode/filter.h"
#include "ptdecode/operation.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// An entry of a branch stack, laid out as perf_branch_entry.
struct StackedBranch {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t flags = 0;
};

/// Its views are valid until its reader goes on, and each string is followed by a NUL.
struct Sample {
  /// More may be added.
  enum class Kind : std::uint8_t {
    Branch,
    Instruction,
    Cycle,
    Transaction,
    Ptwrite,   ///< `payload` is the operand
    Other,     ///< a power, PSB, Event Trace or SPE event that `event` names; `payload` is as in JSON Lines
    Recorded,  ///< of one of the recording's own events
    Error,     ///< `payload` is perf's number for it, and `target` its offset in the file
  };

  /// The values of perf's dlfilter interface.
  enum Flag : std::uint16_t {
    kBranch = 1 << 0,
    kCall = 1 << 1,
    kReturn = 1 << 2,
    kConditional = 1 << 3,
    kSyscallRet = 1 << 4,
    kAsync = 1 << 5,
    kInterrupt = 1 << 6,
    kTxAbort = 1 << 7,
    kTraceBegin = 1 << 8,
    kTraceEnd = 1 << 9,
    kInTx = 1 << 10,
    kVmEntry = 1 << 11,
    kVmExit = 1 << 12,
    kInterruptsOff = 1 << 13,
    kInterruptsToggle = 1 << 14,
  };

  Kind kind = Kind::Branch;
  std::uint8_t length = 0;  ///< of the instruction at `ip`; 0 if unknown
  std::uint16_t flags = 0;
  int cpu = -1;  ///< these three are -1 if unknown
  int pid = -1;
  int tid = -1;
  std::uint64_t time = 0;  ///< nanoseconds; 0 if the trace has none
  std::uint64_t ip = 0;
  std::uint64_t target = 0;  ///< of a branch: perf's `addr`
  std::uint64_t period = 0;
  std::uint64_t payload = 0;
  std::uint64_t ipc_instructions = 0;  ///< with SampleOptions::ipc, on the samples for which `script` shows IPC
  std::uint64_t ipc_cycles = 0;
  AddressSpace space{};
  std::string_view comm = "";                   ///< empty if the thread has no name
  std::string_view event = "";                  ///< such as "branches:u"; for an error, its message
  std::span<const std::uint64_t> call_chain;    ///< `ip`, and then return addresses
  std::span<const StackedBranch> branch_stack;  ///< newest first
  const Operation* operation = nullptr;         ///< of a sample from Arm SPE: its whole record
  int machine_pid = 0;  ///< in a guest (virtual machine), the pid of its hypervisor; otherwise 0
  int vcpu = -1;        ///< the guest's cpu; -1 if unknown
};

struct SampleOptions {
  std::optional<std::string> itrace{};  ///< the value of --itrace; without it, what `script` takes
  DecodeOptions decode{};
  Filter filter{};  ///< errors always pass
  bool ipc = false;
};

/// One pass over a recording's samples, in order of time. Threads decode ahead, within a fixed amount of memory. It
/// keeps the Trace open. One thread at a time may use it.
///
/// Everything throws std::runtime_error, with a line for the user, on a bad option, past a limit, or if the file
/// cannot be read any more. After a failure, and when cancelled, it is at its end.
class PTDECODE_API Samples {
 public:
  explicit Samples(const Trace& trace, const SampleOptions& options = {});
  Samples(Samples&& other) noexcept;
  Samples& operator=(Samples&& other) noexcept;
  ~Samples();

  /// The next samples, valid until the next call; none at the end.
  std::span<const Sample> next_batch();

  /// Goes forward or back, so that the next batch starts at the first sample of `time` or later. It decodes from a
  /// nearby sync point, unless periods or stacks depend on what came before. Not during a range-for. Fails, and stays
  /// where it is, if the trace has no time.
  void seek(std::uint64_t time);

  /// Starts with the next batch.
  BatchIterator<Samples, Sample> begin() { return BatchIterator<Samples, Sample>(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode

// Recording through perf_event_open. docs/recording.md tells it to users.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ptdecode::recorder {

/// The machine cannot, or may not, record what was asked. what() names the cause.
class Refusal : public std::runtime_error {
 public:
  enum class Cause { NoTraceUnit, NoCounter, LockedMemory, NoProgram, BadProgram, Other };

  explicit Refusal(const std::string& line, Cause cause = Cause::Other) : std::runtime_error(line), cause_(cause) {}

  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// Whom to record. With `processes`, `threads` or `all_cpus`, the program only says for how long.
struct TargetOptions {
  std::vector<std::string> program;
  std::vector<int> processes;
  std::vector<int> threads;
  bool all_cpus = false;
  bool per_thread = false;  ///< a ring for each thread, not for each cpu; threads that start later are then left out

  bool attaches() const { return all_cpus || !processes.empty() || !threads.empty(); }
};

struct EventOptions {
  std::vector<std::string> names;  ///< lists in perf's syntax; none for the machine's trace unit
  std::uint64_t frequency = 0;     ///< of samples; 0 for the default
  std::uint64_t period = 0;        ///< goes before `frequency`
  bool call_chains = false;
  bool kernel = false;
  std::vector<std::string> filters;  ///< the functions to which the trace is limited
};

struct SnapshotOptions {
  bool enabled = false;
  std::vector<std::string> functions;  ///< each call of one is a trigger
  double sample_seconds = 1;           ///< how long before a trigger the samples that are kept begin
  std::uint64_t most_triggers = 0;     ///< recording ends after so many; 0 for no limit
};

/// In bytes, each a power of two. As a wish, 0 stands for the default, or as much of it as may be locked.
struct RingSizes {
  std::uint64_t data = 0;
  std::uint64_t aux = 0;
};

/// Returns those of `names` that `pattern` means, and throws if there are none.
using FunctionChooser =
    std::function<std::vector<std::string_view>(std::string_view pattern, std::span<const std::string_view> names)>;

struct RecordOptions {
  TargetOptions target;
  EventOptions events;
  SnapshotOptions snapshots;
  RingSizes rings;
  double seconds = 0;                 ///< 0 for no limit
  bool uses_standard_output = false;  ///< the recording goes there, so the program's output goes to standard error
  FunctionChooser choose_functions;
};

struct RecordOutput {
  int descriptor = -1;  ///< stays the caller's
  bool seekable = false;
  std::string kcore_folder;  ///< where the kernel's code goes; empty for nowhere
};

struct Losses {
  std::uint64_t records = 0;          ///< that found a data ring full
  std::uint64_t trace_stretches = 0;  ///< how often an AUX ring was full
  std::uint64_t partial_traces = 0;   ///< stretches in which the kernel knows of gaps
  std::uint64_t throttles = 0;        ///< how often the kernel paused sampling, because it took too long
  std::uint64_t threads = 0;          ///< that started while each thread had its own ring
};

struct RecordSummary {
  std::uint64_t file_bytes = 0;
  std::uint64_t samples = 0;
  std::uint64_t trace_bytes = 0;
  std::uint64_t triggers = 0;
  std::uint64_t calls = 0;  ///< the triggers that were calls of a function
  std::uint64_t trigger_delay =
      0;  ///< the most nanoseconds for which the trace went on after such a call; 0 if unknown
  Losses lost;
  int write_error = 0;  ///< the errno that ended the recording early
};

/// While it exists, it takes the process's SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR2 and SIGCHLD. So the process must
/// have no other thread.
class Recorder {
 public:
  /// Opens all events. Throws Refusal or BadOption, and then the program's own code has not run.
  explicit Recorder(const RecordOptions& options);
  ~Recorder();

  /// Lines that say what is recorded with which settings, and what had to be left out.
  const std::vector<std::string>& notes() const;

  bool has_trace() const;
  bool has_kcore() const;
  RingSizes ring_sizes() const;

  /// Records until the target or the program ends, the time is up, a signal says so, or writing fails.
  RecordSummary run(const RecordOutput& output);

  bool program_runs();

  /// Returns the program's status as from waitpid, or 0 if there is none. Signals are passed on to it meanwhile.
  int wait_for_program();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// Those of cycles and cpu-clock that this process may sample.
std::vector<std::string> working_events();

}  // namespace ptdecode::recorder

// How often each function ran and how long it took, from every call in a trace.
//
// Durations are nanoseconds or, if the trace has no timestamps, instructions. All functions are thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/recording_set.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

struct CallOptions {
  DecodeOptions decode{};
  Filter filter{};
  std::string function{};  ///< if set, only functions of this name are listed, and single calls are kept
  bool inlines = false;    ///< inlined functions are frames; implied if `function` ran only inlined
};

/// Both ends are included.
struct DurationBucket {
  std::uint64_t least = 0;
  std::uint64_t most = 0;
  std::uint64_t calls = 0;
};

struct FunctionCalls {
  std::string function;
  std::string binary;
  std::uint64_t calls = 0;               ///< every entry: by a call, a jump, a signal or an interrupt
  std::uint64_t tail_calls = 0;          ///< those by a jump, which includes the one of a PLT stub
  std::uint64_t local_calls = 0;         ///< its calls to labels of its own, which are no entries
  std::uint64_t instructions = 0;        ///< its own
  std::uint64_t total_instructions = 0;  ///< with its callees; recursion counts once
  std::uint64_t self = 0;
  std::uint64_t total = 0;  ///< with its callees and the time that the trace does not show; recursion counts once

  /// The rest is about the calls that were seen from start to end. `median` and `p99` are within 2%.
  std::uint64_t whole_calls = 0;
  std::uint64_t median = 0;
  std::uint64_t p99 = 0;
  std::uint64_t max = 0;
  std::vector<DurationBucket> histogram;
};

/// Time that passed while a thread was not traced.
struct UnseenTime {
  std::uint64_t untraced = 0;  ///< in a kernel or in other code that was not recorded
  std::uint64_t off_cpu = 0;
  std::uint64_t lost = 0;  ///< in a gap of the trace
};

/// One call. `self`, `unseen` and the callees' durations add up to `duration`.
struct Call {
  struct Callee {
    std::string function;
    std::uint64_t calls = 0;
    std::uint64_t duration = 0;
  };

  int pid = -1;
  int tid = -1;
  std::uint64_t start = 0;  ///< on perf's clock, or the thread's instructions so far
  std::uint64_t duration = 0;
  std::uint64_t instructions = 0;
  std::uint64_t self = 0;
  UnseenTime unseen;            ///< at any depth
  std::vector<Callee> callees;  ///< the longest first
  std::string recording;        ///< its path, if it is one of a set
};

struct CallProfile {
  bool timed = false;  ///< whether durations are nanoseconds
  std::uint64_t instructions = 0;
  std::uint64_t duration = 0;  ///< summed over threads, without `unseen`
  UnseenTime unseen;
  std::vector<FunctionCalls> functions;  ///< by falling `total`

  /// With CallOptions::function: up to ten calls, the slowest first, and one that took about the median.
  std::vector<Call> slowest;
  std::optional<Call> typical;
};

/// Throws std::runtime_error, with a line for the user, if the recording has no trace that shows calls, or if
/// `options.function` never ran.
PTDECODE_API CallProfile measure_calls(const Trace& trace, const CallOptions& options = {});

/// The sum, by the path of a binary and the name of a function. Fails too if no recording can be used, or if only some
/// have timestamps.
PTDECODE_API CallProfile measure_calls(const RecordingSet& recordings, const CallOptions& options = {});

enum class CallFormat { Text, Csv, Json };

/// `explain` adds the parts of the slowest and the typical call to text, and in CSV puts them in place of the
/// functions. JSON always has them.
PTDECODE_API void write_calls(const CallProfile& profile, CallFormat format, bool explain, const TextSink& sink);

}  // namespace ptdecode

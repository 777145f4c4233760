// How often each function ran, how long it took, and why some calls were slow, from every call in a trace.
//
// Durations are nanoseconds or, if the trace has no timestamps, instructions. All functions are thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/recording_set.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// A column of FunctionCalls. Names rise; all else falls.
enum class CallOrder { Total, Self, Calls, Instructions, Median, P99, Max, Name };

struct CallOptions {
  DecodeOptions decode{};
  Filter filter{};

  /// If set, only the functions that this names are listed, and single calls are kept. It is a name, with or without
  /// its scopes, a glob, or a place in a function. If no function of that name was called, inlined ones are looked for.
  std::string function{};
  bool inlines = false;  ///< inlined functions are frames

  /// In place of `function`: the spans from where a thread reaches one place to where it next reaches the other count
  /// as the calls of one function. A place is a function, FILE:LINE, SYMBOL+OFFSET, an address, or "ptwrite:VALUE".
  std::string from{};
  std::string to{};

  /// With a function or a span: find the causes of the calls that are slower than a percentile, such as "p99.9", or
  /// than a duration, such as "10us". In a trace without timestamps, a duration is a bare number.
  bool explain = false;
  std::string slower_than = "p99";

  CallOrder order = CallOrder::Total;
  std::size_t top = 0;  ///< if not 0, the most functions and the most slow calls to list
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
  std::string id{};             ///< FUNCTION#N, for `find_call`; empty for a span
  std::string short_id{};       ///< the same, with a long name shortened if that leaves no doubt
  TimeRange times{};            ///< holds the times of all its samples, which lag behind `start` on a coarse clock
};

/// A place in which some slow calls spent more time than typical ones.
struct Cause {
  enum class Kind {
    Running,
    Blocked,     ///< off the cpu, in a system call
    SystemCall,  ///< in one that was not traced, and as far as is known on the cpu
    Preempted,   ///< off the cpu, without a system call
    Untraced,    ///< in an interrupt or a page fault that was not traced, or outside an address filter
    Lost         ///< in a gap of the trace
  };

  /// A function, and the line from which it called the next or, for the last, the line with the most extra time.
  struct Frame {
    std::string function;
    std::string binary;
    std::string file;  ///< empty if unknown
    unsigned line = 0;
    bool inlined = false;
    bool library = false;  ///< it is part of the system's libraries or headers, or of the kernel
  };

  Kind kind = Kind::Running;
  std::vector<Frame> path;  ///< from the function that was timed down to the place
  std::uint64_t calls = 0;  ///< a call can have several causes
  std::uint64_t extra = 0;  ///< the mean time that it added to each
  Call slowest;             ///< of those calls; without `callees`
};

struct Explanation {
  std::uint64_t threshold = 0;         ///< the slow calls took longer than this
  std::uint64_t slow_calls = 0;        ///< how many there are
  std::uint64_t explained_calls = 0;   ///< the slowest of them; fewer only if they did not fit in memory
  std::uint64_t typical_calls = 0;     ///< a sample of the middle half; if there is none, all time counts as extra
  std::uint64_t typical_duration = 0;  ///< their mean
  std::vector<Cause> causes;           ///< by falling `calls` times `extra`
};

struct CallProfile {
  bool timed = false;  ///< whether durations are nanoseconds
  std::uint64_t instructions = 0;
  std::uint64_t duration = 0;  ///< summed over threads, without `unseen`
  UnseenTime unseen;
  std::vector<FunctionCalls> functions;  ///< in CallOptions::order

  /// With a function or a span: the slowest calls, by default ten, and one that took about the median.
  std::vector<Call> slowest;
  std::optional<Call> typical;
  std::optional<Explanation> explanation{};

  /// The usual time between two readings of the trace's clock; 0 if unknown. Times in between are estimates.
  std::uint64_t resolution = 0;
  std::string clock_note{};  ///< if that is too coarse for these calls, a line that says so, and how to record finer
};

/// Throws CannotAnswer if the recording has no trace that shows calls, or if `options` names code that never ran, and
/// BadOption if they are malformed.
PTDECODE_API CallProfile measure_calls(const Trace& trace, const CallOptions& options = {});

/// The sum, by the path of a binary and the name of a function. Fails too if no recording can be used, or if only some
/// have timestamps.
PTDECODE_API CallProfile measure_calls(const RecordingSet& recordings, const CallOptions& options = {});

/// The call with this id, for DecodeOptions::call. FUNCTION#N is the function's Nth call in the whole recording, by
/// start time and whatever the filters. Where a function is both called and inlined, FUNCTION#iN counts the inlined
/// ones. Of `decode`, only `jobs`, `cancel` and `progress` are used. Throws as `measure_calls` does.
PTDECODE_API CallExtent find_call(const Trace& trace, std::string_view id, const DecodeOptions& decode = {});

enum class CallFormat { Text, Csv, Json };

struct CallLayout {
  CallFormat format = CallFormat::Text;

  /// Sets the parts of the slowest call beside those of the typical one: in CSV in place of the functions, and in text
  /// if the profile has no explanation. JSON always has them.
  bool compare = false;
  bool colour = false;
};

PTDECODE_API void write_calls(const CallProfile& profile, const CallLayout& layout, const TextSink& sink);

/// `explain` is CallLayout::compare.
PTDECODE_API void write_calls(const CallProfile& profile, CallFormat format, bool explain, const TextSink& sink);

}  // namespace ptdecode

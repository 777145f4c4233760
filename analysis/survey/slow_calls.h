// The slow calls of a function, with their causes and timelines.
#pragma once

#include <map>

#include "analysis/stacks/call_table.h"

namespace ptdecode {

/// A frame within a call. Times are on the stack's clock, from the start of that call.
struct TimelineSlice {
  u32 depth = 0;
  FunctionId function = 0;
  u64 start = 0;
  u64 duration = 0;
};

struct ListedCall {
  Call call;
  bool inlined = false;
  std::vector<u32> causes{};              ///< in Explanation::causes
  std::vector<TimelineSlice> timeline{};  ///< by start; the first is the call itself
  u64 slices_left_out = 0;
};

/// What `measure_calls` gives for this function with `slower_than` at the explanation's threshold, and more.
struct SlowCalls {
  std::string function;
  Explanation explanation{};

  /// For each cause, its calls by the least duration of their DurationBucket.
  std::vector<std::map<u64, u64>> cause_histograms{};

  /// The slowest first: a few of each bucket, the slowest of each cause, and the typical one.
  std::vector<ListedCall> calls{};
  size_t typical = 0;
};

/// The names of the `most` functions whose calls lost the most time beyond their median.
std::vector<std::string> functions_with_slow_calls(const CallTable& table, const FunctionNames& names, size_t most);

/// Decodes the trace. `durations` are those of the function's calls, and must not be empty.
SlowCalls explain_slow_calls(const Trace& trace, const DecodeOptions& decode, const Filter& filter,
                             const std::string& function, const Histogram& durations);

/// Fills in the timelines of the listed calls. They share `most_slices`, and each keeps its longest.
std::unique_ptr<StackObserver> make_timeline_recorder(const FunctionNames& names, std::vector<SlowCalls>& all,
                                                      size_t most_slices);

}  // namespace ptdecode

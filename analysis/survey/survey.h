// A summary of a recording from every side, of bounded size, for a viewer that cannot go back to the trace.
#pragma once

#include "analysis/survey/graphs.h"
#include "analysis/survey/hot_lines.h"
#include "analysis/survey/slow_calls.h"

namespace ptdecode {

struct SurveyOptions {
  DecodeOptions decode{};
  Filter filter{};
  unsigned max_stack = 0;                ///< as in StackOptions
  std::vector<std::string> functions{};  ///< patterns; their slow calls are explained, beside those that stand out
  double room = 1;                       ///< the share of the usual size that it may take
};

/// The costs of some threads, either with inlined frames or without.
struct SurveyedCosts {
  CallProfile sums;  ///< without `functions`
  u64 calls = 0;
  size_t function_count = 0;
  std::vector<std::pair<FunctionId, FunctionCalls>> functions;  ///< those with the greatest totals
  FlameGraph<Cost> top_down;
  FlameGraph<Cost> bottom_up;
  size_t edge_count = 0;
  std::vector<CallEdge> edges;
};

struct SurveyedThreads {
  ThreadChoice choice;
  SurveyedCosts real{};
  std::optional<SurveyedCosts> inlined{};  ///< if any inlined code ran
  size_t line_count = 0;
  std::vector<HotLine> lines{};
};

/// It refers to the trace's binaries.
struct Survey {
  /// Decodes the trace four times, and once for each function that is explained. Throws as `measure_calls` does.
  Survey(const Trace& trace, const SurveyOptions& options);

  FunctionNames names;
  ThreadGroups groups;
  bool timed;
  Health health;
  std::vector<SurveyedThreads> threads;  ///< for each of `groups.choices()`
  std::vector<SlowCalls> slow_calls;     ///< of all threads
};

}  // namespace ptdecode

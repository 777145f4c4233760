#include "ptdecode/calls.h"

#include <stdexcept>

#include "analysis/stacks/call_table.h"
#include "analysis/stacks/single_calls.h"
#include "analysis/stacks/tracker.h"

namespace ptdecode {
namespace {

[[noreturn]] void never_ran(const std::string& name, const CallProfile& all) {
  constexpr size_t kMostSuggestions = 5;
  std::string message = "no function named '" + name + "' ran";
  size_t suggested = 0;
  for (const FunctionCalls& row : all.functions) {
    if (row.function.find(name) == std::string::npos || suggested == kMostSuggestions) continue;
    message += (suggested++ == 0 ? "; similar names: " : ", ") + row.function;
  }
  throw std::runtime_error(message);
}

}  // namespace

CallProfile measure_calls(const Trace& trace, const CallOptions& options) {
  Session& session = session_of(trace);
  StackTracker tracker(session, options.decode, options.filter);
  if (!tracker.timed()) session.warn("the trace has no timestamps, so durations are counted in instructions");
  const Functions& functions = tracker.functions();
  CallTable table;
  if (options.function.empty()) {
    tracker.run({&table});
    return table.profile(functions, tracker.timed());
  }

  SingleCalls singles(functions, options.function);
  tracker.run({&table, &singles});
  CallProfile profile = table.profile(functions, tracker.timed(), options.function);
  if (profile.functions.empty() && !is_cancelled(options.decode))
    never_ran(options.function, table.profile(functions, tracker.timed()));
  profile.slowest = singles.slowest();
  profile.typical = singles.like(table.durations(functions, options.function).quantile(50));
  return profile;
}

}  // namespace ptdecode

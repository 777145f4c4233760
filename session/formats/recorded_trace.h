#pragma once

#include "auxtrace/queues/join.h"
#include "ptdecode/trouble.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// A recording's trace, joined into queues, and what it lacks. Records with the flag TRUNCATED are not told of here:
/// each becomes an error in the merge, at its own time.
struct RecordedTrace {
  std::vector<AuxQueue> queues;
  std::vector<Trouble> troubles;
};

/// The result refers to `data`.
RecordedTrace read_recorded_trace(const PerfData& data, const JoinRules& rules);

}  // namespace ptdecode

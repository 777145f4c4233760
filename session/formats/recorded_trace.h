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

/// The result refers to `data`. `partial_remedy` is for records with the flag PARTIAL, whose cause depends on the
/// format.
RecordedTrace read_recorded_trace(
    const PerfData& data, const JoinRules& rules,
    const char* partial_remedy = "some cpus cannot trace while they host a virtual machine, so record when none runs");

}  // namespace ptdecode

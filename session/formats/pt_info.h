#pragma once

#include "auxtrace/time_conversion.h"
#include "decoder/pt/config.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// How Intel PT was recorded: AUXTRACE_INFO, and the attributes of the PT event.
struct PtInfo {
  enum class Switches : u8 { None, Tracepoint, PerTask, CpuWide };

  i32 event = -1;
  pt::Config config;  ///< all that does not depend on options
  TimeConversion conversion;
  Switches switches = Switches::None;
  u64 psb_period = 0;  ///< in bytes
  bool has_tsc = false;
  bool timed = false;  ///< the trace and every event have times that can be compared
  bool per_cpu = false;
  bool snapshots = false;
  bool samples = false;  ///< the trace is in samples
  bool has_tnt = true;
  bool power_events = false;
  bool event_trace = false;
};

/// Throws std::runtime_error if the record is too short or no event is Intel PT's.
PtInfo read_pt_info(const PerfData& data);

}  // namespace ptdecode

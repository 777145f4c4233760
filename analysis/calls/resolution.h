// Whether a trace's clock is fine enough for the durations that are taken from it.
#pragma once

#include <string>

#include "session/session.h"

namespace ptdecode {

struct ClockResolution {
  /// From the start of the trace.
  static ClockResolution measure(Session& session, const DecodeOptions& decode);

  /// A line for the user if calls of this duration are mostly estimated and a finer clock can be had; otherwise empty.
  std::string note(u64 duration) const;

  u64 nanoseconds = 0;  ///< between the two readings that the median instruction lies between; 0 if unknown
  const char* remedy = "";
};

}  // namespace ptdecode

#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "ptdecode/trace.h"
#include "session/formats/trace_format.h"

namespace ptdecode {

/// The options that choose what `options` does from `time` on; nothing if that is nothing.
inline std::optional<DecodeOptions> from_time(DecodeOptions options, u64 time) {
  if (options.times.empty()) options.times.emplace_back();
  std::erase_if(options.times, [&](const TimeRange& range) { return range.last < time; });
  if (options.times.empty()) return std::nullopt;
  for (TimeRange& range : options.times) range.first = std::max(range.first, time);
  return options;
}

inline void require_time(const TraceTraits& traits) {
  if (traits.has_trace() && !traits.timed) throw CannotAnswer("cannot seek: the trace has no time");
}

}  // namespace ptdecode

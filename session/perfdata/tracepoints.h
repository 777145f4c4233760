// The formats of tracepoints, from a recording's tracing data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

struct TracepointFormat {
  u64 id = 0;             ///< the `config` of its attr
  std::string name;       ///< such as "sched:sched_switch"
  std::string_view text;  ///< in the tracing data

  /// Where a field lies in a sample's raw data.
  std::optional<u64> offset_of(std::string_view field) const;
};

/// As many as can be read.
std::vector<TracepointFormat> parse_tracepoints(Bytes tracing_data);

}  // namespace ptdecode

// Turns what went wrong in a recording, and in one decode of it, into Troubles.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "decoder/flow/flow.h"
#include "ptdecode/trouble.h"

namespace ptdecode {

class PerfData;

/// How well a decode went.
struct Health {
  u64 trace_bytes = 0;
  std::map<ErrorCode, u64> errors;                              ///< how many of each
  std::map<std::pair<ErrorCode, const Code*>, u64> lost_bytes;  ///< by cause and binary, which may be null
};

/// Nothing if the decode met no error.
std::optional<Trouble> gaps_of(const Health& health);

/// How many records the kernel says that it dropped.
u64 count_lost_records(const PerfData& data);

std::vector<std::string> lines_of(const std::vector<Trouble>& troubles);

}  // namespace ptdecode

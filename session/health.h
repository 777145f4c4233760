// Turns what went wrong in a recording, and in one decode of it, into Troubles.
#pragma once

#include <map>
#include <optional>
#include <set>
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
  std::set<i32> unsupplied_guests;  ///< by the pids of their hypervisors; each counts as one error
};

/// Nothing if the decode met no error, but for those of the next function.
std::optional<Trouble> gaps_of(const Health& health);

/// The `binary` of the next function's trouble.
inline constexpr std::string_view kUnsuppliedGuest = "[guest]";

/// Nothing unless a guest ran code that was not supplied.
std::optional<Trouble> guest_gap_of(const Health& health);

/// How many records the kernel says that it dropped.
u64 count_lost_records(const PerfData& data);

std::vector<std::string> lines_of(const std::vector<Trouble>& troubles);

}  // namespace ptdecode

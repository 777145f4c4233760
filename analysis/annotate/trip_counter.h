#pragma once

#include "analysis/annotate/loop_map.h"

namespace ptdecode::annotating {

/// How many of a loop's visits had each number of trips.
using TripCounts = std::map<u64, u64>;

/// Decodes a recording, and gives for each loop of the map the visits that were seen whole. Throws std::runtime_error
/// if it is cancelled. `chunk_bytes` is for tests.
std::vector<TripCounts> count_trips(Session& session, const LoopMap& map, const DecodeOptions& decode,
                                    const Filter& filter, u64 chunk_bytes = 0);

}  // namespace ptdecode::annotating

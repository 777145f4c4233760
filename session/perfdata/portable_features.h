#pragma once

#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// The feature sections for a new file that is made from `data`.
std::map<u32, std::vector<u8>> portable_features(const PerfData& data);

}  // namespace ptdecode

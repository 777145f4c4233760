#pragma once

#include "ptdecode/counts.h"

namespace ptdecode::counts {

/// Decodes a recording and counts its ranges and branches. The result is normalized.
std::vector<BinaryCounts> count_flow(Session& session, const DecodeOptions& decode, const Filter& filter);

}  // namespace ptdecode::counts

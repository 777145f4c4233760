#pragma once

#include "ptdecode/counts.h"

namespace ptdecode::counts {

/// Estimates ranges and branches from the branches among a recording's sampled operations. The result is normalized.
///
/// Each branch, taken or not, counts for its own edge and for the code from where it went up to the next branch
/// instruction. All code that runs follows just one branch in that way, so each instruction is counted in proportion
/// to how often it ran, even if only branches were sampled.
std::vector<BinaryCounts> count_sampled_branches(Session& session, const DecodeOptions& decode, const Filter& filter);

}  // namespace ptdecode::counts

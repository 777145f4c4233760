// The format of saved counts, which docs/pgo.md describes.
#pragma once

#include "analysis/common/saved_sum.h"
#include "ptdecode/counts.h"

namespace ptdecode::counts {

using saved::Recordings;

inline constexpr saved::Format kFormat{"PTCOUNTS", 1, "counts"};

std::string encode(const Recordings& recordings, const std::vector<BinaryCounts>& binaries);

/// Throws BadInput, with `name` and the cause.
void decode(std::string_view bytes, const std::string& name, Recordings& recordings,
            std::vector<BinaryCounts>& binaries);

}  // namespace ptdecode::counts

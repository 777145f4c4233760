// Adding counts up, and their one canonical order.
#pragma once

#include "ptdecode/counts.h"

namespace ptdecode::counts {

/// Throws std::runtime_error if the sum does not fit.
std::uint64_t sum(std::uint64_t a, std::uint64_t b);

/// Throws CannotAnswer if they are sampled. `purpose` is as in "coverage".
void require_exact(const Counts& counts, const std::string& purpose);

/// Sorts the binaries and their lists, and joins what is there twice.
void normalize(std::vector<BinaryCounts>& binaries);

/// Of two normalized lists, in linear time.
std::vector<BinaryCounts> sum(const std::vector<BinaryCounts>& a, const std::vector<BinaryCounts>& b);

}  // namespace ptdecode::counts

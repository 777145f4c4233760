// Reading the program counters that a debug probe sampled.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode::report {

struct PcSamples {
  std::map<u64, u64> counts;  ///< by address
  std::vector<std::string> warnings;
};

// Both throw BadInput with a line that begins with `name` and gives the place of the fault.

/// Reads lines of a hex address and a decimal count.
PcSamples parse_pc_text(std::string_view text, const std::string& name);

bool is_gmon(std::string_view bytes);

/// Reads the histograms of a gmon.out. A bin counts for its first address that is a multiple of `alignment`.
PcSamples parse_gmon(std::string_view bytes, const std::string& name, u64 alignment);

}  // namespace ptdecode::report

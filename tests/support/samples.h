// Decoding the simulated corpus through the library.
#pragma once

#include <string>
#include <vector>

#include "session/pipeline/sample_cursor.h"

namespace ptdecode::test {

Trace open_case(const std::string& name);

SamplingOptions options_for(const char* itrace, unsigned jobs = 1, u64 chunk_bytes = 0);

/// A sample with copies of its stacks.
struct WholeSample : RawSample {
  std::vector<u64> callers;  ///< the call chain without its markers and the sample's own address
  std::vector<BranchEntry> last_branches;

  /// Equal for samples that print alike.
  u64 digest() const;
};

std::vector<WholeSample> all_samples(const Trace& trace, const SamplingOptions& options);

/// Replaces what GoogleTest does not allow in a test's name.
std::string test_name(std::string name);

}  // namespace ptdecode::test

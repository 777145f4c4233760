// Decoding the simulated corpus through the library.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "session/pipeline/sample_cursor.h"
#include "tests/support/corpus.h"

namespace ptdecode::test {

SamplingOptions options_for(const char* itrace, unsigned jobs = 1, u64 chunk_bytes = 0);

/// A sample with copies of its stacks.
struct WholeSample : RawSample {
  std::vector<u64> callers;  ///< the call chain without its markers and the sample's own address
  std::vector<BranchEntry> last_branches;
};

std::vector<WholeSample> all_samples(const Trace& trace, const SamplingOptions& options);

/// A sample in few bytes. Under sanitizers, holding millions of whole ones would take longer than decoding them.
struct BriefSample {
  SampleKind kind;
  i32 cpu;
  i32 tid;
  u64 time;
  u64 ip;
  u64 addr;
  u64 timeless_digest;  ///< equal for samples that print alike, but for their times

  u64 digest() const { return timeless_digest ^ time; }
};

std::deque<BriefSample> brief_samples(const Trace& trace, const SamplingOptions& options);

/// The digest() of each sample.
std::vector<u64> digests(const Trace& trace, const SamplingOptions& options);

/// Replaces what GoogleTest does not allow in a test's name.
std::string test_name(std::string name);

}  // namespace ptdecode::test

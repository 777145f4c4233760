#pragma once

#include <linux/perf_event.h>

#include <vector>

#include "auxtrace/samples/sample.h"

namespace ptdecode {

/// Replaces `frames` with the addresses of a sample's call chain, innermost first, without context markers. For an
/// event recorded with `--call-graph lbr`, the user part comes from the branch stack.
inline void collect_frames(const Batch& batch, const RawSample& sample, const perf_event_attr& attr, size_t most,
                           std::vector<u64>& frames) {
  frames.clear();
  const bool from_branches = (attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0;
  for (const u64 word : batch.chain_of(sample)) {
    if (word < PERF_CONTEXT_MAX) {
      frames.push_back(word);
    } else if (word == PERF_CONTEXT_USER && from_branches && sample.branches.size != 0) {
      frames.push_back(batch.branches_of(sample).front().to);
      for (const BranchEntry& call : batch.branches_of(sample)) frames.push_back(call.from);
      break;
    }
  }
  if (frames.size() > most) frames.resize(most);
}

}  // namespace ptdecode

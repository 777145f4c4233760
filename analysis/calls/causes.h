// Finds where slow calls spend more time than typical ones. docs/questions.md tells users how.
#pragma once

#include "analysis/calls/source_tree.h"

namespace ptdecode {

struct LocatedCall {
  const Call* call;
  std::span<const NodeTime> times;
};

/// For each cause, the slow calls that have it, the slowest first.
using CallsOfCauses = std::vector<std::vector<const Call*>>;

/// `slow` has the slowest first. The causes come by falling total of extra time. `members` may be null.
std::vector<Cause> find_causes(const SourceTree& tree, std::span<const LocatedCall> slow,
                               std::span<const LocatedCall> typical, CallsOfCauses* members = nullptr);

}  // namespace ptdecode

#pragma once

#include <optional>

#include "analysis/stacks/stack.h"

namespace ptdecode {

/// Reads on in the flow after a switch of stacks, for the returns from frames that were there before it. Their targets
/// tell which stack it is.
class ReturnsAhead {
 public:
  /// The switch is in the pool's current step, and goes to `start`.
  ReturnsAhead(const StackPool& pool, const Target& start);

  /// Where the next such return goes. Nothing if it does not come within so many edges, or if something comes first
  /// that could mislead: another switch, a signal, lost trace, another thread or the end of the flow.
  std::optional<u64> next(u32 most_edges);

  /// Whether `next` gave up on something that says nothing of the stack, so that later returns may yet tell.
  bool interrupted() const { return interrupted_; }

 private:
  bool pass_marks(bool& branched);

  Functions& code_;
  const Flow& flow_;
  const Layout* layout_;
  const Mark* mark_ = nullptr;  ///< the next one; null when there is no more to tell
  u32 edge_ = 0;
  bool interrupted_ = true;
  std::vector<u64> open_calls_;  ///< the return addresses of those made since the switch
};

}  // namespace ptdecode

// Decoding with OpenCSD, for every protocol.
#pragma once

#include <deque>

#include "decoder/etm/follower.h"
#include "decoder/etm/opencsd.h"

namespace ptdecode::etm {

/// OpenCSD's own state cannot be copied, so it is rebuilt by decoding again from an earlier A-Sync.
struct ReplayState {
  u64 restart = 0;  ///< a position before the last A-Sync but one
  u64 next_restart = 0;
  std::deque<Element> elements;  ///< decoded and not followed yet
  std::vector<Element> events;   ///< commits and instrumentation, which wait for the address of the next range

  bool operator==(const ReplayState&) const = default;
};

/// Like `walk_segment`.
bool replay_segment(const Source& source, Follower& follower, ReplayState& state, u64& position, u64 limit);

}  // namespace ptdecode::etm

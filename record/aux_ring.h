// Reading the ring into which the hardware writes its trace.
//
// Normally the kernel moves aux_head, the reader moves aux_tail, and the trace stops while the ring is full. For
// snapshots the ring is mapped read-only, and then the hardware overwrites its oldest trace.
#pragma once

#include <linux/perf_event.h>

#include <array>
#include <string>

#include "decoder/bytes.h"

namespace ptdecode::recorder {

/// How a kind of trace unit uses its ring.
struct AuxRules {
  bool head_wraps = false;        ///< in a ring for snapshots, aux_head is an offset and does not count the laps
  bool packets_cross = false;     ///< a piece may end within a packet, where padding must not go
  u64 record_size = 1;            ///< records do not wrap, so the ring's end may hold less than one
  std::string_view sync_point{};  ///< the bytes at which decoding can start, if it cannot where tracing resumes
};

/// Trace that is still in the ring.
struct AuxExtract {
  u64 offset = 0;                ///< counted from the start of recording
  std::array<Bytes, 2> parts{};  ///< before and after the ring's end

  u64 size() const { return parts[0].size() + parts[1].size(); }
};

class AuxRing {
 public:
  /// The size of `memory` is a power of two.
  AuxRing(perf_event_mmap_page& page, Bytes memory, const AuxRules& rules)
      : page_(page), memory_(memory), rules_(rules) {}

  /// The trace since the last call. It stays in the ring until `release`. Unless this is the last call, a few bytes
  /// may be left for the next.
  AuxExtract take(bool is_last);
  void release();

  /// What the ring holds that no earlier snapshot had. With sync points it starts at one that they did have, so that
  /// decoding goes on where it left off. The trace must be stopped.
  AuxExtract take_snapshot();

 private:
  u64 head() const;
  u64 unwrapped(u64 head) const;
  u64 last_sync_point(u64 oldest) const;
  AuxExtract extract(u64 from, u64 to) const;
  std::string copy(u64 from, u64 to) const;

  perf_event_mmap_page& page_;
  Bytes memory_;
  AuxRules rules_;
  u64 taken_ = 0;       ///< where the last extract ended
  std::string ending_;  ///< the bytes before that, at the last snapshot
};

}  // namespace ptdecode::recorder

#pragma once

#include <set>

#include "analysis/cursor/checkpoints.h"

namespace ptdecode {

/// The part of a trace in which a cursor moves.
struct CursorRange {
  std::shared_ptr<Checkpoints> checkpoints;
  std::set<i32> cut_tids{};  ///< the threads whose start is left out
  u64 until = kNever;        ///< the time at which it ends
};

/// All of the trace or, with `tail_bytes`, the ends of its threads. To find those it decodes them.
CursorRange choose_range(Session& session, const CursorOptions& options);

}  // namespace ptdecode

// The pieces in which the merged flow is handed out.
#pragma once

#include "decoder/flow/flow.h"

namespace ptdecode {

/// Edges that ran one after another, in one task, at one time, with no mark between them.
struct Stretch {
  const Edge* begin = nullptr;
  const Edge* end = nullptr;
  const Layout* layout = nullptr;
  u64 exit = 0;  ///< where the last edge went, if it is taken
  u16 ambient = 0;

  /// Where a taken edge of this stretch went.
  u64 target(Blocks blocks, const Edge* edge) const {
    return edge + 1 != end ? layout->address(blocks[edge[1]]) : exit;
  }
};

/// One step through the flows of all queues and the recording's own records, in order of time. Its pointers are
/// valid while `*flow` is held, and `flow` itself until the next step.
struct Step {
  enum class Kind : u8 { Edges, Mark, Record };

  Kind kind = Kind::Edges;
  u32 queue = 0;
  i32 cpu = -1;
  u64 time = 0;  ///< in ticks; 0 if the trace has none. It can step back a little at the start of tracing.
  const std::shared_ptr<const Flow>* flow = nullptr;

  /// Edges: the stretch, which can be empty. Mark: only its layout is set, to the one that holds after the mark.
  Stretch stretch;

  /// Edges: the flow's instructions before the stretch, and those that have run when the time next changes. The
  /// latter include all but the last instruction of a stamped edge that follows.
  u32 instructions_before = 0;
  u32 instructions_through = 0;

  const Stamp* stamp = nullptr;  ///< Edges: the first edge's, if it has one
  const Mark* mark = nullptr;    ///< Mark: the mark. Edges: the one right after the stretch, if any.
  size_t record = 0;             ///< Record: its number in the recording
};

}  // namespace ptdecode

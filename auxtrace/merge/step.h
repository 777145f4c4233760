// The pieces in which the merged flow is handed out.
#pragma once

#include "auxtrace/merge/sliced_flow.h"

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

/// What the last instruction of a block did.
struct BranchOutcome {
  u64 from = 0;
  u64 to = 0;  ///< 0 if it did not branch, or if the trace does not tell where to
  u16 flags =
      0;  ///< of its kind or, where tracing ended and the like, of its mark; without the ambient ones of an edge
  bool taken = false;
};

/// One step through the flows of all queues and the recording's own records, in order of time. Its pointers are
/// valid while `*flow` is held, and `flow` itself until the next step.
struct Step {
  enum class Kind : u8 { Edges, Mark, Slice, Record };

  Kind kind = Kind::Edges;
  u32 queue = 0;
  i32 cpu = -1;
  u64 time = 0;  ///< in ticks; 0 if the trace has none. It can step back a little at the start of tracing.
  const std::shared_ptr<const Flow>* flow = nullptr;

  /// Edges: the stretch, which can be empty. Mark, Slice: only its layout is set, to the one that holds after it.
  Stretch stretch;

  /// Edges: the flow's instructions before the stretch, and those that have run when the time next changes. The
  /// latter include all but the last instruction of a stamped edge that follows.
  u32 instructions_before = 0;
  u32 instructions_through = 0;

  const Stamp* stamp = nullptr;      ///< Edges: the first edge's, if it has one
  const Mark* mark = nullptr;        ///< Mark: the mark. Edges: the one right after the stretch, if any.
  const FlowSlice* slice = nullptr;  ///< Slice: the steps that it stands for
  size_t record = 0;                 ///< Record: its number in the recording
  u64 cycle_base = 0;                ///< the queue's cycles from which the flow counts
  bool outside_call = false;         ///< one call is chosen, and this is no part of it

  // For a Slice.
  const SlicedFlow& sliced_flow() const { return static_cast<const SlicedFlow&>(**flow); }
  size_t slice_index() const { return slice - sliced_flow().slices.data(); }
  const Digest& digest() const { return *sliced_flow().digest; }

  /// The queue's cycles at a Mark, or at Edges with a stamp.
  u64 cycles() const { return cycle_base + (kind == Kind::Mark ? mark->cycles : stamp->cycles); }

  /// Edges: the mark that tells of this edge's branch, or null. Such a branch has more to it than an edge can hold,
  /// as when tracing ends there, and comes as the next step.
  const Mark* branch_mark(const Edge* edge) const {
    return edge + 1 == stretch.end && mark != nullptr && (mark->traits & kFused) != 0 ? mark : nullptr;
  }

  /// Mark: the edge whose last instruction made this branch, or null, as for an interrupt.
  const Edge* branching_edge() const {
    return (mark->traits & kFused) != 0 ? (*flow)->edges.data() + mark->edge - 1 : nullptr;
  }

  /// For an edge of the stretch or, in a Mark step, for its `branching_edge`.
  BranchOutcome outcome(Blocks blocks, const Edge* edge) const {
    const Block& block = blocks[*edge];
    const u64 from = stretch.layout->branch_address(block);
    const Mark* const told = kind == Kind::Mark ? mark : branch_mark(edge);
    if (told == nullptr) {
      return {from, edge->taken() ? stretch.target(blocks, edge) : 0, flags_of(block.kind), edge->taken()};
    }
    const u64 next = stretch.layout->address(block) + block.size;
    if (block.kind == BranchKind::Conditional && told->addr == next) return {from, 0, told->flags, false};
    return {from, told->addr == 0 && is_direct(block.kind) ? next + block.displacement : told->addr, told->flags, true};
  }
};

}  // namespace ptdecode

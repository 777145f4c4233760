// Keeping the merge's one thread away from the bulk of a flow.
//
// The worker that decoded a flow also cuts it into slices and sums each one up for the consumer. The merge hands out
// a slice as one step, so the consumer only stitches summaries together.
//
//   steps    Context e e m e e e m e e Error m e e e End       e: edges   m: a mark
//   slices           [-------][------]       [-----]
#pragma once

#include <functional>

#include "decoder/flow/flow.h"

namespace ptdecode {

/// A place in a flow between two steps.
struct Bookmark {
  u32 mark = 0;   ///< the index of the next one
  u32 stamp = 0;  ///< likewise
  u32 edge = 0;
  u32 instructions = 0;
  bool at_stamp = false;  ///< the next step starts with a stamped edge
  u16 ambient = 0;
  u64 time = 0;  ///< of the step before
};

/// Consecutive steps under one layout, and so of one task, with nothing lost between them.
struct FlowSlice {
  Bookmark begin;
  Bookmark end;
  const Layout* layout = nullptr;
  u64 first_tick = 0;  ///< the time of its first step
  u64 last_tick = 0;   ///< the latest time of any
  u64 least_tick = 0;  ///< the earliest, since time can step back a little
};

/// What a consumer has worked out about a flow and its slices.
class Digest {
 public:
  virtual ~Digest() = default;
};

struct SlicedFlow : Flow {
  std::vector<FlowSlice> slices;   ///< in order; the steps between them are handed out one by one
  std::unique_ptr<Digest> digest;  ///< a digester may find one of an earlier flow here, and reuse its memory
};

/// The queue that a flow is of.
struct QueueView {
  u32 index = 0;
  i32 cpu = -1;
  const Context* context = nullptr;
};

/// The part of a consumer that runs on the workers.
class Digester {
 public:
  virtual ~Digester() = default;

  /// Called first. There will be so many values of `worker`.
  virtual void prepare(unsigned /*workers*/) {}

  /// Sets the flow's slices and digest. It is called on any thread and in any order, also for flows that started from
  /// a wrong guess and are then dropped, so all results belong in the digest. No two calls at once share a worker.
  virtual void digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue, unsigned worker) = 0;
};

/// The rest of a slice from one of its stamps on.
FlowSlice part_from_stamp(const Flow& flow, FlowSlice slice, u32 stamp);

/// The rest of a slice from at most two steps before the one that runs this instruction, which counts from 1.
FlowSlice part_near_instruction(const Flow& flow, FlowSlice slice, u64 instruction);

/// Fills `flow.slices`. A slice ends at the first step after about `most_edges`, but not between an edge and its
/// `branch_mark`. These marks stay outside: Context, Gap,
/// Error and End; the start of tracing, if the thread may have run on another cpu meanwhile; and any that
/// `stays_outside` accepts. So slices in order of their first ticks give each thread's steps in order.
void cut_slices(SlicedFlow& flow, const QueueView& queue, u32 most_edges,
                const std::function<bool(const Mark&)>& stays_outside = {});

}  // namespace ptdecode

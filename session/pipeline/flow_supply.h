#pragma once

#include <deque>

#include "auxtrace/merge/sliced_flow.h"
#include "auxtrace/merge/tick_heap.h"
#include "auxtrace/queues/selection.h"
#include "session/pipeline/flow_checkpoint.h"
#include "session/pipeline/workers.h"

namespace ptdecode {

/// Hands out each queue's flows in order, and has the workers decode a few ahead, earliest first.
///
/// A chunk decoded ahead starts from a guess. If that does not match its predecessor's exit it is decoded again, on
/// the calling thread, so the flows are always those of a sequential decode.
class FlowSupply {
 public:
  /// The queues must outlive it, and so must the digester, which may be null. The queues begin at `starts`, if any.
  FlowSupply(BlockCache& cache, const std::vector<Queue>& queues, Selection selection, unsigned jobs,
             Digester* digester, std::span<const FlowOrigin> starts = {});

  /// Null at the queue's end.
  std::shared_ptr<const SlicedFlow> next(u32 queue);

  /// No step of the queue is merged earlier.
  u64 first_tick(u32 queue) const;

  /// Of the flow that was handed out last, and of the one after it.
  const FlowOrigin& last_origin(u32 queue) const { return lanes_[queue].origin; }
  FlowOrigin next_origin(u32 queue) const { return {lanes_[queue].done, lanes_[queue].exit, lanes_[queue].incomplete}; }

  Workers& workers() { return workers_; }

 private:
  class Pool;

  struct Attempt {
    size_t chunk;
    std::shared_ptr<std::shared_ptr<SlicedFlow>> flow;  ///< set by the job, unless there was nothing to guess from
    Workers::Handle job;
  };

  struct Lane {
    size_t done = 0;    ///< chunks handed out or skipped
    size_t issued = 0;  ///< chunks given to workers, handed out or skipped
    std::shared_ptr<const Seam> exit;
    bool incomplete = false;  ///< chunk `done` has been begun
    std::deque<Attempt> attempts;
    FlowOrigin origin;
  };

  std::shared_ptr<SlicedFlow> decode(u32 queue, size_t chunk, const Seam* entry, unsigned worker);
  std::shared_ptr<SlicedFlow> decode_after_skip(u32 queue, size_t chunk);
  std::shared_ptr<SlicedFlow> digested(std::shared_ptr<SlicedFlow> flow, u32 queue, unsigned worker);
  FlowBuilder& builder(unsigned worker);
  std::shared_ptr<SlicedFlow> take_attempt(Lane& lane, size_t chunk);
  void enlist(u32 queue, u64 earliest);
  void decode_ahead();

  const std::vector<Queue>& queues_;
  Selection selection_;
  std::shared_ptr<Pool> pool_;
  std::vector<Lane> lanes_;
  TickHeap waiting_;  ///< queues with a chunk to issue
  size_t attempts_ = 0;
  BlockCache& cache_;
  Digester* digester_;
  std::vector<std::unique_ptr<FlowBuilder>> builders_;
  Workers workers_;  ///< last, so that its threads end first
};

}  // namespace ptdecode

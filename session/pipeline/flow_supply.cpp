#include "session/pipeline/flow_supply.h"

#include <stdexcept>

namespace ptdecode {

/// Flows are reused, because their arrays are large and fresh memory is slow. Consumers can outlive the supply.
class FlowSupply::Pool : public std::enable_shared_from_this<Pool> {
 public:
  std::shared_ptr<SlicedFlow> take() {
    std::unique_ptr<SlicedFlow> flow;
    {
      const std::lock_guard lock(mutex_);
      if (!spare_.empty()) {
        flow = std::move(spare_.back());
        spare_.pop_back();
      }
    }
    return {flow ? flow.release() : new SlicedFlow,
            [pool = shared_from_this()](SlicedFlow* used) { pool->give_back(used); }};
  }

 private:
  void give_back(SlicedFlow* flow) {
    const std::lock_guard lock(mutex_);
    spare_.emplace_back(flow);
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<SlicedFlow>> spare_;
};

FlowSupply::FlowSupply(BlockCache& cache, const std::vector<Queue>& queues, Selection selection, unsigned jobs,
                       Digester* digester, std::span<const FlowOrigin> starts)
    : queues_(queues),
      selection_(std::move(selection)),
      pool_(std::make_shared<Pool>()),
      lanes_(queues.size()),
      cache_(cache),
      digester_(digester),
      workers_(jobs) {
  if (digester != nullptr) digester->prepare(workers_.count());
  builders_.resize(workers_.count());
  for (u32 queue = 0; queue < starts.size(); ++queue) {
    const FlowOrigin& start = starts[queue];
    lanes_[queue] = {start.chunk, start.chunk + size_t{start.begun}, start.seam, start.begun, {}, {}};
  }
  if (workers_.count() == 1) return;
  for (u32 queue = 0; queue < lanes_.size(); ++queue) enlist(queue, 0);
  decode_ahead();
}

u64 FlowSupply::first_tick(u32 queue) const {
  return selection_.next(queue, 0) == Selection::kNone ? 0 : queues_[queue].decoder->start_tick(0);
}

FlowBuilder& FlowSupply::builder(unsigned worker) {
  if (!builders_[worker]) builders_[worker] = std::make_unique<FlowBuilder>(cache_);
  return *builders_[worker];
}

std::shared_ptr<SlicedFlow> FlowSupply::digested(std::shared_ptr<SlicedFlow> flow, u32 queue, unsigned worker) {
  if (digester_ != nullptr) digester_->digest(flow, {queue, queues_[queue].cpu, queues_[queue].context.get()}, worker);
  return flow;
}

std::shared_ptr<SlicedFlow> FlowSupply::decode(u32 queue, size_t chunk, const Seam* entry, unsigned worker) {
  std::shared_ptr<SlicedFlow> flow = pool_->take();
  if (!queues_[queue].decoder->decode(chunk, entry, builder(worker), *flow)) return nullptr;
  return digested(std::move(flow), queue, worker);
}

std::shared_ptr<SlicedFlow> FlowSupply::decode_after_skip(u32 queue, size_t chunk) {
  std::shared_ptr<SlicedFlow> flow = pool_->take();
  if (!queues_[queue].decoder->decode_after_skip(chunk, lanes_[queue].exit.get(), builder(0), *flow)) return nullptr;
  return digested(std::move(flow), queue, 0);
}

void FlowSupply::enlist(u32 queue, u64 earliest) {
  const size_t chunk = selection_.next(queue, lanes_[queue].issued);
  if (chunk != Selection::kNone) waiting_.push({std::max(earliest, queues_[queue].decoder->start_tick(chunk)), queue});
}

void FlowSupply::decode_ahead() {
  const size_t budget = 2 * workers_.count() + 2;
  while (attempts_ < budget && !waiting_.empty()) {
    const auto [tick, queue] = waiting_.pop();
    Lane& lane = lanes_[queue];
    const size_t chunk = selection_.next(queue, lane.issued);
    if (chunk == Selection::kNone) continue;
    auto result = std::make_shared<std::shared_ptr<SlicedFlow>>();
    const auto work = [this, result, queue = queue, chunk](unsigned worker) {
      *result = decode(queue, chunk, nullptr, worker);
    };
    lane.attempts.push_back({chunk, result, workers_.submit(Workers::Priority::Ahead, work)});
    lane.issued = chunk + 1;
    ++attempts_;
    enlist(queue, tick);
  }
}

std::shared_ptr<SlicedFlow> FlowSupply::take_attempt(Lane& lane, size_t chunk) {
  lane.issued = std::max(lane.issued, chunk + 1);
  if (lane.attempts.empty() || lane.attempts.front().chunk != chunk) return nullptr;
  const Attempt attempt = std::move(lane.attempts.front());
  lane.attempts.pop_front();
  --attempts_;
  decode_ahead();
  workers_.wait(attempt.job);
  return std::move(*attempt.flow);
}

std::shared_ptr<const SlicedFlow> FlowSupply::next(u32 queue) {
  Lane& lane = lanes_[queue];
  size_t chunk = lane.incomplete ? lane.done : selection_.next(queue, lane.done);
  if (chunk == Selection::kNone) return nullptr;

  std::shared_ptr<SlicedFlow> flow = lane.incomplete ? nullptr : take_attempt(lane, chunk);
  // After skipped chunks there is no exit to confirm a guess. Go back to the nearest chunk that can do without one.
  for (; chunk > lane.done; selection_.add(queue, --chunk)) {
    flow = decode_after_skip(queue, chunk);
    if (flow) break;
  }
  const bool follows = chunk == lane.done;
  if (flow && follows && flow->entry && !(lane.exit && lane.exit->matches(*flow->entry))) flow.reset();
  if (!flow) flow = decode(queue, chunk, lane.exit.get(), 0);
  if (!flow) throw std::logic_error("a decoder refused to go on from its own state");

  lane.origin = {chunk, flow->entry ? flow->entry : lane.exit, true};
  lane.exit = flow->exit;
  lane.incomplete = !flow->complete;
  lane.done = flow->complete ? chunk + 1 : chunk;
  return flow;
}

}  // namespace ptdecode

#include "session/pipeline/flow_resumer.h"

namespace ptdecode {

FlowResumer::FlowResumer(const FlowCheckpoint& from, size_t queues) : reached_(from), repeats_(from.steps) {
  reached_.origins.resize(queues);
  reached_.steps.resize(queues);
  repeats_.resize(queues);
}

const Step* FlowResumer::next(Merge& merge, const FlowSupply& supply) {
  while (const Step* step = merge.next()) {
    if (step->kind == Step::Kind::Record) return step;
    const u32 queue = step->queue;
    if (repeats_[queue] != 0) {
      --repeats_[queue];
      continue;
    }
    if (reached_.steps[queue]++ == 0) reached_.origins[queue] = supply.last_origin(queue);
    if (step->kind == Step::Kind::Mark && step->mark->kind == MarkKind::End) {
      reached_.origins[queue] = supply.next_origin(queue);
      reached_.steps[queue] = 0;
    }
    reached_.tick = std::max(reached_.tick, step->time);
    if (!reached_.window) return step;
    if (reached_.tick > reached_.window->last_tick) break;
    if (is_in_window(*step)) return step;
  }
  return nullptr;
}

bool FlowResumer::is_in_window(const Step& step) const {
  // A gap concerns every thread of its queue, whichever is running.
  if (step.kind == Step::Kind::Mark && step.mark->kind == MarkKind::Gap) return true;
  const std::map<i32, u64>& first_ticks = reached_.window->first_ticks;
  const auto first = first_ticks.find(step.stretch.layout->task().tid);
  return first == first_ticks.end() || reached_.tick >= first->second;
}

}  // namespace ptdecode

#include "auxtrace/samples/period.h"

namespace ptdecode {

void Period::begin(const Flow& flow, Blocks blocks) {
  flow_ = &flow;
  blocks_ = blocks;
  at_ = {flow.marks.data()};
  last_ = 0;
}

/// Whether the instruction before the mark is the last before a break, and has no sample yet.
bool Period::samples_at(const Mark& mark) const {
  return samples_breaks_ && ((mark.traits & kStopped) != 0 || mark.kind == MarkKind::Error) &&
         mark.instructions > last_;
}

void Period::run_to(u32 position) {
  now_ += position - at_.position;
  at_.position = position;
}

u64 Period::next_by_count() {
  while (samples_breaks_ && at_.mark->kind != MarkKind::End && !samples_at(*at_.mark)) ++at_.mark;
  if (samples_at(*at_.mark) && at_.mark->instructions - at_.position < length_ - now_) {
    now_ = 0;
    return at_.position = at_.mark->instructions;
  }
  const u32 end = flow_->marks.back().instructions;
  if (length_ - now_ > end - at_.position) {
    run_to(end);
    return kNever;
  }
  at_.position += length_ - now_;
  now_ = 0;
  return at_.position;
}

// One sample for each multiple of the period that the time passes, but none for the time while tracing was off: the
// first multiple after that only sets the phase.
Period::Wait Period::wait() {
  const u64 time = now_ + (running_ ? 0 : 1);
  const u64 multiple = time & ~(length_ - 1);
  if (multiple < sampled_) return {length_, false};
  if (multiple == sampled_) return {multiple + length_ - time, true};
  if (running_) return {1, true};
  sampled_ = multiple;
  running_ = true;
  return {multiple + length_ - time, false};
}

u32 Period::next_branch(u32 end) {
  for (;; ++at_.edge) {
    const Block& block = blocks_[flow_->edges[at_.edge]];
    const u32 after = at_.edge_position + block.count;
    if (after >= end || (after > at_.position && block.kind != BranchKind::None)) return std::min(after, end);
    at_.edge_position = after;
  }
}

bool Period::sample_before(u32 end) {
  while (at_.position < end) {
    const Wait due = wait();
    const u32 limit = due.firm || due.instructions > end - at_.position ? end : next_branch(end);
    if (due.instructions <= limit - at_.position) {
      run_to(at_.position + due.instructions);
      sampled_ = std::max(now_ & ~(length_ - 1), sampled_ + length_);
      return true;
    }
    run_to(limit);
  }
  return false;
}

u64 Period::next_by_time() {
  for (;;) {
    while (at_.mark->kind == MarkKind::Context) ++at_.mark;
    const Mark& mark = *at_.mark;
    for (; at_.clock < mark.clocks; ++at_.clock) {
      const Clock& clock = flow_->clocks[at_.clock];
      if (sample_before(clock.instructions)) return at_.position;
      now_ = clock.tick;
      at_.edge = clock.edge;
      at_.edge_position = clock.instructions;
    }
    if (sample_before(mark.instructions) || samples_at(mark)) return at_.position;
    if (mark.kind == MarkKind::End) return kNever;
    if ((mark.traits & kStopped) != 0) {
      running_ = false;
    } else if (mark.kind == MarkKind::Arrival) {
      wait();
    }
    at_.edge = mark.edge;
    at_.edge_position = mark.instructions;
    ++at_.mark;
  }
}

}  // namespace ptdecode

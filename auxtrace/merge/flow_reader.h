#pragma once

#include <algorithm>

#include "auxtrace/merge/step.h"

namespace ptdecode {

/// Cuts one queue's flows into steps.
class FlowReader {
 public:
  FlowReader(Blocks blocks, u32 queue, i32 cpu) : blocks_(blocks) {
    step_.queue = queue;
    step_.cpu = cpu;
  }

  /// The queue's next flow. Each of `slices`, which must be the flow's own, comes as one step.
  void open(std::shared_ptr<const Flow> flow, std::span<const FlowSlice> slices = {}) {
    flow_ = std::move(flow);
    go_to({});
    slices_ = slices;
    await_slice();
  }

  /// Stands before the first step of a slice, which is read step by step.
  void open_at(std::shared_ptr<const Flow> flow, const FlowSlice& slice, u64 cycle_base) {
    flow_ = std::move(flow);
    go_to(slice.begin);
    step_.stretch.layout = slice.layout;
    step_.cycle_base = cycle_base;
  }

  void close() {
    if (flow_) step_.cycle_base += flow_->cycle_base_step;
    flow_.reset();
    mark_ = nullptr;
  }

  /// False at the end of the flow, or if none is open.
  bool advance() {
    has_step_ = mark_ != nullptr;
    if (!has_step_) return false;
    step_.flow = &flow_;
    if (edge_ >= slice_edge_ && read_slice()) return true;
    read_step();
    return true;
  }

  /// The step is a Slice: the steps in it come next after all.
  void enter_slice() {
    step_.time = step_.slice->begin.time;
    entered_ = true;
  }

  /// Passes over the next steps for as long as each runs from one stamp to another, whose index is below `end`. Returns
  /// their first stamps.
  std::span<const Stamp> pass_stamped_steps(u32 end) {
    const Stamp* const limit = flow_->stamps.data() + end;
    if (!at_stamp_ || stamp_ >= limit) return {};
    const Stamp* const first = stamp_;
    stamp_ = std::ranges::lower_bound(first, limit, mark_->edge, {}, &Stamp::edge) - 1;
    edge_ = stamp_->edge;
    instructions_ = stamp_->instructions;
    return {first, stamp_};
  }

  bool is_at(const Bookmark& place) const {
    return edge_ == place.edge && mark_ == flow_->marks.data() + place.mark && at_stamp_ == place.at_stamp;
  }

  bool has_step() const { return has_step_; }
  const Step& step() const { return step_; }

  /// Where the step belongs in the merge. Unlike its time, this never falls.
  u64 tick() const { return tick_; }

 private:
  static constexpr u32 kNoSlice = ~u32{0};

  void go_to(const Bookmark& place) {
    mark_ = flow_->marks.data() + place.mark;
    stamp_ = flow_->stamps.data() + place.stamp;
    edge_ = place.edge;
    instructions_ = place.instructions;
    at_stamp_ = place.at_stamp;
    step_.stretch.ambient = place.ambient;
    step_.time = place.time;
  }

  void await_slice() { slice_edge_ = slices_.empty() ? kNoSlice : slices_.front().begin.edge; }

  /// Moves past the slice that was the last step, if any. Returns whether another is the next step.
  bool read_slice() {
    if (step_.kind == Step::Kind::Slice) {
      if (!entered_) {
        go_to(step_.slice->end);
        tick_ = std::max(tick_, step_.slice->last_tick);
      }
      slices_ = slices_.subspan(1);
      await_slice();
    }
    if (slices_.empty() || !is_at(slices_.front().begin)) return false;
    step_.kind = Step::Kind::Slice;
    step_.slice = slices_.data();
    step_.time = step_.slice->first_tick;
    tick_ = std::max(tick_, step_.time);
    entered_ = false;
    return true;
  }

  void read_step() {
    if (mark_->edge == edge_) {
      read_mark();
    } else {
      read_edges();
    }
    tick_ = std::max(tick_, step_.time);
  }

  void read_mark() {
    const Mark& mark = *mark_;
    mark_ = mark.kind == MarkKind::End ? nullptr : mark_ + 1;
    if (mark.kind == MarkKind::Context) {
      step_.stretch.layout = &flow_->layouts[mark.payload];
      tick_ = std::max(tick_, mark.addr);
    }
    step_.kind = Step::Kind::Mark;
    step_.mark = &mark;
    step_.time = mark.time;
    step_.stretch.ambient = mark.ambient;
    at_stamp_ = false;
  }

  // A stamped edge right after a mark first gets an empty stretch: all but its branch ran at the earlier time.
  void read_edges() {
    Stretch& stretch = step_.stretch;
    step_.kind = Step::Kind::Edges;
    step_.stamp = at_stamp_ ? stamp_++ : nullptr;
    if (at_stamp_) step_.time = step_.stamp->time;
    step_.instructions_before = instructions_;
    stretch.begin = flow_->edges.data() + edge_;

    at_stamp_ = stamp_ != flow_->stamps.data() + flow_->stamps.size() && stamp_->edge < mark_->edge;
    edge_ = at_stamp_ ? stamp_->edge : mark_->edge;
    instructions_ = at_stamp_ ? stamp_->instructions : mark_->instructions;
    stretch.end = flow_->edges.data() + edge_;
    stretch.exit = at_stamp_ ? stretch.layout->address(blocks_[*stretch.end]) : mark_->at;
    step_.instructions_through = instructions_ + (at_stamp_ ? blocks_[*stretch.end].count - 1 : 0);
    step_.mark = at_stamp_ ? nullptr : mark_;
  }

  Blocks blocks_;
  std::shared_ptr<const Flow> flow_;
  const Mark* mark_ = nullptr;
  const Stamp* stamp_ = nullptr;
  u32 edge_ = 0;
  u32 instructions_ = 0;
  std::span<const FlowSlice> slices_;  ///< those not yet passed
  u32 slice_edge_ = kNoSlice;          ///< where the first begins
  bool entered_ = false;
  bool at_stamp_ = false;
  bool has_step_ = false;
  u64 tick_ = 0;
  Step step_;
};

/// Calls `visit` for each step of a slice, on any thread. Their `cycle_base` is 0.
template <class Visit>
void for_each_step(std::shared_ptr<const Flow> flow, const FlowSlice& slice, Blocks blocks, const QueueView& queue,
                   Visit&& visit) {
  FlowReader reader(blocks, queue.index, queue.cpu);
  reader.open_at(std::move(flow), slice, 0);
  while (!reader.is_at(slice.end) && reader.advance()) visit(reader.step());
}

}  // namespace ptdecode

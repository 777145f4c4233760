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

  void open(std::shared_ptr<const Flow> flow) {
    flow_ = std::move(flow);
    mark_ = flow_->marks.data();
    stamp_ = flow_->stamps.data();
    edge_ = 0;
    instructions_ = 0;
  }

  void close() {
    flow_.reset();
    mark_ = nullptr;
  }

  /// False at the end of the flow, or if none is open.
  bool advance() {
    has_step_ = mark_ != nullptr;
    if (!has_step_) return false;
    step_.flow = &flow_;
    if (mark_->edge == edge_) {
      read_mark();
    } else {
      read_edges();
    }
    tick_ = std::max(tick_, step_.time);
    return true;
  }

  bool has_step() const { return has_step_; }
  const Step& step() const { return step_; }

  /// Where the step belongs in the merge. Unlike its time, this never falls.
  u64 tick() const { return tick_; }

 private:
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
  bool at_stamp_ = false;
  bool has_step_ = false;
  u64 tick_ = 0;
  Step step_;
};

}  // namespace ptdecode

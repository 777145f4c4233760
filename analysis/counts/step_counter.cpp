#include "analysis/counts/step_counter.h"

#include <utility>

namespace ptdecode::counts {
namespace {

constexpr u16 kNotNear = kSyscallRet | kAsync | kInterrupt | kTxAbort | kVmEntry | kVmExit;

}  // namespace

StepCounter::StepCounter(Session& session, const DecodeOptions& decode, const SampleFilter& filter)
    : decode_(decode),
      filter_(filter),
      traits_(session.traits({})),
      symbolizer_(session.timeline()),
      kernel_start_(session.timeline().kernel_start()),
      blocks_(session.blocks().blocks()),
      tally_(session.blocks(), session.timeline()) {}

void StepCounter::take(const Step& step) {
  if (step.queue != queue_) {
    hand_over();
    stitches_.emplace_back(stitch::Queue{step.queue});
    queue_ = step.queue;
    layout_ = nullptr;
    stitcher_has_open_ = true;
  }
  if (step.kind == Step::Kind::Mark) {
    take_mark(step);
  } else if (step.stretch.begin != step.stretch.end) {
    take_edges(step);
  }
}

std::vector<Stitch> StepCounter::finish_steps() {
  hand_over();
  queue_ = kNoQueue;
  return std::exchange(stitches_, {});
}

void StepCounter::take_edges(const Step& step) {
  const Stretch& stretch = step.stretch;
  if (stretch.layout != layout_) {
    hand_over();
    layout_ = stretch.layout;
    stitches_.emplace_back(stitch::Thread{thread_key(layout_->task(), step.cpu), layout_->task().life});
  }
  // Most of the trace around a time that is not chosen is not even decoded.
  if (!selects_time(decode_, traits_, step)) return break_thread(true);
  if (!passes_task(step)) return break_thread(false);
  if (filter_.tests_code()) return take_filtered(step);
  for (const Edge* edge = stretch.begin; edge != stretch.end; ++edge) {
    BlockId first = arrive(step, *edge);
    edge = count_inner(edge, stretch.end - 1, first);
    depart(step, edge, first);
  }
}

void StepCounter::take_filtered(const Step& step) {
  const Stretch& stretch = step.stretch;
  for (const Edge* edge = stretch.begin; edge != stretch.end; ++edge) {
    if (passes_code(stretch.layout->task(), stretch.layout->branch_address(blocks_[*edge]))) {
      depart(step, edge, arrive(step, *edge));
    } else {
      close();
    }
  }
}

void StepCounter::take_mark(const Step& step) {
  const Mark& mark = *step.mark;
  if (mark.kind == MarkKind::Branch) {
    if (step.branching_edge() == nullptr) take_branch(step);  // otherwise `depart` has seen to it
  } else if (mark.kind == MarkKind::Gap) {
    break_thread(true);
  } else if (mark.kind == MarkKind::Error) {
    const bool unread = lacks_code(static_cast<ErrorCode>(mark.payload));
    // A kernel or a guest that cannot be read is like one that is not traced.
    const bool is_other = mark.ip >= kernel_start_ || step.stretch.layout->task().machine != kHost;
    unread&& is_other ? pause() : break_thread(!unread);
  }
}

/// For a branch that no edge made.
void StepCounter::take_branch(const Step& step) {
  const Mark& mark = *step.mark;
  if ((mark.flags & kAsync) != 0 && mark.ip != 0) learn_target(mark.ip);
  if ((mark.flags & kNotNear) != 0) return leave_far(mark.flags);
  if (mark.length == 0 || (mark.flags & kBranch) == 0) return pause();

  // The trace lists this branch, but the way to it is unknown.
  close();
  const Task& task = step.stretch.layout->task();
  if (!selects_time(decode_, traits_, step)) return break_thread(true);
  if (passes_task(step) && passes_code(task, mark.ip))
    tally_.add_lone_branch(task.space, mark.ip, mark.addr, mark.flags);
}

bool StepCounter::passes_task(const Step& step) const {
  return (decode_.cpus.empty() || selects_cpu(decode_, step.cpu)) &&
         (!filter_.tests_task() || filter_.passes_task(step.stretch.layout->task()));
}

bool StepCounter::passes_code(const Task& task, u64 address) {
  return !filter_.tests_code() || filter_.passes_code(address, symbolizer_.resolve(task, address));
}

/// Returns the first block of the range to which `edge` belongs, or kArrived if only the stitcher can tell.
BlockId StepCounter::arrive(const Step& step, Edge edge) {
  const u64 address = step.stretch.layout->address(blocks_[edge]);
  if (!open_ || open_.next != address) {
    hand_over();
    stitches_.emplace_back(stitch::Arrive{address, edge.block()});
    stitcher_has_open_ = false;
    return stitch::kArrived;
  }
  paused_ = false;
  if (!open_.taken) return open_.first;
  end_range(open_.first, open_.last, edge.block());
  return edge.block();
}

/// As RangeTable::add_edges, but `first` may be kArrived.
const Edge* StepCounter::count_inner(const Edge* edge, const Edge* final, BlockId& first) {
  if (first == stitch::kArrived) {
    edge = std::find_if(edge, final, [](Edge each) { return each.taken(); });
    if (edge == final || is_far(blocks_[*edge].kind)) return edge;
    end_range(first, edge[0].block(), edge[1].block());
    first = (++edge)->block();
  }
  return tally_.ranges().add_edges(edge, final, first);
}

/// Leaves the range open after `edge`. A far branch does not end it, but interrupts it.
void StepCounter::depart(const Step& step, const Edge* edge, BlockId first) {
  const Block& block = blocks_[*edge];
  const BranchOutcome outcome = step.outcome(blocks_, edge);
  const bool far = is_far(block.kind) || (outcome.flags & kNotNear) != 0;
  const bool taken = outcome.taken && !far;
  const u64 next = taken ? outcome.to : step.stretch.layout->address(block) + block.size;
  open_ = {first, edge->block(), taken, next, step.stretch.layout->task().space};
  if (outcome.taken && far) leave_far(outcome.flags);
}

void StepCounter::end_range(BlockId first, BlockId last, BlockId target) {
  if (first == stitch::kArrived) {
    stitches_.emplace_back(stitch::End{last, target});
  } else {
    tally_.ranges().add(first, last, target);
  }
}

void StepCounter::learn_target(u64 address) {
  if (stitcher_has_open_) stitches_.emplace_back(stitch::Target{address});
  if (!paused_) open_.learn_target(address);
}

void StepCounter::leave_far(u16 flags) { (flags & (kReturn | kTxAbort)) != 0 ? close() : pause(); }

void StepCounter::pause() {
  paused_ = static_cast<bool>(open_);
  if (std::exchange(stitcher_has_open_, false)) stitches_.emplace_back(stitch::Pause{});
}

void StepCounter::close() {
  if (paused_) return;
  if (open_.first == stitch::kArrived) hand_over();
  tally_.close(open_);
  if (std::exchange(stitcher_has_open_, false)) stitches_.emplace_back(stitch::Close{});
}

void StepCounter::break_thread(bool all_threads) {
  hand_over();
  stitcher_has_open_ = false;
  if (auto* last = stitches_.empty() ? nullptr : std::get_if<stitch::Break>(&stitches_.back())) {
    last->all_threads |= all_threads;
  } else {
    stitches_.emplace_back(stitch::Break{all_threads});
  }
}

/// Passes the open range on to the stitcher.
void StepCounter::hand_over() {
  if (!open_) return;
  stitches_.emplace_back(stitch::Open{std::exchange(open_, {})});
  stitcher_has_open_ = !paused_;
  if (std::exchange(paused_, false)) stitches_.emplace_back(stitch::Pause{});
}

}  // namespace ptdecode::counts

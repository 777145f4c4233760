#include "analysis/stacks/step_follower.h"

#include <algorithm>
#include <utility>

namespace ptdecode {
namespace {

/// The tick that the trace tells next after a step of edges.
u64 end_tick(const Step& step) {
  if (step.mark != nullptr) {
    const MarkKind kind = step.mark->kind;
    const bool begins = kind == MarkKind::Branch && (step.mark->flags & kTraceBegin) != 0;
    return begins || kind == MarkKind::Error || kind == MarkKind::Gap ? step.time : step.mark->time;
  }
  if (step.stamp != nullptr) return step.stamp[1].time;
  const Flow& flow = **step.flow;
  return std::ranges::lower_bound(flow.stamps, step.stretch.end - flow.edges.data(), {}, &Stamp::edge)->time;
}

void add_to_trail(const Stack& stack, Edge edge, unsigned first, unsigned count, u64 time) {
  if (stack.trail().wanted && stack.running()) stack.trail().add(edge.block(), first, count, time);
}

}  // namespace

/// Spreads the time of a stretch evenly over its instructions, and charges it to a thread bit by bit. `done` counts the
/// stretch's instructions so far.
class StepFollower::Pace {
 public:
  Pace(ThreadTracker& thread, u64 time, u32 instructions)
      : thread_(thread),
        start_(thread.thread().now),
        time_(time),
        rate_(static_cast<double>(time) / std::max<u32>(instructions, 1)),
        told_(-std::exchange(thread.thread().charged_ahead, 0)) {}

  void run_to(u32 done) { run(done, elapsed(done)); }

  /// The time since the last call, for the observers of single blocks.
  u64 untold(u32 done) { return elapsed(done) - std::exchange(told_, elapsed(done)); }

  /// The rest of the time is that of the next block, whose branch has the next stamp.
  void finish(u32 done) {
    run(done, time_);
    thread_.thread().charged_ahead = time_ - elapsed(done);
  }

 private:
  u64 elapsed(u32 done) const { return std::min(time_, static_cast<u64>(static_cast<i64>(rate_ * done))); }

  void run(u32 done, u64 elapsed) {
    thread_.run(done - charged_, start_ + elapsed);
    charged_ = done;
  }

  ThreadTracker& thread_;
  u64 start_;
  u64 time_;
  double rate_;
  u64 told_;
  u32 charged_ = 0;
};

void StepFollower::arrive(const Step& step, const Target& start, u64 tick, ThreadTracker& thread) {
  pool_.flow = step.flow->get();
  pool_.layout = step.stretch.layout;
  TracedThread& traced = thread.thread();
  const u64 now = time_of(tick, traced);
  if (!thread.connected()) {
    thread.resume(start, now);
  } else {
    thread.run(0, traced.now != 0 ? now : 0);
    thread.go_on_at(start);
  }
  if (traits_.timed && traced.first == 0) traced.first = traced.now = now;
}

/// Runs a block that has parts, and comes after so many instructions of its stretch.
void StepFollower::run_parts(const Edge* edge, const Layout& layout, u32 before, Pace& pace, ThreadTracker& thread) {
  const Block& block = code_.blocks()[*edge];
  const u64 address = layout.address(block);
  for (const BlockPart* part = code_.parts(*edge);; ++part) {
    thread.go_on_at(part->target(address));
    const unsigned end = part->last ? block.count : part[1].first;
    pace.run_to(before + end);
    if (code_.detail().trails) [[unlikely]] {
      add_to_trail(thread.stack(), *edge, part->first, end - part->first, pace.untold(before + end));
    } else if (code_.detail().every_block) [[unlikely]] {
      const u64 time = pace.untold(before + end);
      for (StackObserver* observer : pool_.observers) {
        observer->execute(thread.stack(), layout, *edge, part->first, end - part->first, time);
      }
    }
    if (part->last) return;
  }
}

void StepFollower::follow_edges(const Step& step, ThreadTracker& thread) {
  code_.detail().trails ? follow_stretch<true>(step, thread) : follow_stretch<false>(step, thread);
}

template <bool kTrails>
void StepFollower::follow_stretch(const Step& step, ThreadTracker& thread) {
  const Layout& layout = *step.stretch.layout;
  const Blocks blocks = code_.blocks();
  const Edge* edge = step.stretch.begin;
  const Edge* const last = step.stretch.end - 1;
  Site site = code_.site(*edge, layout);
  arrive(step, code_.target(edge, site, layout.address(blocks[*edge])), step.time, thread);

  const TracedThread& traced = thread.thread();
  const u32 instructions = step.instructions_through - step.instructions_before;
  const u64 time = !traits_.timed ? instructions : traced.now == 0 ? 0 : time_of(end_tick(step), traced) - traced.now;
  Pace pace(thread, time, instructions);
  u32 done = 0;

  const auto pass = [&] {
    if (kTrails) add_to_trail(thread.stack(), *edge, 0, site.count, pace.untold(done));
  };
  // Runs the edge's block, which `done` already includes, and returns the address after it.
  const auto complete = [&] {
    if (site.has_parts) {
      run_parts(edge, layout, done - site.count, pace, thread);
    } else {
      pass();
      pace.run_to(done);
    }
    return layout.address(blocks[*edge]) + blocks[*edge].size;
  };
  const auto has_work = [&](Site next) {
    return ((site.stops >> static_cast<int>(edge->taken()) & 1) | (next.scope ^ site.scope)) != 0;
  };
  const auto follow = [&](u64 after, const Target& to) {
    const bool only_jumps =
        site.transfer == Transfer::Jump || (site.transfer == Transfer::IndirectJump && !site.may_return &&
                                            to.function == thread.stack().real_top().function);
    edge->taken() && !only_jumps ? thread.follow(site.transfer, after, to) : thread.go_on_at(to);
  };

  // Unless a mark comes first, the flow's next edge tells where the last one went.
  for (const Edge* const end = step.mark == nullptr ? last + 1 : last; edge != end; ++edge) {
    done += site.count;
    const Site next = code_.site(edge[1], layout);
    if (has_work(next)) {
      const u64 after = complete();
      follow(after, code_.target(edge + 1, next, layout.address(blocks[edge[1]])));
    } else if (!traits_.timed && edge == last) {
      complete();
    } else {
      pass();
    }
    site = next;
  }

  if (step.mark != nullptr) {
    done += site.count;
    const u64 after = complete();
    if (edge->taken() && step.stretch.exit == 0) {
      thread.stop_in_branch(site.transfer, after);
    } else if (edge->taken()) {
      Target to = target_at(step, step.stretch.exit);
      to.edge = edge + 1;
      follow(after, to);
    }
  }
  if (traits_.timed) pace.finish(done);
}

/// The host goes on wherever it told the processor to, with the stack that it had. A guest goes on where it stopped.
void StepFollower::leave_side(const Step& step, ThreadTracker& thread) {
  const Mark& mark = *step.mark;
  if (step.branching_edge() != nullptr) return thread.stop_in_branch(Transfer::Jump, mark.ip + mark.length);
  if (thread.connected()) thread.go_on_at(target_at(step, mark.ip));
  thread.stop(mark.ip);
}

void StepFollower::arrive_across(const Target& to, const Mark& mark, u64 now, ThreadTracker& thread) const {
  // The host may have emulated an instruction. If the guest goes on anywhere else, it was given an interrupt.
  constexpr u64 kLongestInstruction = 15;
  ThreadTracker::Presence presence = thread.presence();
  if ((mark.flags & kVmEntry) != 0 && !presence.connected && presence.expected != 0) {
    const bool goes_on = to.address - presence.expected <= kLongestInstruction;
    if (goes_on || (to.entry && to.address >= kernel_start_))
      presence.cut_branch = goes_on ? Transfer::Jump : Transfer::Trap;
    thread.set_presence(presence);
  }
  thread.resume(to, now);
}

void StepFollower::follow_branch(const Step& step, ThreadTracker& thread) {
  const Mark& mark = *step.mark;
  pool_.flow = step.flow->get();
  pool_.layout = step.stretch.layout;
  const u64 now = time_of(step.time, thread.thread());
  const bool ends = (mark.flags & kTraceEnd) != 0;
  const bool lists_branches = traits_.format->lists_branches;
  const u64 next = mark.ip + mark.length;
  const auto destination = [&] {
    Target to = target_at(step, mark.addr);
    to.edge = pool_.flow->edges.data() + mark.edge;
    return to;
  };

  if ((mark.flags & (kVmEntry | kVmExit)) != 0 && (mark.ip == 0 || mark.addr == 0)) [[unlikely]] {
    return mark.ip == 0 ? arrive_across(destination(), mark, now, thread) : leave_side(step, thread);
  }
  if ((mark.flags & kTraceBegin) != 0 || (mark.flags == 0 && mark.ip >= kernel_start_)) {
    thread.stop(lists_branches ? mark.at : 0);
    if (mark.addr != 0) thread.resume(destination(), now);
    if (ends) thread.stop(mark.addr);
    return;
  }
  if (mark.flags == 0 || mark.ip == 0) return;  // in code that could not be read

  const Edge* const edge = step.branching_edge();
  if (!thread.connected()) {
    thread.resume(target_at(step, mark.ip), now);
  } else if (lists_branches && mark.at != mark.ip) {
    thread.reappear(target_at(step, mark.ip));
  } else if (edge == nullptr) {
    thread.go_on_at(target_at(step, mark.ip));
  }

  Transfer transfer = transfer_of(mark.flags);
  if (edge != nullptr) {  // its code tells more than the flags
    const Transfer by_code = code_.site(*edge, *step.stretch.layout).transfer;
    if (by_code == Transfer::IndirectJump || by_code >= Transfer::FalseCall) transfer = by_code;
  }
  if (mark.addr != 0 && !(ends && transfer == Transfer::Trap)) {
    thread.follow(transfer, next, destination());
    if (ends) thread.stop(mark.addr);
  } else if (transfer == Transfer::Trap || edge == nullptr) {
    thread.stop(next);
  } else {
    thread.stop_in_branch(transfer, next);
  }
}

}  // namespace ptdecode

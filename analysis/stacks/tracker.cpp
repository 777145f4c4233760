#include "analysis/stacks/tracker.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace ptdecode {
namespace {

TraceTraits traits_with_calls(const Session& session) {
  const TraceTraits traits = session.traits({});
  if (!traits.has_trace()) {
    throw CannotAnswer("the recording has no Intel PT, Intel BTS or CoreSight trace, so its calls are unknown");
  }
  if (!traits.walks_code) throw CannotAnswer("the trace has no branches or no TNT packets, so its calls are unknown");
  return traits;
}

FlowOptions flow_options(const DecodeOptions& decode, const TraceTraits& traits) {
  FlowOptions options{decode};
  options.needs_all_cpus = true;
  if (traits.timed) {  // otherwise records have no place among the trace
    options.record_types =
        1 << PERF_RECORD_FORK | 1 << PERF_RECORD_EXIT | 1 << PERF_RECORD_SWITCH | 1 << PERF_RECORD_SWITCH_CPU_WIDE;
  }
  return options;
}

/// The idle task and the unknown one are a thread on each queue.
i64 key_of(const Task& task, u32 queue) { return task.tid > 0 ? task.tid : (i64{queue} + 1) << 32 | (task.tid & 1); }

/// Spreads the time of a stretch evenly over its instructions, and charges it to a thread bit by bit.
class Pace {
 public:
  Pace(ThreadTracker& thread, u64 time, u32 instructions)
      : thread_(thread),
        start_(thread.thread().now),
        time_(time),
        rate_(static_cast<double>(time) / std::max<u32>(instructions, 1)) {}

  void run_to(u32 done) { run(done, std::min(time_, static_cast<u64>(static_cast<i64>(rate_ * done)))); }
  void finish(u32 done) { run(done, time_); }

 private:
  void run(u32 done, u64 elapsed) {
    thread_.run(done - charged_, start_ + elapsed);
    charged_ = done;
  }

  ThreadTracker& thread_;
  u64 start_;
  u64 time_;
  double rate_;
  u32 charged_ = 0;
};

}  // namespace

StackTracker::StackTracker(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter)
    : session_(session),
      decode_(decode),
      filter_(session, filter),
      traits_(traits_with_calls(session)),
      blocks_(session.blocks().blocks()),
      functions_(names, session.timeline(), blocks_, filter_),
      cursor_(session, flow_options(decode, traits_)),
      lanes_(cursor_.queue_count()) {
  if (!timed() && !decode_.times.empty()) {
    session.warn("the trace has no timestamps, so all of it is used, whatever the times chosen");
    decode_.times.clear();
  }
}

void StackTracker::run(std::vector<StackObserver*> observers, const std::function<void(const Stretch&)>& visit) {
  pool_.observers = std::move(observers);
  while (const Step* step = cursor_.next()) {
    if (step->kind == Step::Kind::Record) {
      take_record(session_.data().record(step->record));
    } else if (step->kind == Step::Kind::Mark) {
      take_mark(*step);
    } else if (step->stretch.begin != step->stretch.end) {
      take_edges(*step, enter(*step));
      if (visit && selected_) visit(step->stretch);
    }
  }
  for (Thread& thread : threads_) thread.tracker.finish();
}

StackTracker::Thread& StackTracker::thread_of(i64 key) {
  Thread*& thread = by_key_[key];
  if (thread == nullptr) thread = &threads_.emplace_back(pool_, decode_.times, static_cast<u32>(threads_.size()));
  return *thread;
}

ThreadTracker& StackTracker::enter(const Step& step) {
  const Task& task = step.stretch.layout->task();
  Lane& lane = lanes_[step.queue];
  if (lane.thread == nullptr || lane.thread->tracker.thread().task.tid != task.tid) {
    // With the kernel traced, one thread follows another without a stop.
    if (lane.thread != nullptr && lane.thread->queue == step.queue) lane.thread->switched_out = true;
    lane.thread = &thread_of(key_of(task, step.queue));
  }
  Thread& thread = *lane.thread;
  ThreadTracker& tracker = thread.tracker;
  TracedThread& traced = tracker.thread();
  const bool met = std::exchange(thread.met, true);
  if (!met || traced.task != task) {
    if (met && traced.task.life != task.life) tracker.finish();
    traced.task = task;
    thread.passes = filter_.passes_task(task);
  }
  if (thread.breaks_seen != breaks_) {
    const Lane& before = lanes_[met ? thread.queue : step.queue];
    if (std::max(lane.last_gap, before.last_gap) > thread.breaks_seen) tracker.finish();
    if (std::max(lane.last_error, before.last_error) > thread.breaks_seen) tracker.doubt();
    thread.breaks_seen = breaks_;
  }
  const bool moved = std::exchange(thread.queue, step.queue) != step.queue;
  traced.cpu = step.cpu;
  tracker.select(selected_ = thread.passes && selects(decode_, traits_, step));
  if (std::exchange(thread.switched_out, false) || moved) tracker.come_back(time_of(step.time, traced));
  return tracker;
}

/// A thread's time never runs backward, although that of a trace can.
u64 StackTracker::time_of(u64 tick, const TracedThread& thread) const {
  return timed() && tick != 0 ? std::max(traits_.conversion.to_ns(tick), thread.now) : thread.now;
}

/// The tick that the trace tells next.
u64 StackTracker::end_time(const Step& step) const {
  if (step.mark != nullptr) {
    const MarkKind kind = step.mark->kind;
    const bool begins = kind == MarkKind::Branch && (step.mark->flags & kTraceBegin) != 0;
    return begins || kind == MarkKind::Error || kind == MarkKind::Gap ? step.time : step.mark->time;
  }
  if (step.stamp != nullptr) return step.stamp[1].time;
  const Flow& flow = **step.flow;
  return std::ranges::lower_bound(flow.stamps, step.stretch.end - flow.edges.data(), {}, &Stamp::edge)->time;
}

void StackTracker::take_edges(const Step& step, ThreadTracker& thread) {
  const Layout& layout = *step.stretch.layout;
  const Blocks blocks = blocks_;
  const Edge* edge = step.stretch.begin;
  const Edge* const last = step.stretch.end - 1;
  Site site = functions_.site(*edge, layout);

  const TracedThread& traced = thread.thread();
  const u64 start = time_of(step.time, traced);
  if (!thread.connected()) {
    thread.resume({site, layout.address(blocks[*edge])}, start);
  } else {
    thread.run(0, traced.now != 0 ? start : 0);
    if (site.function != thread.function()) thread.follow(Transfer::Jump, 0, {site, layout.address(blocks[*edge])});
  }
  if (timed() && traced.first == 0) thread.thread().first = thread.thread().now = start;

  const u32 instructions = step.instructions_through - step.instructions_before;
  const u64 time = !timed() ? instructions : start == 0 ? 0 : time_of(end_time(step), traced) - start;
  Pace pace(thread, time, instructions);
  u32 done = 0;

  // Runs the edge's block, which `done` already includes, and returns the address after it.
  const auto complete = [&] {
    const Block& block = blocks[*edge];
    const u64 address = layout.address(block);
    for (unsigned index = 1; site.straddles && index < block.count; ++index) {
      pace.run_to(done - block.count + index);
      thread.follow(Transfer::Jump, 0, target(step, address + block.start_of(index)));
    }
    pace.run_to(done);
    return address + block.size;
  };

  for (FunctionId function = thread.function(); edge != last; ++edge) {
    done += site.count;
    const Site next = functions_.site(edge[1], layout);
    if (((site.stops >> static_cast<int>(edge->taken()) & 1) | (next.function ^ function)) != 0) {
      const u64 after = complete();
      thread.follow(edge->taken() ? site.transfer : Transfer::Jump, after, {next, layout.address(blocks[edge[1]])});
      function = thread.function();
    }
    site = next;
  }

  done += site.count;
  const u64 after = complete();
  if (edge->taken() && step.stretch.exit == 0) {
    thread.stop_in_branch(site.transfer, after);
  } else if (edge->taken()) {
    const u64 exit = step.stretch.exit;
    thread.follow(site.transfer, after,
                  step.mark != nullptr ? target(step, exit) : Target{functions_.site(edge[1], layout), exit});
  }
  if (timed()) pace.finish(done);
}

void StackTracker::take_mark(const Step& step) {
  const Mark& mark = *step.mark;
  Lane& lane = lanes_[step.queue];
  if (mark.kind == MarkKind::Branch) {
    take_branch(step, enter(step));
  } else if (mark.kind == MarkKind::Gap) {
    lane.last_gap = ++breaks_;
  } else if (mark.kind == MarkKind::Error) {
    // BTS shows the returns of a kernel that it does not trace.
    if (traits_.format->lists_branches && mark.ip >= session_.timeline().kernel_start()) return;
    ThreadTracker& thread = enter(step);
    thread.lose();
    lane.thread->breaks_seen = lane.last_error = ++breaks_;
    TracedThread at = thread.thread();
    if (at.now == 0) at.now = time_of(step.time, at);
    for (StackObserver* observer : pool_.observers) {
      if (selected_) observer->error(at, static_cast<ErrorCode>(mark.payload));
    }
  }
}

void StackTracker::take_branch(const Step& step, ThreadTracker& thread) {
  const Mark& mark = *step.mark;
  const u64 now = time_of(step.time, thread.thread());
  const bool ends = (mark.flags & kTraceEnd) != 0;
  const u64 next = mark.ip + mark.length;

  if ((mark.flags & kTraceBegin) != 0 || (mark.flags == 0 && mark.ip >= session_.timeline().kernel_start())) {
    thread.stop(traits_.format->lists_branches ? mark.at : 0);
    if (mark.addr != 0) thread.resume(target(step, mark.addr), now);
    if (ends) thread.stop(mark.addr);
    return;
  }
  if (mark.flags == 0 || mark.ip == 0) return;  // in code that could not be read

  if (!thread.connected()) {
    thread.resume(target(step, mark.ip), now);
  } else if (traits_.format->lists_branches && mark.at != mark.ip) {
    thread.reappear(target(step, mark.ip));
  } else if ((mark.traits & kFused) == 0) {
    thread.follow(Transfer::Jump, 0, target(step, mark.ip));
  }

  Transfer transfer = transfer_of(mark.flags);
  if ((mark.traits & kFused) != 0 && blocks_[(*step.flow)->edges[mark.edge - 1]].kind == BranchKind::IndirectJump) {
    transfer = Transfer::IndirectJump;
  }
  if (mark.addr != 0 && !(ends && transfer == Transfer::Trap)) {
    thread.follow(transfer, next, target(step, mark.addr));
    if (ends) thread.stop(mark.addr);
  } else if (transfer == Transfer::Trap || (mark.traits & kFused) == 0) {
    thread.stop(next);
  } else {
    thread.stop_in_branch(transfer, next);
  }
}

void StackTracker::take_record(const Record& record) {
  const auto tracker_of = [&](i32 tid) {
    const auto found = by_key_.find(tid);
    return found != by_key_.end() ? &found->second->tracker : nullptr;
  };
  if (record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT) {
    const bool out = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
    if (ThreadTracker* thread = tracker_of(record.tid)) thread->wait(out ? kOffCpu : kUntraced, record.time);
    return;
  }
  ByteReader fields(record.body);
  const auto [pid, parent_pid, tid, parent_tid] = fields.read<std::array<i32, 4>>();
  if (record.type == PERF_RECORD_EXIT) {
    if (ThreadTracker* thread = tracker_of(tid); thread != nullptr && !thread->connected()) thread->finish();
  } else if (const ThreadTracker* parent = tracker_of(parent_tid); parent != nullptr && tid > 0 && pid != parent_pid) {
    Thread& child = thread_of(tid);
    if (&child.tracker == parent) return;
    child.met = false;
    child.breaks_seen = breaks_;
    child.tracker.inherit(*parent);
  }
}

}  // namespace ptdecode

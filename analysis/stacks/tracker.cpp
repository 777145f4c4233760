#include "analysis/stacks/tracker.h"

#include <fmt/core.h>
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
  require_flow(traits);
  if (!traits.walks_code) throw CannotAnswer("the trace has no branches or no TNT packets, so its calls are unknown");
  return traits;
}

FlowOptions flow_options(const DecodeOptions& decode, const TraceTraits& traits, const StackDetail& detail) {
  FlowOptions options{decode};
  options.queues.count_cycles = detail.count_cycles;
  options.queues.chunk_bytes = detail.chunk_bytes;
  options.needs_all_cpus = true;
  options.cut_to_call = false;
  if (traits.timed) {  // otherwise records have no place among the trace
    options.record_types =
        1 << PERF_RECORD_FORK | 1 << PERF_RECORD_EXIT | 1 << PERF_RECORD_SWITCH | 1 << PERF_RECORD_SWITCH_CPU_WIDE;
  }
  return options;
}

StackDetail with_call(StackDetail detail, const DecodeOptions& decode) {
  detail.inlines |= decode.call && decode.call->inlined;
  return detail;
}

void warn_of_doubts(Session& session, const StackDoubts& doubts) {
  const auto warn = [&](u64 count, const std::string& what) {
    if (count != 0) session.warn({Trouble::Kind::Guess, fmt::format("{} x {}", count, what)});
  };
  warn(doubts.guessed_switches,
       "the trace does not tell which coroutine went on, so some calls may be under another one's callers");
  warn(doubts.unknown_targets,
       "a switch of stacks or a long jump led into a function that is on no known stack, so its callers are missing or "
       "wrong");
  warn(doubts.too_deep, fmt::format("a stack reached {} frames, and was started anew", kMaxStackDepth));
}

}  // namespace

StackTracker::StackTracker(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter,
                           StackDetail detail)
    : session_(session),
      decode_(decode),
      filter_(session, filter),
      traits_(traits_with_calls(session)),
      functions_(names, session.timeline(), session.blocks().blocks(), filter_, with_call(detail, decode)),
      follower_(pool_, traits_, session.timeline().kernel_start()) {
  if (!timed() && !decode_.times.empty()) {
    session.warn("the trace has no timestamps, so all of it is used, whatever the times chosen");
    decode_.times.clear();
  }
}

void StackTracker::watch(std::vector<StackObserver*> observers, const FlowCheckpoint* from) {
  pool_.observers = std::move(observers);
  FlowOptions options = flow_options(decode_, traits_, functions_.detail());
  options.from = from;
  if (!sums_.empty()) {
    options.digester = &digester_.emplace(session_, decode_, filter_, functions_, sums_, options.record_types);
    options.order = MergeOrder::ByThread;
  }
  cursor_.emplace(session_, options);
  queues_.resize(cursor_->queue_count());
}

const Step* StackTracker::advance() {
  const Step* step = cursor_->next();
  if (step == nullptr) {
    finish();
  } else if (step->kind == Step::Kind::Record) {
    take_record(session_.data().record(step->record));
  } else if (step->kind == Step::Kind::Mark) {
    take_mark(*step);
  } else if (step->kind == Step::Kind::Slice) {
    take_slice(*step);
  } else if (step->stretch.begin != step->stretch.end) {
    follower_.follow_edges(*step, enter(*step));
  }
  return step;
}

void StackTracker::watch_sums(std::vector<StackObserver*> observers) {
  for (StackObserver* observer : observers) sums_.push_back(dynamic_cast<SummingObserver*>(observer));
  if (decode_.call || std::ranges::count(sums_, nullptr) != 0) sums_.clear();
  watch(std::move(observers));
}

void StackTracker::run(std::vector<StackObserver*> observers, const std::function<void(const Stretch&)>& visit) {
  visit ? watch(std::move(observers)) : watch_sums(std::move(observers));
  while (const Step* step = advance()) {
    if (!visit || step->kind != Step::Kind::Edges || step->stretch.begin == step->stretch.end) continue;
    if (queues_[step->queue].thread->tracker.stacks().selected()) visit(step->stretch);
  }
}

void StackTracker::finish() {
  for (Thread& thread : threads_) thread.tracker.finish();
  warn_of_doubts(session_, std::exchange(pool_.doubts, {}));
}

const Stack* StackTracker::stack_of(const Step& step) const {
  Thread* const thread = step.kind != Step::Kind::Record ? queues_[step.queue].thread : nullptr;
  return thread != nullptr && thread->tracker.stacks().has_stack() ? &thread->tracker.stack() : nullptr;
}

StackTracker::Thread& StackTracker::thread_of(ThreadKey key) {
  Thread*& thread = by_key_[key];
  if (thread == nullptr) {
    thread = &threads_.emplace_back(pool_, decode_.times, TracedThread{static_cast<u32>(threads_.size()), key});
    const std::optional<CallExtent>& call = decode_.call;
    if (call && call->thread == key) thread->tracker.stacks().limit_to({call->first, call->function});
  }
  return *thread;
}

void StackTracker::change_task(Thread& thread, const Task& task) {
  TracedThread& traced = thread.tracker.thread();
  if (thread.met && traced.task.life != task.life) thread.tracker.finish();
  traced.task = task;
  thread.passes = filter_.passes_task(task) && (!decode_.call || decode_.call->thread == traced.key);
  // Without time the threads come one after another, so a coroutine cannot be followed from one to the next.
  const ThreadKey owner =
      timed() && task.pid > 0 ? thread_key({.tid = task.pid, .machine = task.machine}, 0) : traced.key;
  thread.tracker.stacks().share(waiting_.try_emplace(owner, pool_).first->second);
}

/// Finds the thread of a step, and brings it up to date with what has happened since its last one.
ThreadTracker& StackTracker::enter(const Step& step) {
  const Task& task = step.stretch.layout->task();
  QueueState& queue = queues_[step.queue];
  if (queue.thread == nullptr || !is_same_thread(queue.thread->tracker.thread().task, task)) {
    // With the kernel traced, one thread follows another without a stop.
    if (queue.thread != nullptr && queue.thread->queue == step.queue) queue.thread->switched_out = true;
    queue.thread = &thread_of(thread_key(task, step.cpu));
  }
  Thread& thread = *queue.thread;
  ThreadTracker& tracker = thread.tracker;
  TracedThread& traced = tracker.thread();
  if (!thread.met || traced.task != task) change_task(thread, task);
  const bool met = std::exchange(thread.met, true);
  if (thread.breaks_seen != breaks_) {
    const QueueState& before = queues_[met ? thread.queue : step.queue];
    if (std::max(queue.last_gap, before.last_gap) > thread.breaks_seen) tracker.finish();
    if (std::max(queue.last_error, before.last_error) > thread.breaks_seen) tracker.doubt();
    thread.breaks_seen = breaks_;
  }
  const bool moved = std::exchange(thread.queue, step.queue) != step.queue;
  traced.cpu = step.cpu;
  tracker.stacks().select(thread.passes && selects(decode_, traits_, step));
  if (std::exchange(thread.switched_out, false) || moved) tracker.come_back(follower_.time_of(step.time, traced));
  return tracker;
}

void StackTracker::take_slice(const Step& step) {
  Step first = step;
  first.time = start_tick_of(step);
  if (!stitch_slice(step, follower_, enter(first), sums_)) cursor_->enter_slice();
}

void StackTracker::take_mark(const Step& step) {
  const Mark& mark = *step.mark;
  QueueState& queue = queues_[step.queue];
  if (mark.kind == MarkKind::Branch) {
    follower_.follow_branch(step, enter(step));
  } else if (mark.kind == MarkKind::Gap) {
    queue.last_gap = ++breaks_;
  } else if (mark.kind == MarkKind::Error) {
    // BTS shows the returns of a kernel that it does not trace.
    if (traits_.format->lists_branches && mark.ip >= session_.timeline().kernel_start()) return;
    ThreadTracker& thread = enter(step);
    thread.lose();
    // A guest that is skipped hides no other thread.
    if (step.stretch.layout->task().machine == kHost || !lacks_code(static_cast<ErrorCode>(mark.payload))) {
      queue.thread->breaks_seen = queue.last_error = ++breaks_;
    }
    TracedThread at = thread.thread();
    if (at.now == 0) at.now = follower_.time_of(step.time, at);
    for (StackObserver* observer : pool_.observers) {
      if (thread.stacks().selected()) observer->error(at, static_cast<ErrorCode>(mark.payload));
    }
  }
}

void StackTracker::take_record(const Record& record) {
  const MachineId machine = record.is_guests() ? session_.timeline().task_of(record, -1, -1, 0).machine : kHost;
  const auto key_of = [&](i32 tid) { return tid > 0 ? thread_key({.tid = tid, .machine = machine}, 0) : tid; };
  const auto tracker_of = [&](i32 tid) {
    const auto found = by_key_.find(key_of(tid));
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
    Thread& child = thread_of(key_of(tid));
    if (&child.tracker == parent) return;
    child.met = false;
    child.breaks_seen = breaks_;
    child.tracker.inherit(*parent);
  }
}

}  // namespace ptdecode

#include "analysis/calls/thread_events.h"

namespace ptdecode {

void ThreadEventFinder::took(const Step& step, const Stack* stack) {
  if (step.queue >= queues_.size()) queues_.resize(step.queue + 1);
  QueueState& queue = queues_[step.queue];
  const bool selected =
      stack != nullptr && stack->running() && is_same_thread(stack->thread().task, step.stretch.layout->task());
  if (!selected) queue.reading.reset();
  if (step.kind == Step::Kind::Edges) {
    if (selected && step.stretch.begin != step.stretch.end) take_edges(step, stack->thread(), queue);
    return;
  }
  const Mark& mark = *step.mark;
  if (mark.kind == MarkKind::Cbr) queue.khz = (mark.payload & 0xff) * traits_.khz_per_ratio;
  // Cycles go on while no instructions are traced.
  const bool breaks = mark.kind == MarkKind::Branch && (mark.flags & (kTraceBegin | kTraceEnd)) != 0;
  if (breaks || mark.kind == MarkKind::Error || mark.kind == MarkKind::Gap) queue.reading.reset();
  if (selected) take_mark(step, stack->thread());
}

void ThreadEventFinder::take_edges(const Step& step, const TracedThread& thread, QueueState& queue) {
  if (traits_.timed && step.time == 0) return;
  if (thread.index >= told_.size()) told_.resize(thread.index + 1);
  const Told before = std::exchange(told_[thread.index], {thread.cpu, queue.khz});
  if (before.cpu != thread.cpu && thread.cpu >= 0) {
    sink_(thread, {ThreadEvent::Kind::Cpu, time_of(step, thread), static_cast<u64>(thread.cpu)});
  }
  if (before.khz != queue.khz && queue.khz != 0) {
    sink_(thread, {ThreadEvent::Kind::Frequency, time_of(step, thread), queue.khz});
  }

  if (ipc_period_ == 0 || step.stamp == nullptr || step.stamp->new_cycles == 0) return;
  // The count belongs to the end of the step's first block, and the thread has run to the end of its last.
  u64 instructions = thread.instructions;
  for (const Edge* edge = step.stretch.begin + 1; edge != step.stretch.end; ++edge)
    instructions -= blocks_[*edge].count;
  const CycleReading now{thread.index, traits_.timed ? time_of(step, thread) : instructions, instructions,
                         step.cycles()};
  const std::optional<CycleReading>& last = queue.reading;
  if (last && last->thread == now.thread) {
    if (now.time < last->time + ipc_period_ || now.cycles <= last->cycles) return;
    sink_(thread,
          {ThreadEvent::Kind::Ipc, last->time, now.instructions - last->instructions, now.cycles - last->cycles});
  }
  queue.reading = now;
}

void ThreadEventFinder::take_mark(const Step& step, const TracedThread& thread) {
  using Kind = ThreadEvent::Kind;
  const Mark& mark = *step.mark;
  if (mark.kind == MarkKind::Ptwrite) {
    sink_(thread, {Kind::Ptwrite, time_of(step, thread), mark.payload});
  } else if (mark.kind == MarkKind::Transaction) {
    const Kind goes_on = (mark.flags & kInTx) != 0 ? Kind::TransactionBegin : Kind::TransactionCommit;
    sink_(thread, {(mark.flags & kTxAbort) != 0 ? Kind::TransactionAbort : goes_on, time_of(step, thread), mark.ip});
  }
}

/// When the step began, as `script` shows it.
u64 ThreadEventFinder::time_of(const Step& step, const TracedThread& thread) const {
  if (traits_.timed) return step.time != 0 ? traits_.conversion.to_ns(step.time) : 0;
  const u64 ran = step.kind == Step::Kind::Edges ? step.instructions_through - step.instructions_before : 0;
  return thread.now - std::min(thread.now, ran);
}

}  // namespace ptdecode

// Within a stretch, RunTable does all the work. This file carries ranges from one stretch to the next:
//
//   running --- interrupt, system call, trace off ---> paused --- its thread goes on at the same address ---> running
//      |                                                 |
//      +--- gap, error, filter --------------------------+--- never resumed ---> counted as far as it got
#include "analysis/counts/flow_counter.h"

#include <unordered_map>
#include <utility>

#include "analysis/common/sample_filter.h"
#include "analysis/counts/tally.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode::counts {
namespace {

// Signal handlers and interrupts nest a few deep. More than this are ranges that will never go on.
constexpr size_t kMostPaused = 16;

constexpr u16 kNotNear = kSyscallRet | kAsync | kInterrupt | kTxAbort | kVmEntry | kVmExit;

/// A range that is not counted yet.
struct OpenRun {
  BlockId first = 0;  ///< 0 if there is no run
  BlockId last = 0;
  bool taken = false;  ///< it is complete, and only the block of its branch's target is unknown
  u64 next = 0;        ///< the address at which execution goes on; 0 if unknown
  SpaceId space = 0;
  u64 gaps = 0;  ///< in the whole recording, when it was paused

  explicit operator bool() const { return first != 0; }
};

/// Of one thread, innermost last.
using PausedRuns = std::vector<OpenRun>;

struct QueueState {
  OpenRun run;
  u64 thread = 0;
  PausedRuns* paused = nullptr;  ///< those of `thread`
};

class FlowCounter {
 public:
  FlowCounter(Session& session, const FlowCursor& cursor, const DecodeOptions& decode, const Filter& filter)
      : decode_(decode),
        traits_(cursor.traits()),
        filter_(session, filter),
        symbolizer_(session.timeline()),
        kernel_start_(session.timeline().kernel_start()),
        blocks_(session.blocks().blocks()),
        tally_(session.blocks()),
        queues_(cursor.queue_count()) {}

  void take(const Step& step) {
    QueueState& queue = queues_[step.queue];
    if (step.kind == Step::Kind::Mark) return take_mark(queue, step);
    const Stretch& stretch = step.stretch;
    if (stretch.begin == stretch.end) return;
    enter_thread(queue, step);
    if (!selects(step)) return break_thread(queue);
    if (filter_.tests_code()) return take_filtered(queue, stretch);
    for (const Edge* edge = stretch.begin; edge != stretch.end; ++edge) {
      BlockId first = arrive(queue, stretch, *edge);
      edge = tally_.runs().add_edges(edge, stretch.end - 1, first);
      depart(queue, stretch, edge, first);
    }
  }

  std::vector<BinaryCounts> finish() {
    for (QueueState& queue : queues_) close(queue.run);
    for (auto& [thread, paused] : threads_) close_from(paused, 0);
    return tally_.resolve();
  }

 private:
  bool selects(const Step& step) {
    if (!selects_time(decode_, traits_, step)) {
      ++gaps_;  // most of the trace around here is not even decoded
      return false;
    }
    if (!decode_.cpus.empty() && !selects_cpu(decode_, step.cpu)) return false;
    return !filter_.tests_task() || filter_.passes_task(step.stretch.layout->task());
  }

  bool passes_code(const Task& task, u64 address) {
    return !filter_.tests_code() || filter_.passes_code(address, symbolizer_.resolve(task, address));
  }

  void take_filtered(QueueState& queue, const Stretch& stretch) {
    for (const Edge* edge = stretch.begin; edge != stretch.end; ++edge) {
      if (passes_code(stretch.layout->task(), stretch.layout->branch_address(blocks_[*edge]))) {
        depart(queue, stretch, edge, arrive(queue, stretch, *edge));
      } else {
        close(queue.run);
      }
    }
  }

  void enter_thread(QueueState& queue, const Step& step) {
    const Task& task = step.stretch.layout->task();
    // Idle and unknown threads are each queue's own.
    const u64 thread = task.tid > 0 ? u64{task.life} << 32 | task.tid : u64{step.queue} << 32 | u32{1} << 31;
    if (queue.paused != nullptr && thread == queue.thread) return;
    if (queue.run.next < kernel_start_) pause(queue);  // the kernel changes threads as it runs
    queue.thread = thread;
    queue.paused = &threads_[thread];
  }

  /// Returns the first block of the range to which `edge` belongs.
  BlockId arrive(QueueState& queue, const Stretch& stretch, Edge edge) {
    const u64 address = stretch.layout->address(blocks_[edge]);
    if (!queue.run || queue.run.next != address) {
      pause(queue);
      resume(queue, address);
    }
    const OpenRun run = std::exchange(queue.run, {});
    if (run.taken) tally_.runs().add(run.first, run.last, edge.block());
    return run && !run.taken ? run.first : edge.block();
  }

  /// Leaves the range open after `edge`, or ends it if that is a far branch.
  void depart(QueueState& queue, const Stretch& stretch, const Edge* edge, BlockId first) {
    const Block& block = blocks_[*edge];
    const bool taken = edge->taken() && !is_far(block.kind);
    const u64 next = taken ? stretch.target(blocks_, edge) : stretch.layout->address(block) + block.size;
    queue.run = {first, edge->block(), taken, next, stretch.layout->task().space};
    if (edge->taken() && !taken) leave_far(queue, flags_of(block.kind));
  }

  void leave_far(QueueState& queue, u16 flags) {
    if ((flags & (kReturn | kTxAbort)) != 0) return close(queue.run);
    pause(queue);
  }

  void take_mark(QueueState& queue, const Step& step) {
    const Mark& mark = *step.mark;
    if (mark.kind == MarkKind::Branch) return take_branch(queue, step);
    if (mark.kind != MarkKind::Error && mark.kind != MarkKind::Gap) return;
    if (mark.kind == MarkKind::Gap || static_cast<ErrorCode>(mark.payload) != ErrorCode::NoInstruction) {
      ++gaps_;  // any thread may have run in what is missing
    } else if (mark.ip >= kernel_start_) {
      return pause(queue);  // a kernel that cannot be read is like one that is not traced
    }
    break_thread(queue);
  }

  void take_branch(QueueState& queue, const Step& step) {
    const Mark& mark = *step.mark;
    OpenRun& run = queue.run;
    if ((mark.flags & kNotNear) != 0) {
      if (run.taken && run.next == 0 && (mark.flags & kAsync) != 0) run.next = mark.ip;
      return leave_far(queue, mark.flags);
    }
    if ((mark.traits & kFused) != 0) {
      if (!run) return;
      const Block& block = blocks_[run.last];
      run.taken = block.kind != BranchKind::Conditional || mark.addr != run.next;
      run.next = mark.addr == 0 && is_direct(block.kind) ? run.next + block.displacement : mark.addr;
      return;
    }
    if (mark.length == 0 || (mark.flags & kBranch) == 0) return pause(queue);

    // BTS: the way to this branch is unknown.
    close(run);
    const Task& task = step.stretch.layout->task();
    if (!selects(step) || !passes_code(task, mark.ip)) return;
    tally_.add_lone_branch(place_of(task.space, mark.ip), place_of(task.space, mark.addr), mark.flags);
  }

  void pause(QueueState& queue) {
    if (!queue.run) return;
    if (queue.run.next == 0) return close(queue.run);
    PausedRuns& paused = *queue.paused;
    if (paused.size() == kMostPaused) {
      close(paused.front());
      paused.erase(paused.begin());
    }
    paused.emplace_back(std::exchange(queue.run, {})).gaps = gaps_;
  }

  void resume(QueueState& queue, u64 address) {
    PausedRuns& paused = *queue.paused;
    for (size_t index = paused.size(); index-- != 0;) {
      if (paused[index].next != address) continue;
      if (paused[index].gaps == gaps_) queue.run = std::exchange(paused[index], {});
      return close_from(paused, index);
    }
  }

  void break_thread(QueueState& queue) {
    close(queue.run);
    if (queue.paused != nullptr) close_from(*queue.paused, 0);
  }

  void close_from(PausedRuns& paused, size_t index) {
    for (; paused.size() > index; paused.pop_back()) close(paused.back());
  }

  void close(OpenRun& run) {
    if (!run) return;
    tally_.runs().add(run.first, run.last, 0);
    if (run.taken) tally_.add_branch(run.last, place_of(run.space, run.next));
    run = {};
  }

  Place place_of(SpaceId space, u64 address) {
    const Location location = address != 0 ? symbolizer_.locate({.space = space}, address) : Location{};
    return location.mapping != nullptr ? Place{&location.binary()->original(), location.offset} : Place{};
  }

  const DecodeOptions& decode_;
  const TraceTraits& traits_;
  SampleFilter filter_;
  Symbolizer symbolizer_;
  u64 kernel_start_;
  Blocks blocks_;
  Tally tally_;
  std::vector<QueueState> queues_;
  std::unordered_map<u64, PausedRuns> threads_;
  u64 gaps_ = 0;
};

}  // namespace

std::vector<BinaryCounts> count_flow(Session& session, const DecodeOptions& decode, const Filter& filter) {
  require_every_branch(session);
  // A thread that is paused on a chosen cpu may go on on another, which ends its range.
  FlowCursor cursor(session, {.decode = decode, .needs_history = false, .needs_all_cpus = true});
  FlowCounter counter(session, cursor, decode, filter);
  while (const Step* step = cursor.next()) counter.take(*step);
  if (is_cancelled(decode)) throw std::runtime_error("counting was cancelled");
  return counter.finish();
}

}  // namespace ptdecode::counts

// What happens to a thread besides its calls, as timelines and databases show it.
#pragma once

#include "analysis/calls/step_observer.h"

namespace ptdecode {

struct ThreadEvent {
  enum class Kind : u8 {
    Cpu,               ///< it runs on cpu `value` from here
    Frequency,         ///< its cpu runs at `value` kHz from here
    Ipc,               ///< from here it ran `value` instructions in `cycles`; told once they have run
    Ptwrite,           ///< `value` is the operand
    TransactionBegin,  ///< for these three, `value` is the address
    TransactionCommit,
    TransactionAbort
  };

  Kind kind;
  u64 time;
  u64 value;
  u64 cycles = 0;
};

/// Finds the events of the threads that pass the filters.
class ThreadEventFinder {
 public:
  using Sink = std::function<void(const TracedThread&, const ThreadEvent&)>;

  /// IPC is told for stretches of at least `ipc_period` nanoseconds, if that is not 0. The tracker must count cycles.
  ThreadEventFinder(Session& session, u64 ipc_period, Sink sink)
      : traits_(session.traits({})),
        blocks_(session.blocks().blocks()),
        ipc_period_(ipc_period),
        sink_(std::move(sink)) {}

  /// As in StepObserver.
  void took(const Step& step, const Stack* stack);

  /// Each thread's cpu and frequency are told again when it next runs.
  void forget() { told_.clear(); }

 private:
  struct Told {
    i32 cpu = -1;
    u64 khz = 0;
  };
  struct CycleReading {
    u32 thread;
    u64 time;
    u64 instructions;
    u64 cycles;
  };
  struct QueueState {
    u64 khz = 0;
    std::optional<CycleReading> reading;
  };

  void take_edges(const Step& step, const TracedThread& thread, QueueState& queue);
  void take_mark(const Step& step, const TracedThread& thread);
  u64 time_of(const Step& step, const TracedThread& thread) const;

  TraceTraits traits_;
  Blocks blocks_;
  u64 ipc_period_;
  Sink sink_;
  std::vector<Told> told_;  ///< by thread
  std::vector<QueueState> queues_;
};

}  // namespace ptdecode

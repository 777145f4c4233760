#pragma once

#include "analysis/stacks/thread_tracker.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {

/// Follows the stacks of all threads through the merged flow, and tells observers. Filters decide when a stack's
/// clock runs; the stacks themselves are always followed.
class StackTracker {
 public:
  /// Throws std::runtime_error if the recording has no trace that shows calls.
  StackTracker(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter);

  /// If not, times are counts of instructions.
  bool timed() const { return traits_.timed; }
  const Functions& functions() const { return functions_; }
  const Health& health() const { return cursor_.health(); }
  size_t thread_count() const { return threads_.size(); }

  /// `visit`, if set, gets every stretch that passes the filters for threads, cpus and times.
  void run(std::vector<StackObserver*> observers, const std::function<void(const Stretch&)>& visit = {});

 private:
  struct Thread {
    Thread(StackPool& pool, const std::vector<TimeRange>& times, u32 index) : tracker(pool, times, index) {}

    ThreadTracker tracker;
    bool switched_out = false;
    bool met = false;  ///< it has run, so its life is known
    bool passes = true;
    u32 queue = 0;
    u64 breaks_seen = 0;
  };

  /// The breaks of all queues are numbered, to tell whether a thread may have run unseen.
  struct Lane {
    Thread* thread = nullptr;
    u64 last_error = 0;
    u64 last_gap = 0;
  };

  Thread& thread_of(i64 key);
  ThreadTracker& enter(const Step& step);
  u64 time_of(u64 tick, const TracedThread& thread) const;
  u64 end_time(const Step& step) const;
  Target target(const Step& step, u64 address) {
    return {functions_.site(step.stretch.layout->task().space, address), address};
  }

  void take_edges(const Step& step, ThreadTracker& thread);
  void take_mark(const Step& step);
  void take_branch(const Step& step, ThreadTracker& thread);
  void take_record(const Record& record);

  Session& session_;
  DecodeOptions decode_;
  SampleFilter filter_;
  TraceTraits traits_;
  Blocks blocks_;
  Functions functions_;
  StackPool pool_{functions_.names()};
  FlowCursor cursor_;
  std::deque<Thread> threads_;
  std::unordered_map<i64, Thread*> by_key_;
  std::vector<Lane> lanes_;
  u64 breaks_ = 0;
  bool selected_ = true;  ///< the current step
};

}  // namespace ptdecode

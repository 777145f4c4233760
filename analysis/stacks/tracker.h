#pragma once

#include <deque>

#include "analysis/stacks/slice_digester.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {

/// Follows the stacks of all threads through the merged flow, and tells observers. Filters decide when a stack's
/// clock runs; the stacks themselves are always followed.
class StackTracker {
 public:
  /// Throws CannotAnswer if the recording has no trace that shows calls.
  StackTracker(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter,
               StackDetail detail = {});

  /// If not, times are counts of instructions.
  bool timed() const { return traits_.timed; }
  const Functions& functions() const { return functions_; }
  const Health& health() const { return cursor_->health(); }

  /// `visit`, if set, gets every stretch that passes the filters for threads, cpus and times. Without it, and
  /// if all observers are SummingObservers, nearly all the work is done on the workers.
  void run(std::vector<StackObserver*> observers, const std::function<void(const Stretch&)>& visit = {});

  /// The same step by step: after `watch`, each `advance` follows one step and returns it. At the end it finishes all
  /// stacks, warns of what it could not follow, and returns null. `from` is as in FlowOptions; see saved_tracker.h.
  void watch(std::vector<StackObserver*> observers, const FlowCheckpoint* from = nullptr);
  const Step* advance();

  /// In place of `watch`: as in `run`, the workers do nearly all the work if they can, and `advance` returns slices
  /// too.
  void watch_sums(std::vector<StackObserver*> observers);

  /// The threads that decode. Valid after `watch`.
  Workers& workers() { return cursor_->workers(); }

  /// The active stack of the thread that was last seen on the step's queue, or null.
  const Stack* stack_of(const Step& step) const;

 private:
  friend class SavedTracker;

  struct Thread {
    Thread(StackPool& pool, const std::vector<TimeRange>& times, const TracedThread& traced)
        : tracker(pool, times, traced) {}

    ThreadTracker tracker;
    bool switched_out = false;
    bool met = false;  ///< it has run, so its life is known
    bool passes = true;
    u32 queue = 0;
    u64 breaks_seen = 0;
  };

  /// The breaks of all queues are numbered, to tell whether a thread may have run unseen.
  struct QueueState {
    Thread* thread = nullptr;
    u64 last_error = 0;
    u64 last_gap = 0;
  };

  Thread& thread_of(ThreadKey key);
  void change_task(Thread& thread, const Task& task);
  ThreadTracker& enter(const Step& step);
  void take_slice(const Step& step);
  void take_mark(const Step& step);
  void take_record(const Record& record);
  void finish();

  Session& session_;
  DecodeOptions decode_;
  SampleFilter filter_;
  TraceTraits traits_;
  Functions functions_;
  StackPool pool_{functions_};
  StepFollower follower_;
  std::unordered_map<ThreadKey, WaitingStacks> waiting_;  ///< by process or, without time, by thread
  std::deque<Thread> threads_;
  std::unordered_map<ThreadKey, Thread*> by_key_;
  std::vector<QueueState> queues_;
  u64 breaks_ = 0;
  std::vector<SummingObserver*> sums_;  ///< all observers, if slices are digested
  std::optional<SliceDigester> digester_;
  std::optional<FlowCursor> cursor_;
};

}  // namespace ptdecode

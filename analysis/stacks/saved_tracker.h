#pragma once

#include "analysis/stacks/tracker.h"
#include "session/pipeline/flow_checkpoint.h"

namespace ptdecode {

/// All that a StackTracker knows between two steps, as a value. Another tracker that is given it follows the rest of
/// the trace exactly as the first would. Both must have the same FunctionNames, options and filter, no chosen call,
/// and a StackDetail that differs at most in `every_block`.
class SavedTracker {
 public:
  /// The start of a window or, if that is null, of the whole trace.
  explicit SavedTracker(std::shared_ptr<const FlowWindow> window) { flow_.window = std::move(window); }

  /// The tracker must itself have been resumed.
  explicit SavedTracker(const StackTracker& tracker);

  /// In place of `watch`, for a new tracker, which this must outlive. Observers are not told of the frames that are
  /// there already.
  void resume(StackTracker& tracker, std::vector<StackObserver*> observers) const;

  /// About the memory that it takes.
  size_t bytes() const { return bytes_; }

 private:
  struct SavedStack {
    Stack copy;  ///< its pointers lead to the first tracker, and are never followed
    u32 thread;
    bool movable = false;  ///< for one that waits
  };

  struct SavedThread {
    TracedThread traced;
    ThreadTracker::Presence presence;
    bool switched_out;
    bool met;
    bool passes;
    bool selected;
    u32 queue;
    u64 breaks_seen;
    WaitingStacks::Returns stand_in_returns;
    std::optional<ThreadKey> waits_in{};  ///< the owner of its WaitingStacks
    std::optional<SavedStack> active{};
    std::vector<SavedStack> cut_short{};
  };

  struct SavedQueue {
    std::optional<u32> thread;
    u64 last_error;
    u64 last_gap;
  };

  SavedStack save(const Stack& stack);
  static std::unique_ptr<Stack> restore(const SavedStack& saved, StackTracker& tracker);

  FlowCheckpoint flow_;
  std::vector<SavedThread> threads_;
  std::map<ThreadKey, std::vector<SavedStack>> waiting_;  ///< the oldest first
  std::vector<SavedQueue> queues_;
  u64 breaks_ = 0;
  std::vector<u32> free_ids_;
  u32 ids_ = 0;
  StackDoubts doubts_;
  size_t bytes_ = 0;
};

}  // namespace ptdecode

#pragma once

#include <unordered_map>

#include "auxtrace/itrace.h"
#include "auxtrace/samples/branch_stack.h"
#include "auxtrace/samples/call_stack.h"

namespace ptdecode {

/// The call stack and last branches of every thread, kept up from the merged flow.
class ThreadStacks {
 public:
  struct Thread {
    CallStack calls;
    BranchStack branches;
    u32 life = 0;
    u32 queue = 0;      ///< where it last ran
    u64 seen_at = 0;    ///< the number of gaps then
    u64 ran_until = 0;  ///< the end of its last slice, which the merge may have handed out ahead of other queues' gaps
    u64 branches_from = 0;  ///< the unbroken trace that `branches` are of
  };

  ThreadStacks(Blocks blocks, size_t queues, const Itrace& itrace, bool need_calls);

  bool wanted() const { return calls_ || branch_capacity_ != 0; }

  /// Call whenever a queue's task may have changed, or the queue itself.
  Thread& enter(u32 queue, i32 cpu, const Task& task);

  /// Null if it has not run.
  const Thread* find(i32 cpu, const Task& task) const;

  /// The queue's trace breaks off.
  void gap(u32 queue, u64 tick) { last_gap_[queue] = {++gaps_, tick}; }

  /// Goes on with a thread that is not one of these.
  Thread& adopt(const CallStack& calls);

  /// These apply to the thread last entered.
  /// If `depths` is set, it gets the depth after each call and return, by its distance from `from`.
  void run(const Stretch& stretch, const Edge* from, const Edge* to, u32* depths);
  void branch(u16 flags, u64 from, unsigned length, u64 to);
  void forget_branches() { current_branches().clear(); }

 private:
  struct Gap {
    u64 number = 0;
    u64 tick = 0;
  };

  void follow_branches(const Stretch& stretch, const Edge* from, const Edge* to);
  BranchStack& current_branches();

  Blocks blocks_;
  bool calls_;
  size_t branch_capacity_ = 0;
  std::unordered_map<ThreadKey, Thread> threads_;
  Thread* current_ = nullptr;
  ThreadKey current_key_ = 0;
  std::vector<Gap> last_gap_;  ///< for each queue
  u64 gaps_ = 0;
};

}  // namespace ptdecode

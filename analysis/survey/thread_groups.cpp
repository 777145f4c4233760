#include "analysis/survey/thread_groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/stacks/tracker.h"

namespace ptdecode {
namespace {

/// As a filter sees it: the idle threads of all cpus are one. Unlike the task, the key is set before a child first
/// runs.
i32 tid_of(const Stack& stack) {
  const ThreadKey key = stack.thread().key;
  return static_cast<i32>(key >> 32 == 0 ? key : -(key & 1));
}

/// Counts each thread's instructions, and notices what keeps threads from being told apart.
class ThreadCensus final : public SummingObserver {
 public:
  void enter(const Stack& stack) override { note(stack); }
  void leave(const Stack& stack, bool /*whole*/) override { note(stack); }
  void absorb(const Stack& stack, const PieceSums& /*sums*/, u32 /*piece*/) override { note(stack); }

  /// The instructions of `later` are now on the clock of `stack` too.
  void graft(const Stack& /*stack*/, const Stack& later, FunctionId /*callee*/) override {
    owners_[later].grafted = true;
  }

  void finish(const Stack& stack) override {
    note(stack);
    ThreadChoice& thread = threads[tid_of(stack)];
    if (!std::exchange(owners_[stack], {}).grafted) thread.instructions += stack.clock().instructions;
  }

  std::unique_ptr<Summariser> make_summariser() const override { return std::make_unique<Idle>(); }

  std::map<i32, ThreadChoice> threads;  ///< by tid, whether they pass the filters or not
  std::set<i32> sharing_pids;           ///< the processes with a tid that another had too
  bool stacks_move = false;

 private:
  struct Idle final : Summariser {
    void begin_flow(std::unique_ptr<PieceSums>& sums) override {
      if (!sums) sums = std::make_unique<PieceSums>();
    }
    void end_piece(const Stack& /*stack*/, size_t /*floor*/, bool /*last_of_slice*/) override {}
  };

  struct Owner {
    std::optional<i32> tid;
    Task task;
    bool grafted = false;
  };

  void note(const Stack& stack) {
    Owner& owner = owners_[stack];
    const i32 tid = tid_of(stack);
    const Task& task = stack.thread().task;
    if (owner.tid == tid && owner.task == task) return;
    stacks_move |= owner.tid && owner.tid != tid;
    owner.tid = tid;
    owner.task = task;
    if (task.tid != tid) return;
    ThreadChoice& thread = threads[tid];
    if (thread.threads != 0 && thread.pid != task.pid) sharing_pids.insert({thread.pid, task.pid});
    thread = {ThreadChoice::Kind::Thread, task.pid, tid, comm_of(task), 1, thread.instructions};
  }

  PerStack<Owner> owners_;
};

std::vector<ThreadChoice> busiest(const std::map<i32, ThreadChoice>& by_id) {
  std::vector<ThreadChoice> choices;
  for (const auto& [id, choice] : by_id) {
    if (choice.instructions != 0) choices.push_back(choice);
  }
  std::ranges::stable_sort(choices, std::greater(), &ThreadChoice::instructions);
  choices.resize(std::min(choices.size(), ThreadGroups::kMostChoices));
  return choices;
}

}  // namespace

ThreadGroups::ThreadGroups(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter) {
  ThreadCensus census;
  StackTracker(session, names, decode, filter).run({&census});
  stacks_move_ = census.stacks_move;

  ThreadChoice all;
  std::map<i32, ThreadChoice> by_pid;
  for (const auto& [tid, thread] : census.threads) {
    if (thread.instructions == 0) continue;
    ThreadChoice& process = by_pid[thread.pid];
    if (process.threads == 0 || tid == thread.pid) process.name = thread.name;
    process.kind = ThreadChoice::Kind::Process;
    process.pid = thread.pid;
    for (ThreadChoice* sum : {&all, &process}) {
      ++sum->threads;
      sum->instructions += thread.instructions;
    }
  }
  std::erase_if(by_pid, [&](const auto& entry) {
    const bool inseparable = stacks_move_ ? !census.sharing_pids.empty() : census.sharing_pids.contains(entry.first);
    return inseparable || entry.second.threads == all.threads;
  });
  std::vector<ThreadChoice> threads = all.threads > 1 && !stacks_move_ ? busiest(census.threads) : decltype(threads)();
  left_out_ = all.threads > 1 ? all.threads - threads.size() : 0;
  for (ThreadChoice& thread : threads) thread.groups = {groups_[thread.tid] = size_++};

  choices_.push_back(std::move(all));
  for (ThreadChoice& process : busiest(by_pid)) {
    const auto own = std::stable_partition(threads.begin(), threads.end(),
                                           [&](const ThreadChoice& thread) { return thread.pid != process.pid; });
    if (process.threads > 1 || own == threads.end()) {
      process.groups = {size_++};
      for (const auto& [tid, thread] : census.threads) {
        if (thread.pid == process.pid) groups_.try_emplace(tid, process.groups.front());
      }
      for (auto thread = own; thread != threads.end(); ++thread) process.groups.push_back(thread->groups.front());
      choices_.push_back(std::move(process));
    }
    choices_.insert(choices_.end(), own, threads.end());
    threads.erase(own, threads.end());
  }
  choices_.insert(choices_.end(), threads.begin(), threads.end());
  for (u32 group = 0; group < size_; ++group) choices_.front().groups.push_back(group);
}

u32 ThreadGroups::group_of(const Stack& stack) const {
  if (size_ == 1) return 0;
  const auto found = groups_.find(tid_of(stack));
  return found != groups_.end() ? found->second : 0;
}

}  // namespace ptdecode

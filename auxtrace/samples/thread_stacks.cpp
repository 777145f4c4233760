#include "auxtrace/samples/thread_stacks.h"

namespace ptdecode {
namespace {

// Room for the kernel's own branches between an event and its sample, which `L` leaves out.
constexpr size_t kLateBranches = 1024;

}  // namespace

ThreadStacks::ThreadStacks(Blocks blocks, size_t queues, const Itrace& itrace, bool need_calls)
    : blocks_(blocks), calls_(need_calls), last_gap_(queues) {
  if (itrace.branch_stack) branch_capacity_ = itrace.branch_stack_size;
  if (itrace.add_branch_stack) branch_capacity_ = itrace.branch_stack_size + kLateBranches;
}

ThreadStacks::Thread& ThreadStacks::enter(u32 queue, i32 cpu, const Task& task) {
  const ThreadKey key = thread_key(task, cpu);
  if (current_ == nullptr || key != current_key_) {
    auto found = threads_.find(key);
    if (found == threads_.end()) found = threads_.emplace(key, Thread{{}, BranchStack(branch_capacity_)}).first;
    current_ = &found->second;
    current_key_ = key;
  }
  Thread& thread = *current_;
  // It may have run unseen where it was, or where it is now.
  const Gap& here = last_gap_[queue];
  const bool unseen =
      last_gap_[thread.queue].number > thread.seen_at ||
      (here.number > thread.seen_at &&
       (thread.ran_until == 0 || std::pair(here.tick, queue) > std::pair(thread.ran_until, thread.queue)));
  if (unseen || thread.life != task.life) thread.calls.clear();
  thread.life = task.life;
  thread.queue = queue;
  thread.seen_at = gaps_;
  thread.ran_until = 0;
  return thread;
}

ThreadStacks::Thread& ThreadStacks::adopt(const CallStack& calls) {
  Thread& thread = enter(0, -1, {});
  thread.calls = calls;
  return thread;
}

const ThreadStacks::Thread* ThreadStacks::find(i32 cpu, const Task& task) const {
  const auto found = threads_.find(thread_key(task, cpu));
  return found != threads_.end() ? &found->second : nullptr;
}

// As in perf, and in hardware, the last branches do not survive a move to another cpu.
BranchStack& ThreadStacks::current_branches() {
  const u64 trace = last_gap_[current_->queue].number * last_gap_.size() + current_->queue;
  if (current_->branches_from != trace) current_->branches.clear();
  current_->branches_from = trace;
  return current_->branches;
}

void ThreadStacks::branch(u16 flags, u64 from, unsigned length, u64 to) {
  if (calls_) current_->calls.follow_branch(flags, from, length, to);
  if (branch_capacity_ != 0) current_branches().push(from, to, flags);
}

void ThreadStacks::run(const Stretch& stretch, const Edge* from, const Edge* to, u32* depths) {
  if (calls_) current_->calls.follow_edges(blocks_, stretch, from, to, depths);
  if (branch_capacity_ != 0) follow_branches(stretch, from, to);
}

void ThreadStacks::follow_branches(const Stretch& stretch, const Edge* from, const Edge* to) {
  const Edge* first = to;  // only the last ones stay
  size_t count = 0;
  while (first != from && count < branch_capacity_) count += static_cast<size_t>((--first)->taken());
  if (count == 0) return;
  BranchStack& branches = current_branches();
  for (; first != to; ++first) {
    if (!first->taken()) continue;
    branches.push(stretch.layout->branch_address(blocks_[*first]), stretch.target(blocks_, first), stretch.ambient);
  }
}

}  // namespace ptdecode

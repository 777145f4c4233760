#include "analysis/stacks/saved_tracker.h"

namespace ptdecode {
namespace {

constexpr size_t kSeamBytes = 1024;  // a guess: they are opaque

}  // namespace

SavedTracker::SavedTracker(const StackTracker& tracker)
    : flow_(tracker.cursor_->checkpoint()),
      breaks_(tracker.breaks_),
      free_ids_(tracker.pool_.free_ids),
      ids_(tracker.pool_.ids),
      doubts_(tracker.pool_.doubts) {
  std::unordered_map<const WaitingStacks*, ThreadKey> owners;
  for (const auto& [owner, waiting] : tracker.waiting_) {
    owners[&waiting] = owner;
    for (const auto& [serial, entry] : waiting.by_age_) {
      waiting_[owner].emplace_back(save(*entry->second.stack)).movable = entry->second.movable;
    }
  }
  threads_.reserve(tracker.threads_.size());
  for (const StackTracker::Thread& thread : tracker.threads_) {
    const StackSwitcher& stacks = thread.tracker.stacks_;
    SavedThread& saved = threads_.emplace_back(
        SavedThread{thread.tracker.thread_, thread.tracker.presence(), thread.switched_out, thread.met, thread.passes,
                    stacks.passes_, thread.queue, thread.breaks_seen, stacks.stand_in_returns_});
    if (stacks.waiting_ != nullptr) saved.waits_in = owners.at(stacks.waiting_);
    if (stacks.active_) saved.active.emplace(save(*stacks.active_));
    for (const auto& stack : stacks.cut_short_) saved.cut_short.push_back(save(*stack));
  }
  for (const StackTracker::QueueState& queue : tracker.queues_) {
    queues_.push_back({std::nullopt, queue.last_error, queue.last_gap});
    if (queue.thread != nullptr) queues_.back().thread = queue.thread->tracker.thread_.index;
  }
  bytes_ += sizeof *this + threads_.size() * sizeof(SavedThread) + queues_.size() * kSeamBytes;
}

SavedTracker::SavedStack SavedTracker::save(const Stack& stack) {
  bytes_ += sizeof(SavedStack) + stack.depth() * sizeof(Frame);
  return {stack, stack.thread().index};
}

std::unique_ptr<Stack> SavedTracker::restore(const SavedStack& saved, StackTracker& tracker) {
  const Stack& copy = saved.copy;
  tracker.pool_.free_ids.push_back(copy.id_);  // the one that the next stack gets
  auto stack = std::make_unique<Stack>(tracker.pool_, tracker.threads_[saved.thread].tracker.thread(), copy.running_);
  stack->interruptions_ = copy.interruptions_;
  stack->running_since_ = copy.running_since_;
  stack->clock_ = copy.clock_;
  stack->absences_ = copy.absences_;
  stack->frames_ = copy.frames_;
  stack->outermost_ = copy.outermost_;
  return stack;
}

void SavedTracker::resume(StackTracker& tracker, std::vector<StackObserver*> observers) const {
  tracker.watch(std::move(observers), &flow_);
  const auto waiting_of = [&](ThreadKey owner) -> WaitingStacks& {
    return tracker.waiting_.try_emplace(owner, tracker.pool_).first->second;
  };
  for (const SavedThread& saved : threads_) {
    StackTracker::Thread& thread = tracker.thread_of(saved.traced.key);
    thread.tracker.thread() = saved.traced;
    thread.tracker.set_presence(saved.presence);
    thread.switched_out = saved.switched_out;
    thread.met = saved.met;
    thread.passes = saved.passes;
    thread.queue = saved.queue;
    thread.breaks_seen = saved.breaks_seen;
    StackSwitcher& stacks = thread.tracker.stacks();
    stacks.passes_ = saved.selected;
    stacks.stand_in_returns_ = saved.stand_in_returns;
    if (saved.waits_in) stacks.share(waiting_of(*saved.waits_in));
    if (saved.active) stacks.active_ = restore(*saved.active, tracker);
    for (const SavedStack& stack : saved.cut_short) stacks.cut_short_.push_back(restore(stack, tracker));
  }
  for (const auto& [owner, stacks] : waiting_) {
    for (const SavedStack& stack : stacks) waiting_of(owner).add(restore(stack, tracker), stack.movable);
  }
  for (size_t index = 0; index < queues_.size(); ++index) {
    const SavedQueue& saved = queues_[index];
    tracker.queues_[index] = {saved.thread ? &tracker.threads_[*saved.thread] : nullptr, saved.last_error,
                              saved.last_gap};
  }
  tracker.breaks_ = breaks_;
  tracker.pool_.free_ids = free_ids_;
  tracker.pool_.ids = ids_;
  tracker.pool_.doubts = doubts_;
}

}  // namespace ptdecode

#include "analysis/stacks/stack.h"

namespace ptdecode {

Stack::Stack(StackPool& pool, const TracedThread& thread, bool selected)
    : pool_(pool), thread_(thread), running_(selected), running_since_(thread.now) {
  if (pool.free_ids.empty()) pool.free_ids.push_back(pool.ids++);
  id_ = pool.free_ids.back();
  pool.free_ids.pop_back();
}

void Stack::start_clock() {
  running_ = true;
  running_since_ = thread_.now;
}

void Stack::stop_clock() {
  if (!running_) return;
  for (StackObserver* observer : pool_.observers) observer->pause(*this);
  running_ = false;
}

void Stack::call_locally() const {
  if (!running_) return;
  for (StackObserver* observer : pool_.observers) observer->call_locally(*this);
}

void Stack::adopt(FunctionId caller) {
  for (StackObserver* observer : pool_.observers) observer->adopt(*this, caller);
  push(caller, Arrival::Unseen, Link::Unknown, 0);
}

void Stack::graft(const Stack& later, FunctionId callee) {
  clock_ += later.clock_;
  frames_.back().callees += later.clock_;
  for (size_t kind = 0; kind < kAbsences; ++kind) absences_[kind] += later.absences_[kind];
  for (StackObserver* observer : pool_.observers) observer->graft(*this, later, callee);
}

void Stack::lose(u64 time) {
  clock_.time += time;
  frames_.back().callees.time += time;
  absences_[kLostTrace] += time;
}

void Stack::finish() {
  pop_to(0, false);
  for (StackObserver* observer : pool_.observers) observer->finish(*this);
  pool_.free_ids.push_back(id_);
}

size_t Stack::depth_returning_to(u64 address, size_t reach) const {
  for (size_t depth = frames_.size(); depth > 1 && reach != 0; --depth, --reach) {
    if (frames_[depth - 1].return_address == address) return depth - 1;
  }
  return 0;
}

size_t Stack::depth_in(FunctionId function, size_t reach) const {
  using Role = FunctionInfo::Role;
  if (pool_.functions[function].role == Role::Unknown) return 0;
  for (size_t depth = frames_.size(); depth != 0 && reach != 0; --depth, --reach) {
    if (frames_[depth - 1].function != function) continue;
    if (depth == frames_.size() || pool_.functions[frames_[depth].function].role != Role::ResumesUnwinding)
      return depth;
  }
  return 0;
}

}  // namespace ptdecode

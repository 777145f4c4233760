#include "analysis/stacks/single_calls.h"

#include "analysis/stacks/histogram.h"

namespace ptdecode {
namespace {

u64 absent_time(const Stack& stack) {
  return stack.absences()[kUntraced] + stack.absences()[kOffCpu] + stack.absences()[kLostTrace];
}

}  // namespace

bool SingleCalls::wanted(FunctionId function) {
  while (wanted_.size() <= function) {
    const FunctionInfo& info = functions_[wanted_.size()];
    wanted_.push_back(wanted_.size() >= kAbsences && info.shown && info.name == name_);
  }
  return wanted_[function];
}

void SingleCalls::enter(const Stack& stack) {
  std::vector<OpenCall>& open = open_[stack];
  if (!open.empty() && open.back().depth + 1 == stack.depth()) open.back().absent_at_callee = absent_time(stack);
  if (wanted(stack.top().function)) open.push_back({stack.depth(), stack.absences()});
}

void SingleCalls::leave(const Stack& stack, bool whole) {
  std::vector<OpenCall>& open = open_[stack];
  if (!open.empty() && open.back().depth == stack.depth()) {
    if (whole) keep(stack, open.back());
    open.pop_back();
  }
  const Frame& frame = stack.top();
  if (open.empty() || open.back().depth + 1 != stack.depth() || frame.function < kAbsences) return;
  Part& part = open.back().callees[frame.function];
  part.calls += static_cast<u64>(frame.arrival != Arrival::Unseen);
  part.time += stack.total().time - (absent_time(stack) - open.back().absent_at_callee);
}

void SingleCalls::graft(const Stack& stack, const Stack& later, FunctionId callee) {
  std::vector<OpenCall>& open = open_[stack];
  if (open.empty() || open.back().depth != stack.depth()) return;
  open.back().callees[callee].time += later.clock().time - absent_time(later);
}

void SingleCalls::keep(const Stack& stack, const OpenCall& open) {
  const Cost cost = stack.total();
  const u32 bucket = Histogram::bucket_of(cost.time);
  if (!is_slow(cost.time) && examples_.contains(bucket)) return;

  const Task& task = stack.thread().task;
  const auto absent = [&](Absence kind) { return stack.absences()[kind] - open.absences[kind]; };
  Call call{task.pid, task.tid, stack.top().wall, cost.time, cost.instructions, stack.self().time};
  call.unseen = {absent(kUntraced), absent(kOffCpu), absent(kLostTrace)};
  for (const auto& [id, part] : open.callees) call.callees.push_back({functions_[id].name, part.calls, part.time});
  std::ranges::stable_sort(call.callees, std::greater(), &Call::Callee::duration);
  call.recording = recording_;

  examples_.try_emplace(bucket, call);
  rank(std::move(call));
}

void SingleCalls::rank(Call call) {
  if (!is_slow(call.duration)) return;
  const auto place = std::ranges::upper_bound(slowest_, call.duration, std::greater(), &Call::duration);
  slowest_.insert(place, std::move(call));
  if (slowest_.size() > kSlowest) slowest_.pop_back();
}

void SingleCalls::merge(const SingleCalls& other) {
  examples_.insert(other.examples_.begin(), other.examples_.end());
  for (const Call& call : other.slowest_) rank(call);
}

std::optional<Call> SingleCalls::like(u64 duration) const {
  const auto found = examples_.find(Histogram::bucket_of(duration));
  return found != examples_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace ptdecode

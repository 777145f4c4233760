#include "analysis/calls/call_timer.h"

#include <algorithm>
#include <tuple>

namespace ptdecode {
namespace {

u64 absent_time(const Stack& stack) {
  return stack.absences()[kUntraced] + stack.absences()[kOffCpu] + stack.absences()[kLostTrace];
}

void set_number(const std::shared_ptr<u64>& slot, u64 number) { *slot = number; }

}  // namespace

void CallTimer::enter(const Stack& stack) {
  OpenCalls& open = open_[stack];
  if (!open.calls.empty()) {
    if (open.calls.back().depth + 1 == stack.depth()) open.calls.back().absent_at_callee = absent_time(stack);
    if (log_) log_->enter(stack);
  }
  const FunctionChoice::Fit before = choice_.best();
  if (!choice_.chooses(stack)) return;
  if (choice_.best() != before) kept() = setting_.no_calls();
  const Frame& frame = stack.top();
  if (!frame.entered) return;
  auto number = std::make_shared<u64>();
  numbers_.add(frame, number);
  if (frame.arrival == Arrival::Unseen || !setting_.names[frame.function].shown) return;
  open.calls.push_back({stack.depth(), choice_.best(), read(stack), std::move(number), open.callees.size()});
  if (log_) log_->open(stack);
}

void CallTimer::leave(const Stack& stack, bool whole) {
  OpenCalls& open = open_[stack];
  if (open.calls.empty()) return;
  if (open.calls.back().depth == stack.depth()) {
    if (whole && open.calls.back().fit == choice_.best()) end_call(stack, open);
    if (log_) log_->close(stack);
    open.callees.resize(open.calls.back().first_callee);
    open.calls.pop_back();
  }
  if (log_) log_->leave(stack);
  const Frame& frame = stack.top();
  if (open.calls.empty() || open.calls.back().depth + 1 != stack.depth() || is_absence(frame)) return;
  CalleeTime& callee = callee_time(open, frame.function);
  callee.calls += static_cast<u64>(frame.arrival != Arrival::Unseen);
  callee.time += stack.total().time - (absent_time(stack) - open.calls.back().absent_at_callee);
}

void CallTimer::graft(const Stack& stack, const Stack& later, FunctionId callee) {
  OpenCalls& open = open_[stack];
  if (open.calls.empty() || open.calls.back().depth != stack.depth()) return;
  callee_time(open, callee).time += later.clock().time - absent_time(later);
}

void CallTimer::took(const Step& step, const Stack* stack) {
  IntervalTimer::took(step, stack);
  numbers_.settle(step, set_number);
}

CallTimer::CalleeTime& CallTimer::callee_time(OpenCalls& open, FunctionId function) {
  const auto own = std::span(open.callees).subspan(open.calls.back().first_callee);
  const auto found = std::ranges::find(own, function, &CalleeTime::function);
  return found != own.end() ? *found : open.callees.emplace_back(CalleeTime{function});
}

void CallTimer::end_call(const Stack& stack, const OpenCalls& open) {
  const OpenCall& ending = open.calls.back();
  const auto [call, need] = count(stack, ending.start, read(stack));
  if (!call) return;
  call->function = stack.top().function;
  call->inlined = is_inlined(stack.top());
  call->number = ending.number;
  call->call.self = stack.self().time;
  if (need.listed) {
    std::vector<Call::Callee>& callees = call->call.callees;
    for (const CalleeTime& callee : std::span(open.callees).subspan(ending.first_callee)) {
      callees.push_back({setting_.names[callee.function].name, callee.calls, callee.time});
    }
    std::ranges::stable_sort(callees, std::greater(), &Call::Callee::duration);
  }
  kept().keep(call);
}

void CallTimer::assign_ids(const DecodeOptions& decode) {
  numbers_.settle_all(set_number);
  std::map<FunctionId, std::string> short_names;
  for (KeptCall* each : kept().all()) {
    const std::string& name = setting_.names[each->function].name;
    std::string& shorter = short_names[each->function];
    if (shorter.empty()) shorter = unambiguous_short_name(name, setting_.names);
    const bool apart = each->inlined && numbers_.sets_inlined_apart(name, decode);
    each->call.id = call_id(name, apart, *each->number);
    each->call.short_id = call_id(shorter, apart, *each->number);
  }
}

}  // namespace ptdecode

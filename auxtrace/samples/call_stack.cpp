#include "auxtrace/samples/call_stack.h"

#include <linux/perf_event.h>

namespace ptdecode {

void CallStack::branch(u16 flags, u64 from, unsigned length, u64 to) {
  if ((flags & kCall) != 0) {
    call(from + length, to, (flags & kTraceEnd) != 0);
  } else if ((flags & kTraceBegin) != 0) {
    return_to(to);
    while (!frames_.empty() && frames_.back().leaves_trace) frames_.pop_back();
  } else if ((flags & kReturn) != 0) {
    return_to(to);
  }
}

void CallStack::call(u64 return_address, u64 to, bool leaves_trace) {
  // Into untraced code, or just a way to read the instruction pointer. Without a trace end, a call to 0 is one that an
  // exception followed at once, and its callee does run.
  if ((to == 0 && leaves_trace) || to == return_address) return;
  if (frames_.size() == kMaxDepth) frames_.erase(frames_.begin(), frames_.begin() + kMaxDepth / 2);
  frames_.push_back({return_address, leaves_trace});
}

void CallStack::return_to(u64 to) {
  for (size_t depth = frames_.size(); depth != 0; --depth) {
    if (frames_[depth - 1].return_address == to) return frames_.resize(depth - 1);
  }
}

void CallStack::append_callers(u64 ip, size_t depth, size_t size, u64 kernel_start, std::vector<u64>& chain) const {
  const size_t limit = chain.size() + size + 1;
  u64 context = 0;
  for (;; ip = frames_[--depth].return_address) {
    const u64 wanted = ip >= kernel_start ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    if (chain.size() + (wanted != context ? 2 : 1) > limit) return;
    if (wanted != context) chain.push_back(context = wanted);
    chain.push_back(ip);
    if (depth == 0) return;
  }
}

void CallStack::append_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const {
  append_callers(ip, frames_.size(), size, kernel_start, chain);
}

void CallStack::append_late_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const {
  // A traced interrupt left its frame, which returns to where the event was; above it is the handler.
  size_t depth = frames_.size();
  while (depth != 0 && frames_[depth - 1].return_address >= kernel_start && frames_[depth - 1].return_address != ip) {
    --depth;
  }
  if (depth != 0 && (depth != frames_.size() || frames_[depth - 1].return_address == ip)) --depth;
  append_callers(ip, depth, size, kernel_start, chain);
}

}  // namespace ptdecode

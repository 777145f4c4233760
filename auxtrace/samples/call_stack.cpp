#include "auxtrace/samples/call_stack.h"

#include <linux/perf_event.h>

namespace ptdecode {

void CallStack::resume(u64 at) {
  return_to(at);
  while (!frames_.empty() && frames_.back().kind == CallEffect::Kind::UntracedCall) frames_.pop_back();
}

void CallStack::apply(std::span<const CallEffect> effects) {
  for (const auto [address, kind] : effects) {
    switch (kind) {
      case CallEffect::Kind::Return: return_to(address); break;
      case CallEffect::Kind::Resume: resume(address); break;
      default: call(address, kind); break;
    }
  }
}

void CallStack::append_callers(u64 ip, size_t depth, size_t size, u64 kernel_start, std::vector<u64>& chain) const {
  const size_t limit = chain.size() + size + 1;
  u64 context = 0;
  for (;; ip = frames_[--depth].address) {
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
  while (depth != 0 && frames_[depth - 1].address >= kernel_start && frames_[depth - 1].address != ip) {
    --depth;
  }
  if (depth != 0 && (depth != frames_.size() || frames_[depth - 1].address == ip)) --depth;
  append_callers(ip, depth, size, kernel_start, chain);
}

}  // namespace ptdecode

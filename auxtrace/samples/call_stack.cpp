#include "auxtrace/samples/call_stack.h"

#include <linux/perf_event.h>

#include "decoder/flow/branch_set.h"

namespace ptdecode {

[[gnu::noinline]] void CallStack::make_room(size_t depth) { slots_.resize(2 * depth); }

void CallStack::push(CallEffect effect) {
  if (depth_ == kMaxDepth && !open_) {
    slots_.erase(slots_.begin() + 1, slots_.begin() + 1 + kMaxDepth / 2);
    depth_ -= kMaxDepth / 2;
  }
  if (++depth_ == slots_.size()) make_room(depth_);
  slots_[depth_] = effect;
  ++most_calls_;
}

/// Pops to the frame that returns to `to`. If there is none, its call was not seen and the stack stays.
void CallStack::return_to(u64 to) {
  for (size_t depth = depth_; slots_[depth].is_call(); --depth) {
    if (slots_[depth].address != to) continue;
    depth_ = depth - 1;
    return;
  }
  if (open_) push({to, CallEffect::Kind::Return});
}

void CallStack::resume(u64 at) {
  if (open_) return push({at, CallEffect::Kind::Resume});
  return_to(at);
  while (slots_[depth_].kind == CallEffect::Kind::UntracedCall) --depth_;
}

void CallStack::apply(std::span<const CallEffect> effects) {
  for (const CallEffect& effect : effects) {
    if (effect.is_call()) {
      push(effect);
    } else if (effect.kind == CallEffect::Kind::Return) {
      return_to(effect.address);
    } else {
      resume(effect.address);
    }
  }
}

[[gnu::noinline]] void CallStack::follow_branch(u16 flags, u64 from, unsigned length, u64 to) {
  const bool leaves_trace = (flags & kTraceEnd) != 0;
  if ((flags & (kVmEntry | kVmExit)) != 0 && (from == 0 || to == 0)) return;  // each side keeps its own stack
  if ((flags & kCall) != 0) {
    // Into untraced code, or just a way to read the instruction pointer. Without a trace end, a call to 0 is one that
    // an exception followed at once, and its callee does run.
    if ((to == 0 && leaves_trace) || to == from + length) return;
    push({from + length, leaves_trace ? CallEffect::Kind::UntracedCall : CallEffect::Kind::Call});
  } else if ((flags & kTraceBegin) != 0) {
    resume(to);
  } else if ((flags & kReturn) != 0) {
    return_to(to);
  }
}

void CallStack::follow_edges(Blocks blocks, const Stretch& stretch, const Edge* from, const Edge* to, u32* depths) {
  run_compiled_for_host([&] {
    for (const Edge* next = from; next < to; next += std::min<size_t>(BranchSet::kMaskWidth, to - next)) {
      follow_few_edges(blocks, stretch, {next, std::min<size_t>(BranchSet::kMaskWidth, to - next)},
                       depths != nullptr ? depths + (next - from) : nullptr);
    }
  });
}

// Whether a call or a return comes next cannot be predicted. So both are followed without a branch, as long as each
// return goes to the frame on top.
inline void CallStack::follow_few_edges(Blocks blocks, const Stretch& stretch, std::span<const Edge> edges,
                                        u32* depths) {
  constexpr BranchSet kCalls(kCall);
  u64 pending = kCallsAndReturns.mask_of(edges.data(), edges.size());
  const u64 calls = kCalls.mask_of(edges.data(), edges.size());
  most_calls_ += std::popcount(calls);
  if (depth_ + edges.size() >= slots_.size()) [[unlikely]] {
    make_room(depth_ + edges.size());
  }
  const bool roomy = depth_ + edges.size() < kMaxDepth;
  const Layout::Bases bases = stretch.layout->bases();
  const auto address_of = [bases](const Block& block) { return bases[block.image] + block.offset; };

  CallEffect* top = &slots_[depth_];
  for (; pending != 0; pending &= pending - 1) {
    const unsigned index = std::countr_zero(pending);
    const Edge* const edge = &edges[index];
    const u64 target = edge + 1 != stretch.end ? address_of(blocks[edge[1]]) : stretch.exit;
    const u64 after = address_of(blocks[*edge]) + blocks[*edge].size;
    const unsigned is_call = calls >> index & 1;
    const unsigned returns_to_top = static_cast<unsigned>(top->address == target) & top->is_call();
    if (roomy && ((is_call & (after != target)) | (~is_call & returns_to_top)) != 0) [[likely]] {
      top[1] = {after, CallEffect::Kind::Call};
      top += 2 * static_cast<ptrdiff_t>(is_call) - 1;
    } else {
      depth_ = top - slots_.data();
      follow_branch(is_call != 0 ? kCall : kReturn, after, 0, target);
      top = &slots_[depth_];
    }
    if (depths != nullptr) depths[index] = top - slots_.data();
  }
  depth_ = top - slots_.data();
}

CallStack CallStack::compact_copy() const {
  CallStack copy;
  copy.slots_.assign(slots_.begin(), slots_.begin() + 1 + depth_);
  copy.depth_ = depth_;
  return copy;
}

void CallStack::append_callers(u64 ip, size_t depth, size_t size, u64 kernel_start, std::vector<u64>& chain) const {
  const size_t limit = chain.size() + size + 1;
  u64 context = 0;
  for (;; ip = slots_[depth--].address) {
    const u64 wanted = ip >= kernel_start ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    if (chain.size() + (wanted != context ? 2 : 1) > limit) return;
    if (wanted != context) chain.push_back(context = wanted);
    chain.push_back(ip);
    if (depth == 0) return;
  }
}

void CallStack::append_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const {
  append_callers(ip, depth_, size, kernel_start, chain);
}

void CallStack::append_late_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const {
  // A traced interrupt left its frame, which returns to where the event was; above it is the handler.
  size_t depth = depth_;
  while (depth != 0 && slots_[depth].address >= kernel_start && slots_[depth].address != ip) {
    --depth;
  }
  if (depth != 0 && (depth != depth_ || slots_[depth].address == ip)) --depth;
  append_callers(ip, depth, size, kernel_start, chain);
}

}  // namespace ptdecode

// The sampler's call stack. It holds only return addresses, needs no symbols, and follows perf.
#pragma once

#include <array>
#include <vector>

#include "auxtrace/samples/sample.h"

namespace ptdecode {

/// One thing that happens to a call stack.
struct CallEffect {
  enum class Kind : u8 {
    Call,          ///< `address` is the one to return to
    UntracedCall,  ///< likewise, but the callee is not traced, so its return will not be seen
    Return,        ///< to `address`
    Resume,        ///< tracing begins at `address`
  };

  u64 address;
  Kind kind;
};

/// The return addresses of one thread, from its calls and returns.
class CallStack {
 public:
  /// Past this depth the outer half is forgotten.
  static constexpr size_t kMaxDepth = 1 << 16;

  void call(u64 return_address, CallEffect::Kind kind) {
    if (frames_.size() == kMaxDepth) [[unlikely]] {
      frames_.erase(frames_.begin(), frames_.begin() + kMaxDepth / 2);
    }
    frames_.push_back({return_address, kind});
  }

  /// Pops to the frame that returns to `to`. If there is none, its call was not seen and the stack stays.
  void return_to(u64 to) {
    for (auto frame = frames_.end(); frame != frames_.begin();) {
      if ((--frame)->address == to) return static_cast<void>(frames_.erase(frame, frames_.end()));
    }
  }

  void resume(u64 at);
  void apply(std::span<const CallEffect> effects);

  void clear() { frames_.clear(); }
  size_t depth() const { return frames_.size(); }

  /// Appends a call chain in perf's form: `ip` and its callers, with a marker before each change of privilege. With
  /// the markers, it has at most `size` + 1 entries.
  void append_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

  /// The same for a sample that the kernel recorded some time after its event, and whose frames are left out.
  void append_late_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

 private:
  void append_callers(u64 ip, size_t depth, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

  std::vector<CallEffect> frames_;  ///< the calls in progress
};

/// Stands in for a CallStack whose frames are not known yet, and lists what would happen to it. A call and its return
/// cancel out, so the list stays short.
class CallEffectList {
 public:
  /// Appends to `effects`.
  explicit CallEffectList(std::vector<CallEffect>& effects) : effects_(effects), settled_(effects.size()) {}

  void call(u64 return_address, CallEffect::Kind kind) {
    effects_.push_back({return_address, kind});
    ++calls_;
  }

  void return_to(u64 to) {
    for (auto call = effects_.end(); call != effects_.begin() + settled_;) {
      if ((--call)->address == to) return static_cast<void>(effects_.erase(call, effects_.end()));
    }
    settle({to, CallEffect::Kind::Return});
  }

  void resume(u64 at) { settle({at, CallEffect::Kind::Resume}); }

  /// The stack gets at most so much deeper.
  u32 calls() const { return calls_; }

 private:
  /// What this does to the calls before it depends on the frames below them, so none of those can cancel any more.
  void settle(CallEffect effect) {
    effects_.push_back(effect);
    settled_ = effects_.size();
  }

  std::vector<CallEffect>& effects_;
  size_t settled_;
  u32 calls_ = 0;
};

/// Tells a CallStack or a CallEffectList of a branch. `length` is that of the instruction at `from`, or 0 for an
/// interrupt, which returns to it.
template <class Stack>
void follow_branch(Stack& stack, u16 flags, u64 from, unsigned length, u64 to) {
  const bool leaves_trace = (flags & kTraceEnd) != 0;
  if ((flags & kCall) != 0) {
    // Into untraced code, or just a way to read the instruction pointer. Without a trace end, a call to 0 is one that
    // an exception followed at once, and its callee does run.
    if ((to == 0 && leaves_trace) || to == from + length) return;
    stack.call(from + length, leaves_trace ? CallEffect::Kind::UntracedCall : CallEffect::Kind::Call);
  } else if ((flags & kTraceBegin) != 0) {
    stack.resume(to);
  } else if ((flags & kReturn) != 0) {
    stack.return_to(to);
  }
}

/// The same for the edges [from, to) of a stretch. Calls `after(edge)` for each call and return.
template <class Stack, class After>
void follow_edges(Stack& stack, Blocks blocks, const Stretch& stretch, const Edge* from, const Edge* to,
                  After&& after) {
  constexpr BranchSet kCalls(kCall);
  const Layout::Bases bases = stretch.layout->bases();
  const auto address_of = [&](const Block& block) { return bases[block.image] + block.offset; };
  // Calls and returns are picked out first, without a branch: which edges they are cannot be predicted.
  std::array<const Edge*, 256> picked;
  while (from != to) {
    const Edge** picked_end = picked.data();
#pragma GCC unroll 4
    for (const Edge* const end = from + std::min<size_t>(picked.size(), to - from); from != end; ++from) {
      *picked_end = from;
      picked_end += kCallsAndReturns.contains(*from);
    }
    for (const Edge* edge : std::span(picked.data(), picked_end)) {
      const u64 target = edge + 1 != stretch.end ? address_of(blocks[edge[1]]) : stretch.exit;
      if (!kCalls.contains(*edge)) {
        stack.return_to(target);
      } else if (const u64 next = address_of(blocks[*edge]) + blocks[*edge].size; next != target) {
        stack.call(next, CallEffect::Kind::Call);
      }
      after(edge);
    }
  }
}

}  // namespace ptdecode

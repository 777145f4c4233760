// The sampler's call stack. It holds only return addresses, needs no symbols, and follows perf.
#pragma once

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

  bool is_call() const { return kind <= Kind::UntracedCall; }
};

/// The return addresses of one thread, from its calls and returns.
///
/// A worker does not know the frames below a slice. So its stack is *open*: it also holds the returns that may concern
/// those frames. A call and its return cancel out, so it stays short, and applying it to the real stack is quick.
class CallStack {
 public:
  /// Past this depth the outer half is forgotten.
  static constexpr size_t kMaxDepth = 1 << 16;

  static CallStack make_open() {
    CallStack stack;
    stack.open_ = true;
    return stack;
  }

  /// `length` is that of the instruction at `from`, or 0 for an interrupt, which returns to it.
  void follow_branch(u16 flags, u64 from, unsigned length, u64 to);

  /// The edges [from, to) of a stretch. If `depths` is set, it gets the depth after each call and return, by that
  /// edge's distance from `from`.
  void follow_edges(Blocks blocks, const Stretch& stretch, const Edge* from, const Edge* to, u32* depths);

  void apply(std::span<const CallEffect> effects);

  /// The calls in progress, outermost first. In an open stack, all that would happen to the real one.
  std::span<const CallEffect> effects() const { return std::span(slots_).first(depth_ + 1).subspan(1); }

  /// No fewer than the calls since it was cleared.
  size_t most_calls() const { return most_calls_; }

  void clear() { depth_ = most_calls_ = 0; }
  size_t depth() const { return depth_; }

  /// Without the room for more frames.
  CallStack compact_copy() const;

  /// Appends a call chain in perf's form: `ip` and its callers, with a marker before each change of privilege. With
  /// the markers, it has at most `size` + 1 entries.
  void append_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

  /// The same for a sample that the kernel recorded some time after its event, and whose frames are left out.
  void append_late_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

 private:
  void follow_few_edges(Blocks blocks, const Stretch& stretch, std::span<const Edge> edges, u32* depths);
  void make_room(size_t depth);
  void push(CallEffect effect);
  void return_to(u64 to);
  void resume(u64 at);
  void append_callers(u64 ip, size_t depth, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

  /// Frame n is in slot n, from 1 on. Slot 0 matches no return, and those above the top are free.
  std::vector<CallEffect> slots_{{0, CallEffect::Kind::Return}};
  size_t depth_ = 0;
  size_t most_calls_ = 0;
  bool open_ = false;
};

}  // namespace ptdecode

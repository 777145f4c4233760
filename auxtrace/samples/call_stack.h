#pragma once

#include <vector>

#include "decoder/code/instruction.h"

namespace ptdecode {

/// The return addresses of one thread, from its calls and returns.
class CallStack {
 public:
  /// Past this depth the outer half is forgotten.
  static constexpr size_t kMaxDepth = 1 << 16;

  /// `length` is that of the instruction at `from`, or 0 for an interrupt, which returns to it.
  void branch(u16 flags, u64 from, unsigned length, u64 to);

  void call(u64 return_address, u64 to, bool leaves_trace = false);

  /// Pops to the frame that returns to `to`. If there is none, its call was not seen and the stack stays.
  void return_to(u64 to);

  void clear() { frames_.clear(); }
  size_t depth() const { return frames_.size(); }

  /// Appends a call chain in perf's form: `ip` and its callers, with a marker before each change of privilege. With
  /// the markers, it has at most `size` + 1 entries.
  void append_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

  /// The same for a sample that the kernel recorded some time after its event, and whose frames are left out.
  void append_late_chain(u64 ip, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

 private:
  struct Frame {
    u64 return_address;
    bool leaves_trace;  ///< the callee is not traced, so its return will not be seen
  };

  void append_callers(u64 ip, size_t depth, size_t size, u64 kernel_start, std::vector<u64>& chain) const;

  std::vector<Frame> frames_;
};

}  // namespace ptdecode

// True call stacks. They follow the real stack pointer, which no decoder can see.
#pragma once

#include <map>
#include <tuple>

#include "tests/sim/code/image.h"

namespace ptdecode::sim {

// A list of frames, interned in a StackTree. 0 is the empty one.
using StackId = uint32_t;

class StackTree {
 public:
  struct Frame {
    StackId parent = 0;
    uint64_t return_address = 0;
    const Function* caller = nullptr;
  };

  StackId push(const Frame& frame);
  const std::vector<Frame>& frames() const { return frames_; }  // by StackId

 private:
  std::vector<Frame> frames_{1};
  std::map<std::tuple<StackId, uint64_t, const Function*>, StackId> ids_;
};

// The live frames of a thread in user space. Every `sp` is the stack pointer at the branch's target.
class CallStack {
 public:
  explicit CallStack(uint64_t sp) : base_(sp) {}

  StackId id() const { return frames_.empty() ? 0 : frames_.back().id; }

  void call(StackTree& tree, uint64_t return_address, const Function& caller, uint64_t sp);
  // A return or an indirect jump: ends the frames that `sp` has left, or changes to another coroutine's stack.
  void jump(StackTree& tree, Pc to, const Function& function, uint64_t sp);
  // The frame outlasts the handler's return to its trampoline, and ends with sigreturn or siglongjmp.
  void signal(StackTree& tree, uint64_t resume_address, const Function& interrupted, uint64_t sp) {
    call(tree, resume_address, interrupted, sp + 16);
  }
  void unwind(uint64_t sp) {
    while (!frames_.empty() && frames_.back().entry_sp < sp) frames_.pop_back();
  }

 private:
  struct Live {
    StackId id;
    uint64_t entry_sp;
  };

  void change_stack(uint64_t sp);

  std::vector<Live> frames_;
  uint64_t base_;  // the first stack pointer seen on the current stack
  std::map<uint64_t, std::vector<Live>> suspended_;
};

}  // namespace ptdecode::sim

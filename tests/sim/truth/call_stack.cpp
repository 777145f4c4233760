#include "tests/sim/truth/call_stack.h"

#include <algorithm>
#include <utility>

namespace ptdecode::sim {
namespace {

// The sample programs use less than this of any stack, and keep their stacks more than twice as far apart.
constexpr uint64_t kStackReach = 256 << 10;

bool same_stack(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b) < kStackReach; }

}  // namespace

StackId StackTree::push(const Frame& frame) {
  const auto [entry, added] = ids_.try_emplace({frame.parent, frame.return_address, frame.caller}, frames_.size());
  if (added) frames_.push_back(frame);
  return entry->second;
}

void CallStack::call(StackTree& tree, uint64_t return_address, const Function& caller, uint64_t sp) {
  frames_.push_back({tree.push({id(), return_address, &caller}), sp});
}

void CallStack::jump(StackTree& tree, Pc to, const Function& function, uint64_t sp) {
  const bool changed = !same_stack(sp, base_);
  if (changed) change_stack(sp);
  const size_t depth = frames_.size();
  unwind(sp);

  // An Arm call leaves the stack pointer alone. So finding it at the innermost frame's entry value means a tail call,
  // unless this is that frame's return, has unwound other frames on its way, or resumes a coroutine in the caller.
  if (!is_arm(to.isa) || frames_.empty() || frames_.back().entry_sp != sp) return;
  const StackTree::Frame& top = tree.frames()[id()];
  if (top.return_address == to.address || frames_.size() < depth || (changed && top.caller == &function))
    frames_.pop_back();
}

void CallStack::change_stack(uint64_t sp) {
  suspended_[base_] = std::move(frames_);
  const auto known = std::ranges::find_if(suspended_, [&](const auto& stack) { return same_stack(stack.first, sp); });
  base_ = known == suspended_.end() ? sp : known->first;
  frames_ = std::exchange(suspended_[base_], {});
}

}  // namespace ptdecode::sim

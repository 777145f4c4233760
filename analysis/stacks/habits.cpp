#include "analysis/stacks/habits.h"

#include <algorithm>
#include <initializer_list>

namespace ptdecode {
namespace {

// Coroutines in C and C++.

/// The stack waits, and another goes on. That can be the same one, as when `setcontext` goes back to an outer frame.
bool switch_context(StackSwitcher& stacks, u64 /*next*/, const Target& to) {
  Stack& stack = stacks.active();
  if (to.function == stack.real_top().function) return false;
  stacks.suspend(true);
  if (!to.entry && (stacks.resume_returning_to(to) || stacks.resume_near(to))) return true;
  if (!to.entry) ++stacks.doubts().unknown_targets;
  stacks.start(to, to.entry ? Arrival::Jumped : Arrival::Unseen);
  return true;
}

/// `setcontext` into a frame of its own stack is a `longjmp`.
bool switch_context_or_unwind(StackSwitcher& stacks, u64 next, const Target& to) {
  Stack& stack = stacks.active();
  const bool left_for_good = stacks.functions()[stack.real_top().function].name.ends_with("setcontext");
  const size_t depth = left_for_good && !to.entry ? stack.depth_in(to.function) : 0;
  if (depth == 0) return switch_context(stacks, next, to);
  if (!stacks.resume_returning_to(to)) stack.pop_to(depth, true);
  return true;
}

// The dynamic loader.

/// On i386 the resolver of a PLT stub enters the function by a return.
bool enter_resolved_function(StackSwitcher& stacks, u64 /*next*/, const Target& to) {
  const Link link = stacks.active().real_top().link;
  if (!to.entry || link == Link::Signal || link == Link::InnerCall) return false;
  stacks.active().replace(to);
  return true;
}

// Go. A goroutine gives up its thread by `mcall`, which calls the scheduler on the thread's own stack. That never
// returns: it ends in `gogo`, which jumps to where some goroutine waits. `systemstack` needs no rule, because it calls
// and returns as any function does.

/// The index of the frame of `mcall` or `morestack` in which a goroutine waits while the runtime works on its behalf;
/// 0 if the stack is not a goroutine's.
size_t goroutine_boundary(const Stack& stack) {
  constexpr size_t kMostRuntimeFrames = 32;
  const std::vector<Frame>& frames = stack.frames();
  for (size_t index = frames.size() - 1; index != 0 && frames.size() - index < kMostRuntimeFrames; --index) {
    if (frames[index].role == Role::ParksGoroutine || frames[index].role == Role::GrowsGoStack) return index;
  }
  return 0;
}

/// The frames from `boundary` on become the scheduler's stack, and the goroutine waits in the first of them.
void enter_scheduler(StackSwitcher& stacks, size_t boundary) {
  Stack& goroutine = stacks.active();
  const std::vector<Frame> runtime(goroutine.frames().begin() + boundary, goroutine.frames().end());
  const bool ends =
      boundary == 0 || goroutine.frames()[goroutine.frames()[boundary - 1].host].role == Role::EndsGoroutine;
  goroutine.pop_to(boundary + 1, false);
  ends ? stacks.discard() : stacks.suspend(true);
  for (const Frame& frame : runtime) stacks.active().push_copy(frame);
}

/// `mcall` calls the scheduler. Only to recover from a panic does the same goroutine go on, in an outer frame.
bool park_goroutine(StackSwitcher& stacks, u64 /*next*/, const Target& to) {
  if (to.role != Role::RecoversGoPanic) enter_scheduler(stacks, stacks.active().top().host);
  return false;
}

/// `morestack` grows the goroutine's stack and lets it go on, unless the runtime has asked it to give way.
bool preempt_goroutine(StackSwitcher& stacks, u64 /*next*/, const Target& /*to*/) {
  if (const size_t boundary = goroutine_boundary(stacks.active())) enter_scheduler(stacks, boundary);
  return false;
}

/// `gogo` jumps back into the goroutine that the stack belongs to, to one that waits, or to the start of a new one.
bool resume_goroutine(StackSwitcher& stacks, u64 /*next*/, const Target& to) {
  Stack& stack = stacks.active();
  if (const size_t boundary = goroutine_boundary(stack); boundary != 0 && !to.entry) {
    const size_t depth = stack.frames()[boundary].return_address == to.address ? boundary : stack.depth_in(to.function);
    if (depth != 0) {
      stack.pop_to(depth, true);
      return true;
    }
  }
  stack.pop_to(0, true);
  stacks.discard();
  if (!to.entry && stacks.resume_returning_to(to)) return true;
  if (!to.entry) ++stacks.doubts().unknown_targets;
  stacks.start(to, to.entry ? Arrival::Jumped : Arrival::Unseen);
  return true;
}

/// A goroutine's function returns into `goexit`, which never called it.
bool end_goroutine(StackSwitcher& stacks, u64 /*next*/, const Target& to) {
  stacks.active().pop_to(0, true);
  stacks.start(to, Arrival::Jumped);
  return true;
}

/// Without leading underscores, and without the `.abi0` of Go's assembly.
constexpr std::pair<std::string_view, Role> kRoles[] = {
    {"Unwind_Resume", Role::ResumesUnwinding},
    {"swapcontext", Role::SwitchesStacks},
    {"setcontext", Role::SwitchesStacks},
    {"jump_fcontext", Role::SwitchesStacks},
    {"ontop_fcontext", Role::SwitchesStacks},
    {"runtime.mcall", Role::ParksGoroutine},
    {"runtime.morestack", Role::GrowsGoStack},
    {"runtime.goschedImpl", Role::PreemptsGoroutine},
    {"runtime.preemptPark", Role::PreemptsGoroutine},
    {"runtime.recovery", Role::RecoversGoPanic},
    {"runtime.gogo", Role::ResumesGoroutine},
    {"gogo", Role::ResumesGoroutine},
    {"runtime.goexit", Role::EndsGoroutine},
    {"runtime.goexit1", Role::EndsGoroutine},
};

// Defences against speculation, in x86 code.

bool starts_with_bytes(Bytes code, std::initializer_list<u8> bytes) {
  return code.size() >= bytes.size() && std::ranges::equal(code.first(bytes.size()), bytes);
}

/// `mov %reg,(%rsp)`, or the same in 32 bits.
bool overwrites_return_address(Bytes code) {
  if (!code.empty() && (code[0] == 0x48 || code[0] == 0x4c)) code = code.subspan(1);
  return code.size() >= 3 && code[0] == 0x89 && (code[1] & 0xc7) == 0x04 && code[2] == 0x24;
}

/// `lea 8(%rsp),%rsp`.
bool drops_return_address(Bytes code) { return starts_with_bytes(code, {0x48, 0x8d, 0x64, 0x24, 0x08}); }

/// Whether the call only jumps over what catches a speculated return: `int3`, or a loop of `pause` and `lfence`.
bool skips_speculation_trap(Bytes at_return, i32 displacement) {
  constexpr i32 kLongestTrap = 16;  // with padding
  if (displacement == 1) return starts_with_bytes(at_return, {0xcc});
  return displacement > 0 && displacement <= kLongestTrap &&
         starts_with_bytes(at_return, {0xf3, 0x90, 0x0f, 0xae, 0xe8});
}

}  // namespace

Role role_of(std::string_view function, std::string_view binary) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  if (function.ends_with(".abi0")) function.remove_suffix(5);
  for (const auto& [name, role] : kRoles) {
    if (function == name) return role;
  }
  return binary.starts_with("ld-") ? Role::Loader : Role::Ordinary;
}

bool unwinds_stack(const FunctionInfo& function) {
  const std::string& name = function.name;
  return function.role == Role::ResumesUnwinding || name.ends_with("Unwind_RaiseException") ||
         name.ends_with("longjmp") || name.ends_with("longjmp_chk");
}

Transfer transfer_of_x86_call(Bytes at_return, i32 displacement, Bytes at_target) {
  if (overwrites_return_address(at_target)) return Transfer::RetpolineCall;
  const bool never_returns = drops_return_address(at_target) || skips_speculation_trap(at_return, displacement);
  return never_returns ? Transfer::FalseCall : Transfer::Call;
}

HabitRule habit_for(Role from, Transfer transfer, Role to) {
  const bool calls = transfer == Transfer::Call;
  const bool returns = transfer == Transfer::Return;
  const bool jumps = transfer == Transfer::IndirectJump;
  if (from == Role::SwitchesStacks && (returns || jumps)) return switch_context_or_unwind;
  if (from == Role::Loader && returns) return enter_resolved_function;
  if (from == Role::ParksGoroutine && calls) return park_goroutine;
  if (from == Role::PreemptsGoroutine && calls) return preempt_goroutine;
  if (from == Role::ResumesGoroutine && (returns || jumps)) return resume_goroutine;
  if (to == Role::EndsGoroutine && returns) return end_goroutine;
  return nullptr;
}

}  // namespace ptdecode

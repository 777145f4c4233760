// What languages, libraries and kernels do to a stack besides calling and returning. Each habit is one small rule
// here, with a test in tests/analysis/habits_test.cpp and a line in docs/stacks.md.
#pragma once

#include "analysis/stacks/stack_switcher.h"

namespace ptdecode {

/// What the name of a function and the file name of its binary tell.
Role role_of(std::string_view function, std::string_view binary);

/// Whether it throws or jumps to a frame further out than its caller's.
bool unwinds_stack(const FunctionInfo& function);

/// What a direct x86 call really is, from the code at its return address and at its target, `displacement` bytes on.
Transfer transfer_of_x86_call(Bytes at_return, i32 displacement, Bytes at_target);

/// Follows a branch out of the active stack's real top frame. `next` is the address after it. Returns false if the
/// general rules are to follow it after all.
using HabitRule = bool (*)(StackSwitcher& stacks, u64 next, const Target& to);

/// The rule for such a branch from a function with the role `from` to one with the role `to`, or null.
HabitRule habit_for(Role from, Transfer transfer, Role to);

}  // namespace ptdecode

// The part of the interpreter that goes into virtual machines and back. The non-root bit of a PIP tells the side:
//
//   entry   VMLAUNCH or VMRESUME   PIP(non-root)  TIP(guest)
//   exit    FUP(guest)             PIP(root)      TIP(host)
//
// An address has a meaning only on one side. So, as in perf, each crossing is two branches: one to 0 in the task that
// is left, and one from 0 in the task that is entered.
#include "decoder/pt/interpreter.h"

namespace ptdecode::pt {

void Interpreter::on_pip(bool non_root) {
  GuestState& guest = state_.guest;
  if (!guest.near && (!non_root || context_.guest(state_.schedule.task()) == nullptr)) return;
  guest.near = true;
  state_.modes.crossing = non_root != state_.schedule.in_guest();
  const bool was_unknown = std::exchange(guest.side_unknown, false);
  if (!state_.modes.crossing || state_.psb != kNever) return;
  if (was_unknown || !config_.branches || state_.phase == Phase::Searching) {
    settle_side();  // no branch will tell of the crossing
  } else if (state_.phase == Phase::Lost && !non_root) {
    walker_.jump(state_.last_ip.get());  // the exit's FUP
  }
}

/// Goes to the side that the last PIP told, and in a guest to the virtual cpu that the host's thread now runs.
void Interpreter::settle_side() {
  Schedule& current = state_.schedule;
  Schedule& other = state_.guest.other_side;
  const bool to_guest = current.in_guest() != std::exchange(state_.modes.crossing, false);
  const bool in_flow = state_.phase == Phase::Following || state_.phase == Phase::Interrupted;
  const u64 tick = config_.timed ? state_.timing.shown : stream_.extent_at(state_.position - 1).order;

  if (current.in_guest()) std::swap(current, other);
  if (config_.timed) current.advance(context_, tick, in_flow);
  if (const Context* vcpu = to_guest ? context_.guest(current.task()) : nullptr) {
    if (!config_.timed || !other.is_of(*vcpu, current.task())) other = Schedule(*vcpu, current.task());
    std::swap(current, other);
    current.advance(context_, tick, in_flow);
  }
  switch_address_ = current.own_context(&context_).switch_address();
  builder_.set_task(current.task(), walker_.ip());
}

/// Also forgets what a decoder that started here would not know, unless the guest is in the middle of a context switch.
void Interpreter::settle_side_at_psb() {
  settle_side();
  const bool near = state_.schedule.in_guest() || state_.guest.other_side.holding();
  state_.guest = {.near = near, .other_side = near ? state_.guest.other_side : Schedule()};
}

/// The walker's block ends in the branch that a TIP is for.
void Interpreter::cross_by_branch(u64 target) {
  if (walker_.kind() != BranchKind::VmEntry || state_.schedule.in_guest()) {
    fail(ErrorCode::Mismatch);  // the real crossing was lost, so the walk was in the wrong code
    return settle_side();
  }
  const bool enters_user = config_.timed && target < context_.kernel_start();
  if (enters_user || time_.behind()) time_.stamp_branch(enters_user);
  add_fused_branch(0, 0);
  arrive_across(target, flags_of(BranchKind::VmEntry) | ambient());
}

/// The walker stands where a FUP said that the other side took over.
void Interpreter::cross_by_event(u64 target) {
  const u64 from = walker_.ip();
  u16 flags = kBranch | kCall | kAsync | (state_.schedule.in_guest() ? kVmExit : kVmEntry);
  if (std::exchange(state_.modes.aborting, false)) flags |= kTxAbort;
  time_.catch_up();
  add_pending_events(from, 0, flags | interrupt_flags());
  add_branch(from, 0, flags = apply_interrupt_flag(from, 0, flags));
  arrive_across(target, flags);
  if (config_.depth != Depth::Walk) add_visit(target);
}

// The processor has one stack of calls for both sides, and so has the walker. But once a guest's calls have gone
// unseen, only the host's own are known. They are enough for the host, whose returns never match a guest's calls.
void Interpreter::arrive_across(u64 target, u16 flags) {
  GuestState& guest = state_.guest;
  const bool enters = !state_.schedule.in_guest();
  if (enters) guest.host_returns = walker_.place().returns;
  if (guest.returns_unknown) walker_.returns().clear();
  if (guest.returns_unknown && !enters) {
    for (const u64 address : guest.host_returns) walker_.returns().push(0, address);
    state_.fault.reset();
  }

  walker_.jump(target);
  walker_.set_isa(state_.modes.isa);
  state_.phase = Phase::Following;
  settle_side();
  add_branch(0, target, flags);
  builder_.flow().marks.back().traits = 0;  // the first half has the cycles
}

/// Returns the cause to report.
ErrorCode Interpreter::note_error_near_guest(ErrorCode cause) {
  GuestState& guest = state_.guest;
  const bool of_code = lacks_code(cause) || cause == ErrorCode::Mismatch;
  guest.side_unknown |= cause == ErrorCode::Overflow;
  guest.returns_unknown = true;
  if (!of_code || !state_.schedule.in_guest()) guest.host_returns.clear();
  const bool is_bare = state_.schedule.task().machine == kBareGuest;
  return cause == ErrorCode::NoInstruction && is_bare ? ErrorCode::Guest : cause;
}

}  // namespace ptdecode::pt

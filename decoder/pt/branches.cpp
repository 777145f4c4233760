// The part of the interpreter that follows the control flow: TNT, TIP and FUP.
#include "decoder/pt/code_ahead.h"
#include "decoder/pt/interpreter.h"
#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

// Blocks without a packet. Real code has a few hundred at most; more is a loop that the trace never entered.
constexpr unsigned kMaxUnconfirmedBlocks = 100000;

}  // namespace

/// Runs blocks up to one that needs a packet or that `stops_at` accepts, and returns it unrun. Returns null at
/// `goal`, and after an error.
template <class Stop>
const Block* Interpreter::walk(u64 goal, Stop&& stops_at) {
  for (unsigned count = 0; count < kMaxUnconfirmedBlocks; ++count) {
    if (walker_.ip() == goal) return nullptr;
    const Block* block = walker_.block();
    if (block == nullptr) {
      fail(ErrorCode::NoInstruction);
      return nullptr;
    }
    if (needs_packet(block->kind) || stops_at(*block)) return block;
    walker_.step(block->kind != BranchKind::None);
    if ((block->traits & kEmulatedPtwrite) != 0) add_emulated_ptwrite(goal == kNever ? 0 : goal);
    if (block->kind != BranchKind::None) notice_switch();
  }
  walker_.retract();
  fail(ErrorCode::EndlessLoop);
  return nullptr;
}

const Block* Interpreter::walk_to_decision() {
  const Block* block = walk(kNever, [](const Block&) { return false; });
  if (block == nullptr && state_.phase == Phase::Following) fail(ErrorCode::NoInstruction);
  return block;
}

bool Interpreter::walk_to(u64 ip) {
  const Block* block = walk(ip, [&](const Block& next) { return next.has_start(ip - walker_.ip()); });
  if (block == nullptr) return state_.phase == Phase::Following;
  if (block->has_start(ip - walker_.ip())) {
    walker_.step_into(ip);
  } else if (config_.errata.fup_after_branch && !is_direct(block->kind) && ip == walker_.ip() + block->size) {
    walker_.step_to(walker_.ip() + block->last(), false);
  } else {
    fail(ErrorCode::Mismatch);
  }
  return state_.phase == Phase::Following;
}

void Interpreter::notice_switch() {
  if (walker_.ip() == switch_address_ && switch_address_ != 0) time_.pass_switch();
}

CodeAhead Interpreter::code_from(u64 ip) const {
  return {context_, builder_.layout().task().space, state_.modes.isa, ip};
}

/// Erratum BDM64: if a transaction aborts right after a branch, the trace can give that branch a wrong target. That
/// shows when the abort's address cannot be reached from there, and the abort's address is then the true target.
u64 Interpreter::target_before_abort(u64 traced) const {
  const u64 abort = aborts_next_at(ahead(), state_.last_ip);
  return abort != 0 && !code_from(traced).reaches(abort) ? abort : traced;
}

void Interpreter::use_bit() {
  const Block* block = walk_to_decision();
  if (block == nullptr) return;
  if (block->kind != BranchKind::Conditional && block->kind != BranchKind::Return) {
    awaits_deferred_tip_ = true;
    return;
  }
  bool taken = state_.bits.front();
  if (config_.errata.bdm64 && state_.modes.in_tx && state_.bits.size() == 1 && block->kind == BranchKind::Conditional) {
    const u64 next = walker_.ip() + block->size;
    const u64 targets[] = {next, next + block->displacement};
    if (block->displacement != 0 && target_before_abort(targets[taken]) == targets[!taken]) taken = !taken;
  }
  if (block->kind == BranchKind::Return && (!taken || walker_.returns().empty())) {
    // After an error the call may have gone unseen. That is the same fault, not a new one.
    const std::optional<Fault> earlier = taken ? state_.fault : std::nullopt;
    fail(earlier ? earlier->cause : ErrorCode::Mismatch);
    if (earlier) state_.fault = earlier;
    return;
  }
  if (time_.behind()) time_.stamp_branch(false);
  if (block->kind == BranchKind::Return) {
    walker_.step_back();
  } else {
    walker_.step(taken);
  }
  state_.bits.pop();
}

void Interpreter::on_tip(u64 target) {
  if (state_.phase == Phase::Interrupted) return end_interrupt(target, false);
  if (!walks()) {
    if (target == 0 || config_.depth == Depth::Walk) return;
    state_.phase = Phase::Following;
    walker_.jump(target);
    time_.catch_up();
    if (state_.modes.crossing) settle_side();
    return add_visit(target);
  }
  if (state_.phase == Phase::Following) take_indirect(target);
  if (state_.phase == Phase::Off) fail(ErrorCode::Mismatch);
  if (state_.phase != Phase::Following && target != 0) resume_at(target);  // after an overflow: SKD010, a lost FUP
}

/// Follows the code again after an error, if there is code at the address that a packet gave.
void Interpreter::resume_at(u64 target) {
  if (state_.modes.crossing && state_.schedule.in_guest()) return cross_by_event(target);
  if (time_.behind()) {
    time_.catch_up();  // the time tells what is mapped there
    time_.mark(MarkKind::Arrival);
  }
  if (state_.phase == Phase::Overflowed || state_.modes.crossing || builder_.locate(target, state_.modes.isa) != 0)
    begin_trace(target);
}

void Interpreter::take_indirect(u64 target) {
  awaits_deferred_tip_ = false;
  const Block* block = walk_to_decision();
  if (block == nullptr) return;
  if (block->kind == BranchKind::Conditional || target == 0) return fail(ErrorCode::Mismatch);
  if (config_.errata.bdm64 && state_.modes.in_tx) target = target_before_abort(target);
  if (state_.modes.crossing) return cross_by_branch(target);

  const u64 kernel = context_.kernel_start();
  const bool far_return = block->kind == BranchKind::Sysret || block->kind == BranchKind::InterruptReturn;
  const bool enters_user = config_.timed && far_return && walker_.ip() >= kernel && target < kernel;
  if (enters_user || time_.behind()) time_.stamp_branch(enters_user);
  if (config_.iflag && state_.modes.interrupts != state_.modes.next_interrupts) {
    add_fused_branch(target, 0);
  } else {
    state_.modes.interrupts = state_.modes.next_interrupts;
    walker_.step_to(target);
  }
  walker_.set_isa(state_.modes.isa);
  notice_switch();
}

/// Runs the walker's block, and tells of its branch in a mark, because it has flags that no edge can have.
void Interpreter::add_fused_branch(u64 target, u16 more_flags) {
  const Block& block = *walker_.block();
  const u64 from = walker_.ip() + block.last();
  walker_.step_to(target != 0 ? target : from, false);
  const u16 flags = apply_interrupt_flag(from, target, flags_of(block.kind) | more_flags | (ambient() & kInTx));
  Mark& mark = time_.mark(MarkKind::Branch);
  mark.traits = kFused | ((more_flags & kTraceEnd) != 0 ? kStopped : 0);
  mark.flags = flags;
  mark.ip = from;
  mark.addr = target;
  mark.length = block.size - block.last();
}

void Interpreter::on_enable(u64 target) {
  if (!state_.bits.empty()) fail(ErrorCode::Mismatch);
  if (target != 0) begin_trace(target);
}

void Interpreter::begin_trace(u64 target) {
  if (state_.guest.side_unknown) {  // so it is not known whose code is there
    state_.phase = Phase::Lost;
    state_.fault = Fault{ErrorCode::Overflow};
    return;
  }
  time_.on_enable();
  state_.phase = Phase::Off;
  if (target < context_.kernel_start()) {
    time_.catch_up_entering_user();
  } else {
    time_.catch_up();
  }
  if (state_.guest.near) settle_side();
  add_branch(0, target, apply_interrupt_flag(0, target, kBranch | kTraceBegin));
  state_.phase = Phase::Following;
  walker_.jump(target);
  walker_.set_isa(state_.modes.isa);
  if (config_.depth != Depth::Walk) add_visit(target);
}

void Interpreter::add_branch(u64 from, u64 to, u16 flags) {
  Mark& mark = time_.mark(MarkKind::Branch);
  mark.traits |= (flags & kTraceEnd) != 0 ? kStopped : 0;
  mark.flags = flags;
  mark.ip = from;
  mark.addr = to;
}

bool Interpreter::filtered_out(u64 address) const {
  return config_.filtered_out && config_.filtered_out(address, context_.find(builder_.layout().task().space, address));
}

/// Moves the walker to where a TIP.PGD without an address belongs, if that is not what the phase suggests.
void Interpreter::place_blind_disable() {
  if (state_.phase != Phase::Following && state_.phase != Phase::Interrupted) return;
  const Block* block = walker_.block();
  if (state_.phase == Phase::Interrupted) {
    // Erratum SKD022: a VM entry that turns tracing off sends a FUP first, as if an interrupt had kept it from running.
    const bool enters_guest = walker_.kind() == BranchKind::VmEntry && block->count == 1;
    if (enters_guest && state_.pending.events.empty()) state_.phase = Phase::Following;
  } else if (block != nullptr && !changes_privilege(block->kind) && !config_.filtered_out) {
    // With a CR3 filter, tracing ends in the middle of a block.
    const u64 after = code_from(walker_.ip()).after_cr3_write();
    if (after != 0 && walk_to(after)) state_.phase = Phase::Interrupted;
  }
}

void Interpreter::on_disable(u64 target) {
  if (target == 0 && walks() && state_.bits.empty()) place_blind_disable();
  if (state_.phase == Phase::Interrupted) return end_interrupt(target, true);
  if (!state_.bits.empty()) fail(ErrorCode::Mismatch);
  if (!walks() && target != 0) {
    time_.catch_up();
    add_branch(0, target, kBranch | kTraceBegin | kTraceEnd);
    walker_.jump(target);
  } else if (walks() && state_.phase == Phase::Following) {
    // Leaving an address filter by a direct branch. With erratum SKL014 the packet lacks the target.
    const auto leaves_to = [&](u64 address) { return address == target || filtered_out(address); };
    const auto leaves = [&](const Block& block) {
      return is_direct(block.kind) && leaves_to(walker_.ip() + block.size + block.displacement);
    };
    if (const Block* block = walk(kNever, leaves)) {
      const u64 next = walker_.ip() + block->size;
      if (!is_direct(block->kind) || leaves(*block) || leaves_to(next)) {
        if (is_direct(block->kind) && target != next) target = leaves(*block) ? next + block->displacement : next;
        if (time_.behind()) time_.stamp_branch(false);
        add_fused_branch(target, kTraceEnd);
      } else {
        fail(ErrorCode::Mismatch);
      }
    }
  }
  // In any other phase there is nothing to end. After an overflow this is erratum APL11.
  state_.phase = Phase::Off;
}

void Interpreter::on_fup(u64 ip) {
  if (state_.psb != kNever || ip == 0) return;
  if (state_.phase == Phase::Interrupted || !state_.bits.empty()) fail(ErrorCode::Mismatch);
  if (state_.phase == Phase::Overflowed && config_.branches && !state_.pending.own_fup) {
    if (!enables_next(ahead())) begin_trace(ip);  // otherwise erratum APL12: tracing is still off
    return;
  }
  if (state_.previous == PacketType::ModeExec && config_.iflag) {
    state_.pending.events.push_back({MarkKind::InterruptFlag, 0});
    state_.pending.own_fup = true;
  }

  if (state_.phase == Phase::Following && walks()) {
    PendingEvents pending = std::exchange(state_.pending, {});  // they happened at `ip` even if the walk fails
    const bool arrived = walk_to(ip);
    if (!arrived && !pending.own_fup) return;
    state_.pending = std::move(pending);
    // Time periods start over at each stop, even one with no instruction before it.
    const Flow& flow = builder_.flow();
    if (arrived && (time_.instructions() == 0 || flow.marks.back().edge == flow.edges.size())) {
      builder_.mark(MarkKind::Arrival, ip);
    }
  }
  // An event's own FUP starts no branch, so execution goes on from its address.
  if (state_.phase == Phase::Lost && state_.pending.own_fup && walks()) resume_at(ip);
  const bool following = state_.phase == Phase::Following && config_.branches;
  if (!following || !walks()) walker_.jump(ip);
  forget_last_flags();

  if (following && !state_.pending.own_fup) {
    state_.phase = Phase::Interrupted;
  } else if (!state_.pending.events.empty() || config_.depth != Depth::Walk) {
    time_.catch_up();
    add_pending_events(ip, 0, 0);
  }
  state_.pending.own_fup = false;
}

void Interpreter::end_interrupt(u64 target, bool disables) {
  if (state_.modes.crossing && !disables && target != 0) return cross_by_event(target);
  const u64 from = walker_.ip();
  u16 flags = kBranch | (disables ? kTraceEnd : 0);
  if (std::exchange(state_.modes.aborting, false)) {
    flags |= kTxAbort;
  } else {
    flags |= target != 0 ? kAsync | kCall | kInterrupt : kAsync | kTraceEnd;
  }
  if (target != 0 && from >= context_.kernel_start() && target < context_.kernel_start()) {
    time_.catch_up_entering_user();
  } else {
    time_.catch_up();
  }
  add_pending_events(from, target, flags | interrupt_flags());
  add_branch(from, target, apply_interrupt_flag(from, target, flags));
  state_.phase = disables || target == 0 ? Phase::Off : Phase::Following;
  if (target == 0) return;
  walker_.jump(target);
  walker_.set_isa(state_.modes.isa);
  if (config_.depth != Depth::Walk) add_visit(target);
}

}  // namespace ptdecode::pt

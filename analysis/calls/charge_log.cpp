#include "analysis/calls/charge_log.h"

#include <bit>

namespace ptdecode {
namespace {

/// Past this, a new callee's time goes straight below the longest chain that is known.
constexpr size_t kMostChains = 1 << 20;

static_assert(static_cast<int>(Cause::Kind::Running) == Charge().kind);

}  // namespace

void ChargeLog::open(const Stack& stack) {
  StackLog& log = logs_[stack];
  Trail& trail = stack.trail();
  trail.wanted = true;
  const size_t size = trail.charges.size();
  log.intervals.push_back({move(trail, {}), size, log.callers.size(), size + kLeastGrowth});
}

std::vector<Charge> ChargeLog::charges(const Stack& stack) {
  Interval& interval = logs_[stack].intervals.back();
  std::vector<Charge>& charges = stack.trail().charges;
  add_up(charges, interval);
  return {charges.begin() + static_cast<ptrdiff_t>(interval.first_charge), charges.end()};
}

void ChargeLog::close(const Stack& stack) {
  StackLog& log = logs_[stack];
  Trail& trail = stack.trail();
  move(trail, log.intervals.back().outer);
  log.callers.resize(log.intervals.back().callers);
  log.intervals.pop_back();
  if (!log.intervals.empty()) return;
  trail.wanted = false;
  trail.charges.clear();
  log.system_call_at = kNever;
}

void ChargeLog::enter(const Stack& stack) {
  Trail& trail = stack.trail();
  if (!trail.wanted || is_absence(stack.top()) || is_inlined(stack.top())) return;
  logs_[stack].callers.push_back({move(trail, {extend({trail.label, trail.last_block})}), stack.depth()});
}

void ChargeLog::leave(const Stack& stack) {
  Trail& trail = stack.trail();
  const Frame& frame = stack.top();
  if (!trail.wanted || is_inlined(frame)) return;
  StackLog& log = logs_[stack];
  if (is_absence(frame)) {
    using Kind = Cause::Kind;
    const bool waits = log.system_call_at == stack.clock().instructions || sites_[trail.label].in_system_call;
    const Kind unasked = frame.function == kOffCpu ? Kind::Preempted : Kind::Untraced;
    const Kind kind = frame.function == kLostTrace ? Kind::Lost : waits ? Kind::Blocked : unasked;
    const u8 last = trail.last_block != 0 ? blocks_[trail.last_block].count - 1 : 0;
    trail.charges.push_back({trail.label, trail.last_block, last, 1, static_cast<u8>(kind), stack.total().time});
  } else if (!log.callers.empty() && log.callers.back().callee_depth == stack.depth()) {
    move(trail, log.callers.back().at);
    log.callers.pop_back();
  } else {
    move(trail, {});  // a span goes on in the caller of the function in which it began
  }
}

void ChargeLog::took(const Step& step, const Stack& stack) {
  if (!stack.trail().wanted) return;
  StackLog& log = logs_[stack];
  std::vector<Charge>& charges = stack.trail().charges;
  if (charges.size() >= log.intervals.back().add_up_at) add_up(charges, log.intervals.back());

  // On Arm, only the mark tells that an instruction was a system call.
  constexpr u16 kSystemCall = kCall | kSyscallRet;
  if (step.kind != Step::Kind::Mark || step.mark->kind != MarkKind::Branch) return;
  if ((step.mark->flags & kSystemCall) == kSystemCall) log.system_call_at = stack.clock().instructions;
}

/// Leaves one charge for each place of the innermost interval, in the order of their first.
void ChargeLog::add_up(std::vector<Charge>& charges, Interval& interval) {
  size_t end = interval.first_charge;
  slots_.assign(std::bit_ceil(2 * (charges.size() - end) + 1), 0);
  const size_t mask = slots_.size() - 1;
  for (size_t index = end; index < charges.size(); ++index) {
    const Charge charge = charges[index];
    size_t slot = ((u64{charge.label} << 32 | charge.block) + charge.first) * 0x9e3779b97f4a7c15 >> 32 & mask;
    while (slots_[slot] != 0 && !charges[slots_[slot] - 1].is_at(charge)) slot = (slot + 1) & mask;
    if (slots_[slot] != 0) {
      charges[slots_[slot] - 1].time += charge.time;
    } else {
      charges[end++] = charge;
      slots_[slot] = end;
    }
  }
  charges.resize(end);
  interval.add_up_at = end + 3 * (end - interval.first_charge) + kLeastGrowth;
}

ChainId ChargeLog::extend(const Position& at) {
  if (at.block == 0) return at.chain;
  if (chains_.size() == kMostChains) {
    const ChainId known = chains_.find(at.chain, at.block);
    return known != 0 ? known : at.chain;
  }
  return chains_.get(at.chain, at.block, [&] {
    // A site that is in the chain already is recursion, whose levels are added up.
    ChainId chain = at.chain;
    while (chain != 0 && sites_[chain].block != at.block) chain = sites_[chain].caller;
    if (chain != 0) return chain;
    const bool in_system_call = sites_[at.chain].in_system_call || blocks_[at.block].kind == BranchKind::Syscall;
    sites_.push_back({at.chain, at.block, in_system_call});
    return static_cast<ChainId>(sites_.size() - 1);
  });
}

}  // namespace ptdecode

#include "analysis/calls/charge_log.h"

#include <bit>

namespace ptdecode {
namespace {

/// Past this, a new callee's time goes straight below the longest chain that is known.
constexpr size_t kMostChains = 1 << 20;

}  // namespace

void ChargeLog::open(const Stack& stack) {
  StackLog& log = logs_[stack];
  log.intervals.push_back({std::exchange(log.at, {}), log.charges.size(), log.callers.size()});
}

std::vector<Charge> ChargeLog::charges(const Stack& stack) {
  StackLog& log = logs_[stack];
  add_up(log);
  return {log.charges.begin() + static_cast<ptrdiff_t>(log.intervals.back().first_charge), log.charges.end()};
}

void ChargeLog::close(const Stack& stack) {
  StackLog& log = logs_[stack];
  log.at = log.intervals.back().outer;
  log.callers.resize(log.intervals.back().callers);
  log.intervals.pop_back();
  if (!log.intervals.empty()) {
    if (log.charges.size() >= log.add_up_at / 2) add_up(log);
    return;
  }
  log.charges.clear();
  log.add_up_at = kLeastGrowth;
  log.in_system_call = false;
}

void ChargeLog::enter(const Stack& stack) {
  StackLog& log = logs_[stack];
  if (log.intervals.empty() || is_absence(stack.top()) || is_inlined(stack.top())) return;
  log.callers.push_back({log.at, stack.depth()});
  log.at = {extend(log.at)};
}

void ChargeLog::leave(const Stack& stack) {
  StackLog& log = logs_[stack];
  const Frame& frame = stack.top();
  if (log.intervals.empty() || is_inlined(frame)) return;
  if (is_absence(frame)) {
    using Kind = Cause::Kind;
    const bool waits = log.in_system_call || sites_[log.at.chain].in_system_call;
    const Kind unasked = frame.function == kOffCpu ? Kind::Preempted : Kind::Untraced;
    const Kind kind = frame.function == kLostTrace ? Kind::Lost : waits ? Kind::Blocked : unasked;
    const u8 last = log.at.block != 0 ? blocks_[log.at.block].count - 1 : 0;
    add(log, {log.at.chain, log.at.block, last, 1, kind, stack.total().time});
  } else if (!log.callers.empty() && log.callers.back().callee_depth == stack.depth()) {
    log.at = log.callers.back().at;
    log.callers.pop_back();
  } else {
    log.at = {};  // a span goes on in the caller of the function in which it began
  }
}

/// On Arm, only the mark tells that an instruction was a system call.
void ChargeLog::took(const Step& step, const Stack& stack) {
  if (step.kind != Step::Kind::Mark || step.mark->kind != MarkKind::Branch) return;
  constexpr u16 kSystemCall = kCall | kSyscallRet;
  if ((step.mark->flags & kSystemCall) == kSystemCall) logs_[stack].in_system_call = true;
}

/// Leaves one charge for each place of the innermost interval, in the order of their first.
void ChargeLog::add_up(StackLog& log) {
  std::vector<Charge>& charges = log.charges;
  size_t end = log.intervals.back().first_charge;
  slots_.assign(std::bit_ceil(2 * (charges.size() - end) + 1), 0);
  const size_t mask = slots_.size() - 1;
  for (size_t index = end; index < charges.size(); ++index) {
    const Charge charge = charges[index];
    size_t slot = ((u64{charge.chain} << 32 | charge.block) + charge.first) * 0x9e3779b97f4a7c15 >> 32 & mask;
    while (slots_[slot] != 0 && !charges[slots_[slot] - 1].is_at(charge)) slot = (slot + 1) & mask;
    if (slots_[slot] != 0) {
      charges[slots_[slot] - 1].time += charge.time;
    } else {
      charges[end++] = charge;
      slots_[slot] = end;
    }
  }
  charges.resize(end);
  log.add_up_at = 2 * (2 * end + kLeastGrowth);
}

ChainId ChargeLog::extend(const Position& at) {
  if (at.block == 0) return at.chain;
  const u64 key = u64{at.chain} << 32 | at.block;
  if (const auto known = chains_.find(key); known != chains_.end()) return known->second;
  if (chains_.size() == kMostChains) return at.chain;
  // A site that is in the chain already is recursion, whose levels are added up.
  ChainId chain = at.chain;
  while (chain != 0 && sites_[chain].block != at.block) chain = sites_[chain].caller;
  if (chain == 0) {
    chain = sites_.size();
    const bool in_system_call = sites_[at.chain].in_system_call || blocks_[at.block].kind == BranchKind::Syscall;
    sites_.push_back({at.chain, at.block, in_system_call});
  }
  return chains_[key] = chain;
}

}  // namespace ptdecode

#include "analysis/stacks/waiting_stacks.h"

#include "analysis/stacks/returns_ahead.h"

namespace ptdecode {
namespace {

// These bound the work of one switch.
constexpr size_t kMostReturns = 256;  // by which a stack is filed
constexpr size_t kMostCompared = 1024;
constexpr u32 kEdgesToChoose = 1 << 16;  // read ahead for a return while several stacks fit
constexpr u32 kEdgesToConfirm = 256;     // and when one is left, since the true one may never have been seen

// The frames that a switch of coroutines may take, from the scheduler's call down to the code that swaps registers.
constexpr size_t kSwitchDepth = 8;

}  // namespace

void WaitingStacks::add(std::unique_ptr<Stack> stack, bool movable) {
  if (by_age_.size() == kMost) take(by_age_.begin()->second)->finish();
  Returns returns;
  const std::vector<Frame>& frames = stack->frames();
  for (size_t index = stack->top().host; index != 0 && returns.size() < kMostReturns; index = frames[index - 1].host) {
    returns.push_back(frames[index].return_address);
  }
  by_age_[serials_] = by_returns_.emplace(std::move(returns), Waiting{std::move(stack), movable, serials_});
  ++serials_;
}

std::pair<WaitingStacks::Index::iterator, WaitingStacks::Index::iterator> WaitingStacks::starting_with(Returns prefix) {
  const auto first = by_returns_.lower_bound(prefix);
  return {first, ++prefix.back() != 0 ? by_returns_.lower_bound(prefix) : first};
}

/// Of those that are filed like `first`; the end if the thread may resume none.
WaitingStacks::Index::iterator WaitingStacks::first_choice(Index::iterator first, const TracedThread& thread) {
  const auto end = by_returns_.upper_bound(first->first);
  auto foreign = by_returns_.end();
  for (size_t seen = 0; first != end && seen < kMostCompared; ++first, ++seen) {
    if (&first->second.stack->thread() == &thread) return first;
    if (first->second.movable && foreign == by_returns_.end()) foreign = first;
  }
  return foreign;
}

WaitingStacks::Resumed WaitingStacks::take_returning(Returns seen, const Target& to, const TracedThread& thread) {
  const size_t returns_made = seen.size();
  auto [first, end] = starting_with(seen);
  if (first == end) return {};
  ReturnsAhead ahead(pool_, to);
  while (std::prev(end)->first.size() > seen.size()) {
    const std::optional<u64> next =
        ahead.next(first->first != std::prev(end)->first ? kEdgesToChoose : kEdgesToConfirm);
    if (!next) break;
    seen.push_back(*next);
    const auto [narrower, narrower_end] = starting_with(seen);
    if (narrower == narrower_end) {
      // Only a stack whose outer frames are unknown can return there.
      seen.pop_back();
      end = by_returns_.upper_bound(seen);
      break;
    }
    first = narrower;
    end = narrower_end;
  }

  auto chosen = by_returns_.end();
  size_t kinds = 0;
  for (size_t tried = 0; first != end && tried < kMostCompared;
       first = by_returns_.upper_bound(first->first), ++tried) {
    const auto choice = first_choice(first, thread);
    if (choice == by_returns_.end()) continue;
    if (kinds++ == 0 || choice->second.serial < chosen->second.serial) chosen = choice;
  }
  if (kinds == 0) return {};
  if (kinds > 1 && ahead.interrupted()) return {.undecided = true};
  if (kinds > 1) ++pool_.doubts.guessed_switches;
  const std::vector<Frame>& frames = chosen->second.stack->frames();
  size_t depth = frames.size();
  for (size_t count = 0; count < returns_made; ++count) depth = frames[depth - 1].host;
  return {take(chosen), depth};
}

WaitingStacks::Resumed WaitingStacks::take_near(const Target& to, const TracedThread& thread) {
  for (const bool by_address : {true, false}) {
    size_t tried = 0;
    for (auto entry = by_age_.rbegin(); entry != by_age_.rend() && tried++ < kMostCompared; ++entry) {
      const Waiting& waiting = entry->second->second;
      if (&waiting.stack->thread() != &thread && !(by_address && waiting.movable)) continue;
      const size_t depth = by_address ? waiting.stack->depth_returning_to(to.address, kSwitchDepth)
                                      : waiting.stack->depth_in(to.function, 2);
      if (depth != 0) return {take(entry->second), depth};
    }
  }
  return {};
}

void WaitingStacks::finish(const TracedThread& thread) {
  for (auto entry = by_age_.begin(); entry != by_age_.end();) {
    const Index::iterator waiting = (entry++)->second;
    if (&waiting->second.stack->thread() == &thread) take(waiting)->finish();
  }
}

std::unique_ptr<Stack> WaitingStacks::take(Index::iterator waiting) {
  std::unique_ptr<Stack> stack = std::move(waiting->second.stack);
  by_age_.erase(waiting->second.serial);
  by_returns_.erase(waiting);
  return stack;
}

}  // namespace ptdecode

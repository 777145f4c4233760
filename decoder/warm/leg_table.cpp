#include "decoder/warm/leg_table.h"

#include <algorithm>

namespace ptdecode::pt {
namespace {

constexpr size_t kSlotsPerLeg = 8;
constexpr size_t kFewestSlots = 1 << 12;

}  // namespace

// Room that is not used costs nothing, while each time that an array moves, all its pages are touched anew.
LegTable::LegTable() {
  constexpr size_t kUsualLegs = 1 << 14;
  constexpr size_t kUsualBranches = 1 << 18;
  legs_.reserve(kUsualLegs);
  branches_.reserve(kUsualBranches);
  hashes_.reserve(kUsualBranches);
  clear();
}

Leg& LegTable::add(const LegKey& key, const LegPath& path) {
  const Leg leg{.key = key,
                .end = path.end,
                .rest = path.rest,
                .instructions = path.instructions,
                .first_branch = static_cast<u32>(branches_.size()),
                .first_call = path.calls.empty() ? 0 : static_cast<u32>(calls_.size() - kReadableCalls),
                .branches = static_cast<u16>(path.branches.size()),
                .calls = static_cast<u8>(path.calls.size()),
                .pops = static_cast<u8>(path.pops)};

  // The leg itself goes in last, so that running out of memory leaves the table usable.
  calls_.insert(calls_.end() - kReadableCalls, path.calls.begin(), path.calls.end());
  hashes_.resize(leg.first_branch + leg.branches);
  std::ranges::transform(path.branches, hashes_.begin() + leg.first_branch, &LegBranch::hash);
  branches_.insert(branches_.end(), path.branches.begin(), path.branches.end());
  ran_.resize(legs_.size() + 1);
  bounds_.resize(legs_.size() + 1);
  bounds_.back() = {path.low, path.high};
  if (legs_.size() * kSlotsPerLeg > index_.size()) rebuild_index();
  legs_.push_back(leg);
  enter(legs_.size() - 1);
  return legs_.back();
}

void LegTable::enter(u32 number) {
  size_t slot = legs_[number].key.hash() >> shift_;
  while (index_[slot] != 0) slot = (slot + 1) & (index_.size() - 1);
  index_[slot] = number;
}

void LegTable::rebuild_index() {
  index_.assign(std::bit_ceil(std::max(legs_.size() * kSlotsPerLeg, kFewestSlots)), 0);
  shift_ = 64 - std::countr_zero(index_.size());
  for (u32 number = 1; number < legs_.size(); ++number) enter(number);
}

void LegTable::forget(u64 first, u64 last) {
  drain([](const Leg&) {});
  size_t kept = 1;
  for (size_t number = 1; number < legs_.size(); ++number) {
    if (bounds_[number].first <= last && first <= bounds_[number].second) continue;
    if (kept != number) {
      legs_[kept] = legs_[number];
      bounds_[kept] = bounds_[number];
    }
    ++kept;
  }
  if (kept == legs_.size()) return;
  legs_.resize(kept);
  rebuild_index();
}

void LegTable::clear() {
  legs_.assign(1, Leg{});  // no walk starts in its phase, Searching
  ran_count_ = 0;
  branches_.clear();
  hashes_.clear();
  calls_.assign(kReadableCalls, 0);
  rebuild_index();
}

}  // namespace ptdecode::pt

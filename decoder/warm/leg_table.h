// A leg is the way from a known address through a few TNT packets to the next packet with an address. A program runs
// the same few thousand again and again, so each is walked once, and after that only counted.
#pragma once

#include <array>
#include <vector>

#include "decoder/pt/state.h"

namespace ptdecode::pt {

/// A branch instruction, and where execution went on.
struct LegBranch {
  u64 from = 0;
  u64 to = 0;

  bool operator==(const LegBranch&) const = default;

  /// Users' bitmaps are laid out by it, so it never changes.
  u32 hash() const { return ((from * 0x9e3779b97f4a7c15) ^ to) * 0xbf58476d1ce4e5b9 >> 32; }
};

/// All that decides a leg, besides the code.
class LegKey {
 public:
  static constexpr unsigned kMaxTnts = 4;  // longer legs recur too seldom, shorter ones take more look-ups

  LegKey() = default;

  /// `tnts` are the bytes of short TNT packets, with any padding between them. `closer` is the opcode of the packet
  /// that follows and `to` its address; both are 0 if the leg ends with its last outcome.
  LegKey(Phase phase, Isa isa, u64 from, u64 tnts, u8 closer, u64 to)
      : from_(from),
        to_(to),
        shape_(tnts | u64{closer} << 48 | static_cast<u64>(phase) << 56 | static_cast<u64>(isa) << 60) {}

  Phase phase() const { return static_cast<Phase>(shape_ >> 56 & 15); }
  Isa isa() const { return static_cast<Isa>(shape_ >> 60); }
  u64 from() const { return from_; }
  u64 tnts() const { return shape_ << 16 >> 16; }
  u8 closer() const { return shape_ >> 48; }
  u64 to() const { return to_; }

  bool operator==(const LegKey& other) const {
    return ((from_ ^ other.from_) | (to_ ^ other.to_) | (shape_ ^ other.shape_)) == 0;
  }

  /// The high bits are the good ones.
  u64 hash() const { return from_ * 0x9e3779b97f4a7c15 + to_ * 0xbf58476d1ce4e5b9 + shape_ * 0x94d049bb133111eb; }

 private:
  u64 from_ = 0;
  u64 to_ = 0;
  u64 shape_ = 0;
};

/// A leg as it is learnt.
struct LegPath {
  static constexpr size_t kMaxBlocks = 4096;
  static constexpr size_t kMaxCalls = 64;

  std::vector<LegBranch> branches;
  std::vector<u64> calls;  ///< the return addresses of those that have not returned
  bool pops = false;       ///< it ends by returning from an earlier leg's call
  u32 instructions = 0;
  u64 end = 0;       ///< where the walk stopped
  u64 rest = 0;      ///< if not 0, that was at a compressed return to an earlier leg's call; see Leg
  u64 low = kNever;  ///< it depends on no code outside [low, high]
  u64 high = 0;
};

struct alignas(64) Leg {
  LegKey key;
  u64 hits = 0;
  u64 end = 0;

  /// If not 0, the leg stops before the block at `end`, whose return only the caller's stack can resolve. These are
  /// the TNT bytes that are left, from that return's outcome on.
  u64 rest = 0;

  u32 instructions = 0;
  u32 first_branch = 0;
  u32 first_call = 0;
  u16 branches = 0;
  u8 calls = 0;
  u8 pops = 0;
};
static_assert(sizeof(Leg) == 64);

/// The legs that are known, and how often each has run. They hold addresses and no blocks, so they outlast a
/// BlockCache.
class LegTable {
 public:
  /// So many addresses can be read from `calls_of` any leg.
  static constexpr size_t kReadableCalls = 4;

  LegTable();

  /// Null if it is not known. Valid until a leg is added.
  Leg* find(const LegKey& key) {
    for (size_t slot = key.hash() >> shift_;; slot = (slot + 1) & (index_.size() - 1)) {
      Leg& leg = legs_[index_[slot]];
      if (leg.key == key) [[likely]] {
        return &leg;
      }
      if (index_[slot] == 0) return nullptr;
    }
  }

  /// The table must not be full.
  Leg& add(const LegKey& key, const LegPath& path);
  bool full() const { return legs_.size() >= kMaxLegs || branches_.size() >= kMaxBranches; }

  /// `hits` is 1, or -1 to take one back. After that, `drain` must come before the next 1.
  void count(Leg& leg, i64 hits) {
    ran_[ran_count_] = &leg - legs_.data();
    ran_count_ += static_cast<size_t>(leg.hits == 0);  // no branch: a short trace would mispredict it
    leg.hits += hits;
  }

  /// Calls `visit(leg)` for each leg with hits, and then sets them to 0.
  template <class Visit>
  void drain(Visit&& visit) {
    for (; ran_count_ != 0; --ran_count_) {
      Leg& leg = legs_[ran_[ran_count_ - 1]];
      if (leg.hits != 0) visit(std::as_const(leg));
      leg.hits = 0;
    }
  }

  const u64* calls_of(const Leg& leg) const { return calls_.data() + leg.first_call; }
  std::span<const LegBranch> branches_of(const Leg& leg) const {
    return {branches_.data() + leg.first_branch, leg.branches};
  }
  std::span<const u32> hashes_of(const Leg& leg) const { return {hashes_.data() + leg.first_branch, leg.branches}; }

  /// Drops all hits, and the legs that may depend on code in [first, last].
  void forget(u64 first, u64 last);
  void clear();

 private:
  static constexpr size_t kMaxLegs = 1 << 20;
  static constexpr size_t kMaxBranches = (1 << 23) - LegPath::kMaxBlocks;

  void enter(u32 number);
  void rebuild_index();

  std::vector<Leg> legs_;                    ///< the first stands for none
  std::vector<std::pair<u64, u64>> bounds_;  ///< of each leg's code
  std::vector<u32> index_;                   ///< numbers of legs; so sparse that the first probe nearly always hits
  unsigned shift_ = 0;
  std::vector<u32> ran_;  ///< the first `ran_count_` are the legs with hits
  size_t ran_count_ = 0;
  std::vector<LegBranch> branches_;
  std::vector<u32> hashes_;  ///< of the branches; a bitmap needs nothing else
  std::vector<u64> calls_;
};

}  // namespace ptdecode::pt

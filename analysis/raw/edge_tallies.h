// The two ways in which a RawDecoder sums up branches. Each takes them one by one, and by legs.
#pragma once

#include <algorithm>

#include "decoder/warm/leg_table.h"
#include "ptdecode/raw_decoder.h"

namespace ptdecode::raw {

class BitmapTally {
 public:
  explicit BitmapTally(std::span<u8> bytes) : bytes_(bytes) {}

  void add(pt::LegBranch branch) const { add(bytes_, branch.hash(), 1); }

  void add(const pt::LegTable& table, const pt::Leg& leg) const {
    const std::span<u8> bytes = bytes_;  // a store of a byte could change the member, for all the compiler knows
    const u64 hits = leg.hits;
    for (const u32 hash : table.hashes_of(leg)) add(bytes, hash, hits);
  }

 private:
  static void add(std::span<u8> bytes, u32 hash, u64 hits) {
    u8& byte = bytes[u64{hash} * bytes.size() >> 32];
    byte = std::min<u64>(byte + hits, UINT8_MAX);
  }

  std::span<u8> bytes_;
};

class ExactTally {
 public:
  /// It empties `edges`, and has them in order after `finish`.
  explicit ExactTally(std::vector<RawEdge>& edges) : edges_(edges), index_(kFirstSlots) { edges.clear(); }

  void add(pt::LegBranch branch, u64 hits = 1) {
    u32& number = slot_of(branch);
    if (number != 0) {
      edges_[number - 1].count += hits;
      return;
    }
    edges_.push_back({branch.from, branch.to, hits});
    number = edges_.size();
    if (kSlotsPerEdge * edges_.size() > index_.size()) grow();
  }

  void add(const pt::LegTable& table, const pt::Leg& leg) {
    for (const pt::LegBranch& branch : table.branches_of(leg)) add(branch, leg.hits);
  }

  void finish() {
    std::ranges::sort(edges_, {}, [](const RawEdge& edge) { return std::pair(edge.from, edge.to); });
  }

 private:
  static constexpr size_t kFirstSlots = 1 << 10;
  static constexpr size_t kSlotsPerEdge = 4;

  u32& slot_of(pt::LegBranch branch) {
    for (size_t slot = u64{branch.hash()} * index_.size() >> 32;; slot = (slot + 1) & (index_.size() - 1)) {
      u32& number = index_[slot];
      if (number == 0 || branch == pt::LegBranch{edges_[number - 1].from, edges_[number - 1].to}) return number;
    }
  }

  void grow() {
    index_.assign(4 * index_.size(), 0);
    for (u32 number = 1; number <= edges_.size(); ++number) {
      slot_of({edges_[number - 1].from, edges_[number - 1].to}) = number;
    }
  }

  std::vector<RawEdge>& edges_;
  std::vector<u32> index_;  ///< 0, or one more than a place in `edges_`
};

}  // namespace ptdecode::raw

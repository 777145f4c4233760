// The built-in decoder, for units that are `is_plain_v4`.
#pragma once

#include "decoder/etm/follower.h"
#include "decoder/etm/packets.h"

namespace ptdecode::etm {

/// Mirrors the unit's return stack. It is deeper, which does no harm: the unit never pops what it has dropped.
class ReturnStack {
 public:
  bool empty() const { return size_ == 0; }
  u64 top() const { return entries_[size_ - 1]; }
  void clear() { size_ = 0; }
  u64 pop() { return entries_[--size_]; }

  void push(u64 address) {
    if (size_ == entries_.size()) {
      size_ /= 2;
      std::memcpy(entries_.data(), entries_.data() + size_, size_ * sizeof(u64));
    }
    entries_[size_++] = address;
  }

  bool operator==(const ReturnStack& other) const {
    return size_ == other.size_ && std::memcmp(entries_.data(), other.entries_.data(), size_ * sizeof(u64)) == 0;
  }

 private:
  std::array<u64, 32> entries_{};
  size_t size_ = 0;
};

struct WalkerState {
  PacketParser parser;
  Atoms atoms;  ///< what is left of the last packet
  ReturnStack returns;
  u64 link = 0;  ///< the return address of an indirect call, which is pushed once its target is known
  bool synchronized = false;
  bool awaits_target = false;  ///< of an indirect branch
  bool at_address = false;     ///< nothing has run since the last address packet

  bool operator==(const WalkerState&) const = default;
};

/// Decodes the follower's segment from `position` on. Returns true at the segment's end. Otherwise it stops soon
/// after `limit`, or when the flow is full, at a point where the flow can end.
bool walk_segment(const Source& source, Follower& follower, WalkerState& state, u64& position, u64 limit);

/// The first timestamp after the first A-Sync. kLongestPacket more bytes must be readable.
std::optional<u64> first_timestamp(Bytes trace, const Unit& unit);

}  // namespace ptdecode::etm

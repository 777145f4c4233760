#pragma once

#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// Maps pairs of ids to an id, for loops in which std::unordered_map's nodes would cost more than the work.
class IdTable {
 public:
  /// The pair's id, which `make` gives the first time. That must not be 0, and `make` must not use this table.
  template <class Make>
  u32 get(u32 first, u32 second, const Make& make) {
    Slot& slot = slot_of(first, second);
    if (slot.id != 0) return slot.id;
    const u32 id = make();
    slot = {first, second, id};
    if (2 * ++size_ > slots_.size()) grow();
    return id;
  }

  /// 0 if the pair has none.
  u32 find(u32 first, u32 second) { return slot_of(first, second).id; }

  size_t size() const { return size_; }

 private:
  struct Slot {
    u32 first = 0;
    u32 second = 0;
    u32 id = 0;
  };

  Slot& slot_of(u32 first, u32 second) {
    for (size_t index = (u64{first} << 32 | second) * 0x9e3779b97f4a7c15 >> shift_;; ++index) {
      Slot& slot = slots_[index & (slots_.size() - 1)];
      if (slot.id == 0 || (slot.first == first && slot.second == second)) return slot;
    }
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    --shift_;
    for (const Slot& slot : old) {
      if (slot.id != 0) slot_of(slot.first, slot.second) = slot;
    }
  }

  unsigned shift_ = 64 - 8;
  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << (64 - shift_));
  size_t size_ = 0;
};

}  // namespace ptdecode

#pragma once

#include <vector>

#include "decoder/code/block_cache.h"

namespace ptdecode {

/// Where an image lies in an address space.
struct Placement {
  ImageId image = 0;  ///< 0 in an empty slot
  u64 base = 0;       ///< the address of the image's first byte
  const Mapping* mapping = nullptr;
};

/// A task, and the place of each image that it ran in one part of a flow. It gives blocks their addresses.
class Layout {
 public:
  /// For hot loops, which can keep it in registers. Valid until the next `place`.
  struct Bases {
    const Placement* slots;
    u32 mask;

    /// The image must be placed.
    u64 operator[](ImageId image) const {
      u32 slot = image & mask;
      while (slots[slot].image != image) [[unlikely]] {
          slot = (slot + 1) & mask;
        }
      return slots[slot].base;
    }
  };

  explicit Layout(const Task& task) : task_(task), slots_(kInitialSlots) {}

  const Task& task() const { return task_; }

  /// The image's placement, or an empty one.
  const Placement& operator[](ImageId image) const { return slots_[slot_of(image)]; }

  Bases bases() const { return {slots_.data(), mask_}; }

  u64 address(const Block& block) const { return (*this)[block.image].base + block.offset; }
  u64 branch_address(const Block& block) const { return address(block) + block.last(); }

  /// The image must not be placed yet.
  void place(const Placement& placement) {
    if (2 * ++used_ > mask_) {
      std::vector<Placement> old(4 * slots_.size());
      old.swap(slots_);
      mask_ = slots_.size() - 1;
      for (const Placement& kept : old) {
        if (kept.image != 0) slots_[slot_of(kept.image)] = kept;
      }
    }
    slots_[slot_of(placement.image)] = placement;
  }

 private:
  static constexpr u32 kInitialSlots = 16;

  u32 slot_of(ImageId image) const {
    u32 slot = image & mask_;
    while (slots_[slot].image != image && slots_[slot].image != 0) slot = (slot + 1) & mask_;
    return slot;
  }

  Task task_;
  std::vector<Placement> slots_;
  u32 mask_ = kInitialSlots - 1;
  u32 used_ = 0;
};

}  // namespace ptdecode

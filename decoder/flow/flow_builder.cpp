#include "decoder/flow/flow_builder.h"

#include <algorithm>

namespace ptdecode {
namespace {

// A huge mapping (kcore) is seen through windows of this size, so that a block's offset fits 32 bits.
constexpr u64 kWindow = u64{1} << 30;
constexpr size_t kMaxKeptPlacements = 64;  // each is copied at every context switch
constexpr u32 kKeyStep = 8;                // leaves room for the Isa

Isa exchanged(Isa isa) { return isa == Isa::A32 ? Isa::T32 : Isa::A32; }

}  // namespace

FlowBuilder::FlowBuilder(BlockCache& cache)
    : cache_(cache), blocks_(cache.blocks()), targets_(1 << kTargetBits), spaces_(1 << kSpaceBits) {}

void FlowBuilder::start(Flow& flow, const Context& context, const Task& task, u64 time, u64 order, u16 ambient) {
  flow.clear();
  flow_ = &flow;
  context_ = &context;
  instructions_ = 0;
  time_ = time;
  order_ = order;
  ambient_ = ambient;
  open_layout(task, 0);
}

void FlowBuilder::open_layout(const Task& task, u64 at) {
  Mark& context = mark(MarkKind::Context, at);
  context.payload = flow_->layouts.size();
  context.addr = order_;
  layout_ = &flow_->layouts.emplace_back(task);
  ++epoch_;

  space_ = &spaces_[task.space * 0x9e3779b97f4a7c15 >> (64 - kSpaceBits)];
  if (space_->key == 0 || space_->id != task.space || space_->placements.size() > kMaxKeptPlacements) {
    if (last_key_ + kKeyStep == 0) {
      std::fill(targets_.begin(), targets_.end(), Target{});
      std::fill(spaces_.begin(), spaces_.end(), Space{});
      last_key_ = 0;
    }
    *space_ = {task.space, last_key_ += kKeyStep};
  }
  key_ = space_->key;
  for (const Placement& placement : space_->placements) layout_->place(placement);
}

Placement FlowBuilder::placement_at(u64 address, Isa isa) {
  const Mapping* mapping = context_->find(layout_->task().space, address);
  if (mapping == nullptr) return {};
  const u64 base = address - (address - mapping->start) % kWindow;
  Placement& recent = recent_[base * 0x9e3779b97f4a7c15 >> 60];
  if (recent.mapping != mapping || recent.base != base || cache_.image(recent.image).isa != isa) {
    const u64 begin = mapping->offset_of(base);
    recent = {cache_.intern({mapping->code, begin, begin + std::min(kWindow, mapping->end - base), isa}), base,
              mapping};
  }
  return recent;
}

void FlowBuilder::adopt(const Placement& placement, u64 at) {
  const Placement& known = (*layout_)[placement.image];
  if (known.image != 0 && known.base == placement.base) return;
  if (known.image != 0) {
    space_->key = 0;
    open_layout(Task(layout_->task()), at);
  }
  layout_->place(placement);
  space_->placements.push_back(placement);
}

BlockId FlowBuilder::look_up(u64 address, Isa isa) {
  const Placement placement = placement_at(address, isa);
  if (placement.image == 0) return 0;
  const BlockId block = cache_.at(placement.image, address - placement.base);
  if (block == 0) return 0;
  adopt(placement, address);
  // Branches to the kernel's context switch must leave the fast path, so it never learns of them.
  if (!context_->is_switch_address(address)) targets_[slot_of(address)] = {address, key_of(isa), block};
  return block;
}

BlockId FlowBuilder::resolve(BlockId from, bool taken) {
  const Block& block = blocks_[from];
  const u64 address = successor(from, taken);
  if (taken && (block.traits & kExchanges) != 0) return locate(address, exchanged(block.isa()));

  const Image& image = cache_.image(block.image);
  const u64 offset = address - (*layout_)[block.image].base;
  if (offset >= image.end - image.begin) return locate(address, block.isa());

  const BlockId next = cache_.at(block.image, offset);
  const bool eventful = taken && (block.traits & (kEmulatedPtwrite | kCallsNext)) != 0;
  if (next != 0 && !eventful && !context_->is_switch_address(address)) cache_.link(from, taken, next);
  return next;
}

void FlowBuilder::lose(ErrorCode cause, const Code* code, u64 bytes) {
  std::vector<Loss>& losses = flow_->losses;
  if (losses.empty() || losses.back().cause != cause || losses.back().code != code) losses.push_back({cause, code, 0});
  losses.back().bytes += bytes;
}

}  // namespace ptdecode

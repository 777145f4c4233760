#pragma once

#include <array>
#include <vector>

#include "decoder/flow/flow.h"
#include "decoder/flow/loop_memo.h"

namespace ptdecode {

/// Writes flows for one worker thread, and finds blocks by address for it. It outlives many flows, so that its
/// caches stay warm.
///
/// A block id has an address only under the current layout. `set_task`, and any lookup that meets an image at a
/// second address, start another layout; `epoch()` then changes and ids kept from before must be looked up again.
class FlowBuilder {
 public:
  explicit FlowBuilder(BlockCache& cache);

  /// Empties `flow` and opens it with a Context mark.
  void start(Flow& flow, const Context& context, const Task& task, u64 time, u64 order = 0, u16 ambient = 0);

  /// Closes the flow with an End mark.
  void finish(u64 at) { mark(MarkKind::End, at); }

  Flow& flow() { return *flow_; }
  BlockCache& cache() { return cache_; }
  Blocks blocks() const { return blocks_; }
  const Layout& layout() const { return *layout_; }
  u32 epoch() const { return epoch_; }
  bool full() const { return flow_->edges.size() >= Flow::kEdgeLimit; }
  u32 instructions() const { return instructions_; }
  u64 address(BlockId block) const { return layout_->address(blocks_[block]); }

  /// Adds a Context mark if the task or the merge order is another. Execution stands at `at`.
  void set_task(const Task& task, u64 at, u64 order = 0) {
    if (task == layout_->task() && order <= order_) return;
    order_ = std::max(order, order_);
    open_layout(task, at);
  }

  /// The block at `address`, where execution stands; 0 if there is no code.
  BlockId locate(u64 address, Isa isa) {
    const BlockId known = recall(address, isa);
    return known != 0 ? known : look_up(address, isa);
  }

  /// Like `locate`, but gives 0 rather than do any work or add any mark.
  BlockId recall(u64 address, Isa isa) const {
    const Target& target = targets_[slot_of(address)];
    return target.address == address && target.key == key_of(isa) ? target.block : 0;
  }

  /// The block after `from` in memory or, if `taken`, its direct target; 0 if there is no code. Links the two.
  BlockId follow(BlockId from, bool taken) {
    const BlockId next = blocks_[from].next[taken].load(std::memory_order_acquire);
    return next != 0 ? next : resolve(from, taken);
  }

  /// The address that `follow` goes to.
  u64 successor(BlockId from, bool taken) const {
    const Block& block = blocks_[from];
    return layout_->address(block) + block.size + (taken ? block.displacement : 0);
  }

  /// Makes a block that was found under an earlier layout valid under the current one.
  void adopt(const Placement& placement, u64 at);

  void add(BlockId block, bool taken) {
    flow_->edges.push_back({block, taken});
    instructions_ += blocks_[block].count;
  }

  /// Adds the instructions of a block that lie before byte `size`, if any.
  void add_prefix(BlockId block, unsigned size) {
    if (size == 0) return;
    flow_->edges.push_back({cache_.prefix(block, size), false});
    instructions_ += blocks_[block].count_before(size);  // the prefix itself is seldom in the processor's cache
  }

  /// Takes over edges that a hot loop has stored up to `end`; `instructions` is the new total.
  void commit(Edge* end, u32 instructions) {
    flow_->edges.set_end(end);
    instructions_ = instructions;
  }

  /// Adds a mark with the current time and ambient flags, and `ip` set to `at`. The reference lasts until the next.
  Mark& mark(MarkKind kind, u64 at) {
    return flow_->marks.emplace_back() = {flow_->edges.size(),
                                          instructions_,
                                          static_cast<u32>(flow_->clocks.size()),
                                          kind,
                                          0,
                                          0,
                                          ambient_,
                                          0,
                                          time_,
                                          at,
                                          at,
                                          0,
                                          0,
                                          0};
  }

  /// Sets the time for the marks that follow. Edges see it only after a mark.
  void set_time(u64 time) { time_ = time; }
  void set_ambient(u16 flags) { ambient_ = flags; }

  /// Sets the time from the last instruction of the next edge on. That edge must be added before any mark.
  void stamp(u64 time, u64 cycles = 0, bool new_cycles = false) {
    time_ = time;
    flow_->stamps.push_back({flow_->edges.size(), instructions_, time, cycles, new_cycles});
  }

  /// Notes the trace's clock. Time periods add one tick for each instruction since.
  void clock(u64 tick) { flow_->clocks.push_back({flow_->edges.size(), instructions_, tick}); }

  /// Counts trace that did not decode.
  void lose(ErrorCode cause, const Code* code, u64 bytes);

  /// It follows only links, which hold under any layout, so it lasts from flow to flow.
  LoopMemo& memo() { return memo_; }

  /// Room for a copy of the chunk's bytes.
  std::vector<u8>& scratch() { return scratch_; }

 private:
  struct Target {
    u64 address;
    u32 key;  ///< the placements and instruction set under which `block` holds
    BlockId block;
  };
  /// What is known of an address space that ran lately. With it, its targets outlast chunks and context switches.
  struct Space {
    SpaceId id = 0;
    u32 key = 0;  ///< 0 if the slot is free
    std::vector<Placement> placements;
  };

  static constexpr unsigned kTargetBits = 14;
  static constexpr unsigned kSpaceBits = 6;

  static size_t slot_of(u64 address) { return address * 0x9e3779b97f4a7c15 >> (64 - kTargetBits); }
  u32 key_of(Isa isa) const { return key_ | static_cast<u32>(isa); }

  BlockId look_up(u64 address, Isa isa);
  BlockId resolve(BlockId from, bool taken);
  void open_layout(const Task& task, u64 at);
  Placement placement_at(u64 address, Isa isa);

  BlockCache& cache_;
  Blocks blocks_;
  const Context* context_ = nullptr;
  Flow* flow_ = nullptr;
  Layout* layout_ = nullptr;
  u32 instructions_ = 0;
  u16 ambient_ = 0;
  u64 time_ = 0;
  u64 order_ = 0;
  u32 epoch_ = 0;
  u32 key_ = 0;
  std::vector<Target> targets_;
  std::vector<Space> spaces_;
  Space* space_ = nullptr;
  u32 last_key_ = 0;
  std::array<Placement, 16> recent_{};  ///< by mapping, to spare the cache's lock
  LoopMemo memo_;
  std::vector<u8> scratch_;
};

}  // namespace ptdecode

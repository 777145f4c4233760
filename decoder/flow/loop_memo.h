#pragma once

#include <array>
#include <memory>

#include "decoder/code/block_cache.h"

namespace ptdecode {

/// Remembers where eight outcomes lead from a block. A hot loop then costs one lookup and one copy for eight
/// dependent loads. Code that is not so repetitive would only pay for the learning, so the memo keeps score, and rests
/// when it loses.
class LoopMemo {
 public:
  static constexpr unsigned kBits = 8;

  /// A path over conditional branches and jumps; it ends early at anything else.
  struct alignas(64) Path {
    u64 key = 0;
    BlockId end = 0;
    u16 instructions = 0;
    u8 bits = 0;  ///< outcomes used
    u8 size = 0;
    std::array<Edge, 12> edges;
  };

  /// Whether to try the memo on the next long run of outcomes.
  bool ready() { return score_ > 0 ? (++served_, true) : --rest_ < 0 && wake(); }

  const Path& path(Blocks blocks, BlockId from, u8 outcomes) {
    const u64 key = u64{from} << kBits | outcomes;
    Path& path = paths_[key * 0x9e3779b97f4a7c15 >> (64 - kTableBits)];
    if (path.key != key) [[unlikely]] {
      learn(blocks, path, key);
    }
    score_ += path.bits - kBreakEven;
    return path;
  }

 private:
  static constexpr unsigned kTableBits = 11;
  static constexpr int kBreakEven = 3;  // outcomes that can be walked in the time of a lookup
  static constexpr int kLearning = 12;  // and in the time of a miss
  static constexpr int kCredit = 6000;

  // In long runs of outcomes. Each time that the memo loses soon after waking, it rests twice as long.
  static constexpr int kShortestRest = 3000;
  static constexpr int kLongestRest = 64 * kShortestRest;
  static constexpr u64 kLongService = 3000;

  [[gnu::noinline]] bool wake() {
    if (!paths_) paths_ = std::make_unique<Path[]>(1 << kTableBits);
    score_ = kCredit;
    next_rest_ = served_ > kLongService ? kShortestRest : std::min(2 * next_rest_, kLongestRest);
    rest_ = next_rest_;
    served_ = 0;
    return true;
  }

  [[gnu::noinline]] void learn(Blocks blocks, Path& path, u64 key) {
    score_ = std::min(score_, 2 * kCredit) - kLearning;
    path = {key, static_cast<BlockId>(key >> kBits)};
    while (path.bits < kBits && path.size < path.edges.size()) {
      const Block& block = blocks[path.end];
      const bool decides = block.kind == BranchKind::Conditional;
      if (!decides && block.kind != BranchKind::Jump && block.kind != BranchKind::None) return;
      const bool taken = decides ? (key >> (kBits - 1 - path.bits) & 1) != 0 : block.kind == BranchKind::Jump;
      const BlockId next = block.next[taken].load(std::memory_order_acquire);
      if (next == 0) {
        path.key = 0;  // it will be longer once that is linked
        return;
      }
      path.edges[path.size++] = {path.end, taken};
      path.instructions += block.count;
      path.bits += static_cast<u8>(decides);
      path.end = next;
    }
  }

  std::unique_ptr<Path[]> paths_;
  int score_ = 0;
  int rest_ = 64;
  int next_rest_ = kShortestRest;
  u64 served_ = 0;  ///< since it woke
};

}  // namespace ptdecode

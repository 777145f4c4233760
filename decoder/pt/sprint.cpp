// The hot loop of the PT decoder.
#include "decoder/pt/walker.h"

namespace ptdecode::pt {
namespace {

constexpr size_t kEdgesPerSprint = 4096;
constexpr size_t kEdgesPerTnt = 256;  // more than its outcomes, and the jumps that the memo has between them
constexpr unsigned kLongRun = 16;

/// The walker's state, small enough to live in registers. Each step either happens whole or changes nothing.
struct Runner {
  Blocks blocks;
  BlockId at;
  u32 instructions;
  Edge* out;
  const Edge* out_limit;  ///< a whole TNT's edges fit after it
  BlockId* top;           ///< of the return stack
  const BlockId* top_limit;

  BlockId link(BlockId from, bool taken) const { return blocks[from].next[taken].load(std::memory_order_acquire); }

  bool is(BranchKind kind) const { return tag_of(at) == tag_of(kind); }

  bool advance(const Block& block, bool taken, BlockId next) {
    if (next == 0) [[unlikely]] {
      return false;
    }
    *out++ = {at, taken};
    instructions += block.count;
    at = next;
    return true;
  }

  bool call(const Block& block, BlockId target) {
    const BlockId caller = at;
    if (top == top_limit || !advance(block, true, target)) return false;
    *++top = caller;
    return true;
  }

  /// A block that needs no packet. The test of `out` also ends endless loops.
  bool pass(const Block& block) {
    if (out >= out_limit) return false;
    if (is(BranchKind::Call)) return call(block, link(at, true));
    const bool jumps = is(BranchKind::Jump);
    return (jumps || is(BranchKind::None)) && advance(block, jumps, link(at, jumps));
  }

  /// Uses outcomes in bulk, for as long as that goes well.
  void repeat(TntBits& bits, LoopMemo& memo) {
    for (bool whole = true; whole && bits.holds(LoopMemo::kBits);) {
      const LoopMemo::Path& path = memo.path(blocks, at, bits.front_byte());
      std::memcpy(out, path.edges.data(), sizeof path.edges);
      out += path.size;
      instructions += path.instructions;
      at = path.end;
      bits.pop(path.bits);
      whole = path.bits == LoopMemo::kBits;
    }
  }

  bool use(TntBits& bits) {
    while (!bits.empty()) {
      if (is(BranchKind::Conditional)) [[likely]] {
        const Block& block = blocks.conditional(at);
        if (!advance(block, bits.front(), block.next[bits.front()].load(std::memory_order_acquire))) return false;
        bits.pop();
      } else if (is(BranchKind::Return)) {
        if (!bits.front() || !advance(blocks[at], true, link(*top, false))) return false;
        --top;
        bits.pop();
      } else if (!pass(blocks[at])) {
        return false;
      }
    }
    return true;
  }

  bool branch_to(BlockId target) {
    for (;;) {
      const Block& block = blocks[at];
      if (is(BranchKind::IndirectJump)) return advance(block, true, target);
      if (is(BranchKind::IndirectCall)) return call(block, target);
      if (is(BranchKind::Return)) {
        if (top == top_limit - ReturnStack::kCapacity) return advance(block, true, target);
        return advance(block, true, target) && (--top, true);
      }
      if (!pass(block)) return false;
    }
  }
};

}  // namespace

void Walker::sprint(Feed& feed) {
  if (block() == nullptr) return;
  EdgeArray& edges = builder_.flow().edges;
  edges.reserve_more(kEdgesPerSprint + kEdgesPerTnt);
  BlockId* const bottom = returns_.calls_.data();
  Runner runner{blocks_,
                block_,
                builder_.instructions(),
                edges.end(),
                edges.end() + kEdgesPerSprint,
                bottom + returns_.depth_,
                bottom + ReturnStack::kCapacity};
  const u8* next = feed.next;
  TntBits bits = feed.bits;
  LoopMemo& memo = builder_.memo();

  for (;;) {
    if (bits.holds(kLongRun) && memo.ready()) runner.repeat(bits, memo);
    if (!runner.use(bits) || next >= feed.end || runner.out >= runner.out_limit) break;
    const u64 word = load<u64>(next);
    const u8 header = word;
    if (is_short_tnt(header)) {
      u64 payload = 0;
      next += join_short_tnts(word, payload);
      bits = TntBits(payload);
    } else if ((header & 0x1f) == 0x0d) {
      const unsigned form = header >> 5;
      const u64 target = feed.last_ip.expand(form, load<u64>(next + 1));
      if (LastIp::kBytes[form] == 0 || !runner.branch_to(builder_.recall(target, isa_))) break;
      feed.last_ip.set(target);
      next += 1 + LastIp::kBytes[form];
    } else if (header == 0 && word != 0) {
      next += std::countr_zero(word) / 8;
    } else {
      break;
    }
  }

  feed.next = next;
  feed.bits = bits;
  returns_.depth_ = runner.top - bottom;
  builder_.commit(runner.out, runner.instructions);
  block_ = runner.at;
  from_ = {0, false};
  ip_ = layout_->address(blocks_[block_]);
}

}  // namespace ptdecode::pt

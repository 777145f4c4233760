// The hot loop of the PT decoder.
#include "decoder/code/host_cpu.h"
#include "decoder/pt/walker.h"

namespace ptdecode::pt {
namespace {

constexpr size_t kEdgesPerEntry = 4096;  // the loop is left after so many
constexpr size_t kEdgesPerTnt = 256;     // more than its outcomes, and the jumps that the memo has between them
constexpr unsigned kLongRun = 16;

/// The walker's state, small enough to live in registers. Each step either happens whole or changes nothing.
struct HotWalk {
  Blocks blocks;
  BlockId at;
  u32 instructions;
  Edge* out;
  const Edge* out_limit;  ///< a whole TNT's edges fit after it
  BlockId* top;           ///< of the return stack
  const BlockId* top_limit;

  BlockId link(BlockId from, bool taken) const { return blocks[from].next[taken].load(std::memory_order_acquire); }

  /// As `link(at, taken)`. Each such load waits for the one before, so all of its address but `at` is worked out first.
  BlockId conditional_link(bool taken) const {
    const auto* links = reinterpret_cast<const u8*>(&blocks.conditional(0).next[taken]);
    asm("" : "+r"(links));  // or the compiler reorders the sum
    return reinterpret_cast<const std::atomic<BlockId>*>(links + at)->load(std::memory_order_acquire);
  }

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
  [[gnu::always_inline]] void use_in_bulk(TntBits& bits, LoopMemo& memo) {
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

  [[gnu::always_inline]] bool use(TntBits& bits) {
    while (!bits.empty()) {
      if (is(BranchKind::Conditional)) [[likely]] {
        if (!advance(blocks.conditional(at), bits.front(), conditional_link(bits.front()))) return false;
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

  [[gnu::always_inline]] bool branch_to(BlockId target) {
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

bool Walker::run_hot_loop(Feed& feed, ReadingLog& log) {
  if (block() == nullptr) return false;
  if (log.counter == ReadingLog::Counter::Cycles) {
    run_compiled_for_host([&] { run_hot_loop_counting<ReadingLog::Counter::Cycles>(feed, log); });
  } else {
    run_compiled_for_host([&] { run_hot_loop_counting<ReadingLog::Counter::MtcPeriods>(feed, log); });
  }
  return true;
}

template <ReadingLog::Counter kCounter>
[[gnu::always_inline]] inline void Walker::run_hot_loop_counting(Feed& feed, ReadingLog& log) {
  constexpr bool kCycles = kCounter == ReadingLog::Counter::Cycles;
  EdgeArray& edges = builder_.flow().edges;
  edges.reserve_more(kEdgesPerEntry + kEdgesPerTnt);
  BlockId* const bottom = returns_.calls_.data();
  HotWalk walk{blocks_,
               block_,
               builder_.instructions(),
               edges.end(),
               edges.end() + kEdgesPerEntry,
               bottom + returns_.depth_,
               bottom + ReturnStack::kCapacity};
  const u8* next = feed.next;
  TntBits bits = feed.bits;
  LoopMemo& memo = builder_.memo();
  const Edge* const first_edge = edges.data();
  Reading* reading = log.readings.data();
  *reading = {edges.size(), walk.instructions, 0};

  // False if the packet must be left to the interpreter.
  const auto log_reading = [&](u64 more) {
    const u64 count = reading->count + more;
    if (count >= log.limit || reading == &log.readings.back()) return false;
    *++reading = {static_cast<u32>(walk.out - first_edge), walk.instructions, count};
    return true;
  };

  for (;;) {
    if (bits.holds(kLongRun) && memo.ready()) walk.use_in_bulk(bits, memo);
    if (!walk.use(bits) || next >= feed.end || walk.out >= walk.out_limit) break;
    u64 word = load<u64>(next);
    if (kCycles && is_cyc(word)) {
      u64 cycles = 0;
      const unsigned size = read_short_cyc(word, cycles);
      if (size == 0 || !log_reading(cycles)) break;
      next += size;
      feed.after_cyc = true;
      if (next >= feed.end) break;
      word = load<u64>(next);
    }

    const u8 header = word;
    if (is_short_tnt(header)) {
      u64 payload = header >> 1;
      next += kCycles && is_cyc(word >> 8) ? 1 : join_short_tnts(word, payload);
      bits = TntBits(payload);
    } else if (is_tip(header)) {
      const unsigned form = header >> 5;
      const u64 target = feed.last_ip.expand(form, load<u64>(next + 1));
      if (LastIp::kBytes[form] == 0 || !walk.branch_to(builder_.recall(target, isa_))) break;
      feed.last_ip.set(target);
      next += 1 + LastIp::kBytes[form];
    } else if (!kCycles && header == kMtcHeader) {
      const u8 mtc = word >> 8;
      if (!log_reading(periods_between(log.last_mtc, mtc))) break;
      log.last_mtc = mtc;
      next += 2;
    } else if (header == 0 && word != 0) {
      next += std::countr_zero(word) / 8;
      continue;
    } else {
      break;
    }
    if (kCycles) feed.after_cyc = false;
  }

  feed.next = next;
  feed.bits = bits;
  log.size = reading + 1 - log.readings.data();
  returns_.depth_ = walk.top - bottom;
  builder_.commit(walk.out, walk.instructions);
  block_ = walk.at;
  from_ = {0, false};
  ip_ = layout_->address(blocks_[block_]);
}

}  // namespace ptdecode::pt

#pragma once

#include <array>

#include "decoder/flow/flow_builder.h"
#include "decoder/pt/feed.h"

namespace ptdecode::pt {

/// The calls that compressed returns go back to. An entry is the calling block, whose link makes a return as cheap
/// as a jump; when the layout changes, entries are turned into addresses.
class ReturnStack {
 public:
  /// Far more than the 64 that hardware compresses.
  static constexpr unsigned kCapacity = 512;

  bool empty() const { return depth_ == 0; }
  void clear() { depth_ = 0; }
  void push(BlockId call, u64 address);
  void pop() { depth_ -= static_cast<unsigned>(depth_ != 0); }

  /// 0 if only the address is known.
  BlockId top_call() const { return calls_[depth_]; }
  u64 top_address() const { return addresses_[depth_]; }

  void detach(Blocks blocks, const Layout& layout);
  std::vector<u64> addresses() const { return {addresses_.begin() + 1, addresses_.begin() + 1 + depth_}; }

 private:
  friend class Walker;

  // Entry 0 stays empty, so the hot loop finds no link on an empty stack and needs no test of its own.
  std::array<BlockId, kCapacity + 1> calls_{};
  std::array<u64, kCapacity + 1> addresses_{};
  unsigned depth_ = 0;
};

/// Where a walker stands, in terms that outlast its flow.
struct WalkerPosition {
  u64 ip = 0;
  Isa isa = Isa::X64;
  std::vector<u64> returns;

  bool operator==(const WalkerPosition&) const = default;
};

/// Moves through the code block by block, adding edges to a flow. It knows nothing of time.
class Walker {
 public:
  Walker(FlowBuilder& builder, const WalkerPosition& place);

  WalkerPosition place();
  u64 ip() const { return ip_; }
  Isa isa() const { return isa_; }
  ReturnStack& returns() { return returns_; }

  /// The block at `ip()`; null if there is no code. The steps below need one.
  const Block* block() { return block_ != 0 && layout_ == &builder_.layout() ? &blocks_[block_] : find_block(); }

  /// That block's; None if there is no code.
  BranchKind kind() { return block() != nullptr ? Edge(block_, false).kind() : BranchKind::None; }

  void jump(u64 ip) {
    if (ip != ip_ || foreign_) arrive(ip, 0, false);
  }

  void set_isa(Isa isa);

  /// Runs the block, to its direct target if `taken`.
  void step(bool taken);

  /// Runs the block, whose branch went to `target`. If not `taken`, a mark must tell of the branch.
  void step_to(u64 target, bool taken = true);

  /// Runs the block, whose return was compressed. The return stack must not be empty.
  void step_back();

  /// Runs the block's instructions before `ip`, where one of them starts.
  void step_into(u64 ip);

  /// Runs all of the block but its branch, which then belongs to `task`.
  void hand_over(const Task& task);

  /// Takes back the direct branches since the last one that a packet confirmed.
  void retract();

  /// Consumes TNT, TIP and PAD packets, and the timing packets that the log counts, for as long as all blocks are
  /// linked and nothing else happens. It does what the steps above would, and may stop anywhere. False if it did not
  /// start.
  bool run_hot_loop(Feed& feed, ReadingLog& log);

 private:
  const Block* find_block();

  void arrive(u64 ip, BlockId from, bool taken) {
    ip_ = ip;
    block_ = 0;
    from_ = {foreign_ ? 0 : from, taken};
    foreign_ = false;
  }

  template <ReadingLog::Counter kCounter>
  void run_hot_loop_counting(Feed& feed, ReadingLog& log);
  void run(bool taken);
  void notice_layout();

  FlowBuilder& builder_;
  Blocks blocks_;
  const Layout* layout_;  ///< under which the ids here and in `returns_` hold
  u64 ip_;
  Isa isa_;
  BlockId block_ = 0;     ///< 0 until it is looked up
  Edge from_{0, false};   ///< whose link leads to `ip_`, if any
  bool foreign_ = false;  ///< `block_` is of the address space before the current one
  ReturnStack returns_;

  // The rest of the block that was last interrupted, where execution is likely to go on. Interrupts come at any
  // instruction, so the builder's cache of branch targets would seldom have it.
  u64 interrupted_ip_ = 0;
  BlockId interrupted_rest_ = 0;
};

}  // namespace ptdecode::pt

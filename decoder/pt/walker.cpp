#include "decoder/pt/walker.h"

#include <algorithm>
#include <utility>

namespace ptdecode::pt {

void ReturnStack::push(BlockId call, u64 address) {
  if (depth_ == kCapacity) {
    depth_ = kCapacity / 2;
    std::copy_n(calls_.end() - depth_, depth_, calls_.begin() + 1);
    std::copy_n(addresses_.end() - depth_, depth_, addresses_.begin() + 1);
  }
  calls_[++depth_] = call;
  addresses_[depth_] = address;
}

void ReturnStack::detach(Blocks blocks, const Layout& layout) {
  for (unsigned i = depth_; calls_[i] != 0; --i) {
    const Block& call = blocks[std::exchange(calls_[i], 0)];
    addresses_[i] = layout.address(call) + call.size;
  }
}

Walker::Walker(FlowBuilder& builder, const WalkerPosition& place)
    : builder_(builder), blocks_(builder.blocks()), layout_(&builder.layout()), ip_(place.ip), isa_(place.isa) {
  for (const u64 address : place.returns) returns_.push(0, address);
}

WalkerPosition Walker::place() {
  returns_.detach(blocks_, *layout_);
  return {ip_, isa_, returns_.addresses()};
}

void Walker::notice_layout() {
  if (layout_ == &builder_.layout()) return;
  returns_.detach(blocks_, *layout_);
  layout_ = &builder_.layout();
  interrupted_rest_ = 0;
  arrive(ip_, 0, false);
}

const Block* Walker::find_block() {
  notice_layout();
  if (block_ == 0 && from_.block() == 0 && ip_ == interrupted_ip_) block_ = interrupted_rest_;
  if (block_ == 0) {
    const BlockId found =
        from_.block() != 0 ? builder_.follow(from_.block(), from_.taken()) : builder_.locate(ip_, isa_);
    notice_layout();
    block_ = found;
  }
  return block_ != 0 ? &blocks_[block_] : nullptr;
}

void Walker::set_isa(Isa isa) {
  if (isa == isa_) return;
  isa_ = isa;
  interrupted_rest_ = 0;
  returns_.detach(blocks_, *layout_);
  arrive(ip_, 0, false);
}

void Walker::run(bool taken) {
  const Block& block = blocks_[block_];
  builder_.add(block_, taken);
  if (block.kind == BranchKind::Return) {
    returns_.pop();
  } else if (block.kind == BranchKind::IndirectCall ||
             (block.kind == BranchKind::Call && !(block.traits & kCallsNext))) {
    returns_.push(block_, 0);
    if (foreign_) returns_.detach(blocks_, *layout_);
  }
}

void Walker::step(bool taken) {
  run(taken);
  arrive(builder_.successor(block_, taken), block_, taken);
}

void Walker::step_to(u64 target, bool taken) {
  run(taken);
  arrive(target, 0, false);
}

void Walker::step_back() {
  const BlockId call = returns_.top_call();
  const u64 address = call != 0 ? builder_.successor(call, false) : returns_.top_address();
  run(true);
  arrive(address, call, false);
}

void Walker::step_into(u64 ip) {
  builder_.add_prefix(block_, ip - ip_);
  const bool has_rest = ip != ip_ && blocks_[block_].kind != BranchKind::None && !foreign_;
  interrupted_ip_ = ip;
  interrupted_rest_ = has_rest ? builder_.cache().suffix(block_, ip - ip_) : 0;
  __builtin_prefetch(&blocks_[interrupted_rest_]);
  arrive(ip, 0, false);
}

void Walker::hand_over(const Task& task) {
  const Block& whole = blocks_[block_];
  const Placement placement = (*layout_)[whole.image];
  step_into(ip_ + whole.last());
  builder_.set_task(task, ip_);
  builder_.adopt(placement, ip_);
  notice_layout();
  block_ = builder_.cache().at(whole.image, whole.offset + whole.last());
  foreign_ = true;
}

void Walker::retract() {
  Flow& flow = builder_.flow();
  const Edge* const floor = flow.edges.data() + flow.marks.back().edge;
  Edge* end = flow.edges.end();
  u32 instructions = builder_.instructions();
  for (; end != floor; --end) {
    const Block& block = blocks_[end[-1]];
    if (block.kind != BranchKind::None && block.kind != BranchKind::Jump && block.kind != BranchKind::Call) break;
    instructions -= block.count;
    arrive(builder_.layout().address(block), 0, false);
  }
  builder_.commit(end, instructions);
}

}  // namespace ptdecode::pt

#include "analysis/stacks/returns_ahead.h"

#include <algorithm>

namespace ptdecode {

ReturnsAhead::ReturnsAhead(const StackPool& pool, const Target& start)
    : code_(pool.code), flow_(*pool.flow), layout_(pool.layout) {
  if (start.edge == nullptr) return;
  edge_ = start.edge - flow_.edges.data();
  mark_ = &*std::ranges::lower_bound(flow_.marks, edge_, {}, &Mark::edge);
  bool branched = false;
  if (!pass_marks(branched)) return;
  // Marks before the switch are among those, and may have left a layout that is not the edge's.
  const Block& block = code_.blocks()[*start.edge];
  if ((*layout_)[block.image].image == 0 || layout_->address(block) != start.address) mark_ = nullptr;
}

/// Passes those before the current edge. Returns whether the same thread goes on with nothing lost.
bool ReturnsAhead::pass_marks(bool& branched) {
  for (; mark_->edge == edge_; ++mark_) {
    const MarkKind kind = mark_->kind;
    const Layout* layout = kind == MarkKind::Context ? &flow_.layouts[mark_->payload] : layout_;
    if (kind == MarkKind::End || kind == MarkKind::Gap || kind == MarkKind::Error ||
        !is_same_thread(layout->task(), layout_->task())) {
      mark_ = nullptr;
      return false;
    }
    layout_ = layout;
    branched |= kind == MarkKind::Branch;
  }
  return true;
}

std::optional<u64> ReturnsAhead::next(u32 most_edges) {
  const Blocks blocks = code_.blocks();
  for (; mark_ != nullptr && most_edges != 0; --most_edges) {
    const Edge edge = flow_.edges[edge_++];
    const Site site = code_.site(edge, *layout_);
    const u64 after = layout_->address(blocks[edge]) + blocks[edge].size;
    bool branched = false;
    interrupted_ = site.role < Role::SwitchesStacks;
    if (!interrupted_ || !pass_marks(branched)) break;

    const Edge following = flow_.edges[edge_];
    if ((*layout_)[blocks[following].image].image == 0) break;
    const u64 target = layout_->address(blocks[following]);
    if (target == after && site.transfer != Transfer::Return) continue;  // also after an untraced system call
    if (branched) break;

    if (site.transfer == Transfer::Call || site.transfer == Transfer::Trap) {
      open_calls_.push_back(after);
    } else if (site.transfer == Transfer::Return || site.transfer == Transfer::TrapReturn) {
      if (open_calls_.empty()) return target;
      if (open_calls_.back() != target) break;
      open_calls_.pop_back();
    } else if (site.transfer != Transfer::Jump) {
      const Site landing = code_.site(following, *layout_);
      if (site.transfer != Transfer::IndirectJump) break;
      if (!landing.entry && code_.function_of(following) != code_.function_of(edge)) break;  // it unwinds
    }
  }
  mark_ = nullptr;
  return std::nullopt;
}

}  // namespace ptdecode

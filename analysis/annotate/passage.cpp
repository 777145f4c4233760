#include "analysis/annotate/passage.h"

namespace ptdecode::annotating {
namespace {

/// Without a mark, a stretch ends at a stamped edge, whose first instructions the step counts too.
u32 instructions_in(const Step& step, Blocks blocks) {
  const u32 ahead = step.mark != nullptr ? 0 : blocks[*step.stretch.end].count - 1;
  return step.instructions_through - step.instructions_before - ahead;
}

}  // namespace

Passage passage_of(const Step& step, Blocks blocks) {
  const Stretch& stretch = step.stretch;
  Passage passage{stretch.begin, stretch.end, stretch.layout, step.outcome(blocks, stretch.end - 1)};
  // An interrupt tells where it struck, and so where a branch just before it went, if the trace did not.
  const Mark* const mark = step.mark;
  const bool interrupted = mark != nullptr && mark->kind == MarkKind::Branch && (mark->flags & kAsync) != 0;
  if (passage.last.taken && passage.last.to == 0 && interrupted) passage.last.to = mark->ip;
  return passage;
}

void for_each_passage_in(InstructionSpan span, const Step& step, BlockCache& cache,
                         const std::function<void(const Passage&)>& visit) {
  const Blocks blocks = cache.blocks();
  const Passage whole = passage_of(step, blocks);
  u32 at = step.instructions_before;
  if (span.first <= at && at + instructions_in(step, blocks) <= span.end) return visit(whole);
  for (const Edge* edge = whole.begin; edge != whole.end && at < span.end; at += blocks[*edge++].count) {
    const Block& block = blocks[*edge];
    const u32 first = std::max(span.first, at) - at;
    const u32 end = std::min<u32>(span.end - at, block.count);
    if (first >= end) continue;
    const BranchOutcome outcome = edge + 1 == whole.end ? whole.last : step.outcome(blocks, edge);
    BlockId part = edge->block();
    if (end != block.count) part = cache.prefix(part, block.start_of(end));
    if (first != 0) part = cache.suffix(part, block.start_of(first));
    const Edge stand_in(part, end == block.count && edge->taken());
    const Edge* const begin = part == edge->block() ? edge : &stand_in;
    visit({begin, begin + 1, whole.layout, end == block.count ? outcome : BranchOutcome{}, begin == edge});
  }
}

InstructionSpan CallWindow::take(const Step& step) {
  if (thread_key(step.stretch.layout->task(), step.cpu) != call_.thread) return {};
  const u64 before = executed_;
  executed_ += instructions_in(step, blocks_);
  const auto in_flow = [&](u64 place) {
    return static_cast<u32>(step.instructions_before + (std::clamp(place, before, executed_) - before));
  };
  return {in_flow(call_.first), in_flow(call_.first + call_.instructions)};
}

}  // namespace ptdecode::annotating

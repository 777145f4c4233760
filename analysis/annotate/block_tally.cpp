#include "analysis/annotate/block_tally.h"

namespace ptdecode::annotating {
namespace {

bool has_targets(BranchKind kind) { return kind == BranchKind::IndirectJump || kind == BranchKind::IndirectCall; }

/// Whether the time before the mark may have passed in code that the flow does not show.
bool follows_unseen_code(const Mark& mark) {
  return mark.kind == MarkKind::Error || mark.kind == MarkKind::Gap ||
         (mark.kind == MarkKind::Branch && (mark.flags & kTraceBegin) != 0);
}

}  // namespace

BlockTally::BlockTally(Session& session, const StepFilter& filter, const Detail& detail)
    : session_(session), filter_(filter), detail_(detail), blocks_(session.blocks().blocks()), jumps_(blocks_) {}

void BlockTally::count(const std::shared_ptr<const Flow>& flow, const QueueView& queue,
                       std::optional<InstructionSpan> span) {
  counted_.clear();
  FlowReader reader(blocks_, queue.index, queue.cpu);
  reader.open(flow);
  const bool divides = filter_.divides_stretches();
  const Edge* begin = flow->edges.data();  // of what is not yet counted or passed over
  while (reader.advance()) {
    // With cycle counts a step has few edges, so those between two marks are taken together if they can be.
    const Step& step = reader.step();
    if (step.kind != Step::Kind::Edges || step.stretch.begin == step.stretch.end) continue;
    if (step.mark == nullptr && !divides) continue;
    const Edge* const first = std::exchange(begin, step.stretch.end);
    if (!filter_.passes(step)) continue;
    if (span) {
      for_each_passage_in(*span, step, session_.blocks(), [&](const Passage& part) { count_passage(*flow, part); });
    } else {
      Passage passage = passage_of(step, blocks_);
      passage.begin = first;
      count_passage(*flow, passage);
    }
  }
  if (detail_.times) spread<&Cell::ticks>(*flow, [](const auto& reading) -> u64 { return reading.time; });
  // Unlike a time of 0, a count of 0 is known.
  if (detail_.cycles) spread<&Cell::cycles>(*flow, [](const auto& reading) -> u64 { return reading.cycles + u64{1}; });
}

inline void BlockTally::count_run(Edge edge, bool taken, const Layout& layout) {
  const u32 index = edge.block_index();
  if (index >= cells_.size() || cells_[index].runs[static_cast<size_t>(taken)] == 0) [[unlikely]] {
    add_block({edge, layout[blocks_[edge].image].mapping, layout.address(blocks_[edge])});
  }
  ++cells_[index].runs[static_cast<size_t>(taken)];
}

[[gnu::noinline]] void BlockTally::add_block(const Seen& seen) {
  const u32 index = seen.edge.block_index();
  if (index >= cells_.size()) cells_.resize(index + index / 2 + 1);
  if (cells_[index].runs == std::array<u64, 2>{}) seen_.push_back(seen);
}

void BlockTally::count_passage(const Flow& flow, const Passage& passage) {
  constexpr size_t kStride = 256;
  const Layout& layout = *passage.layout;
  const Edge* const last = passage.end - 1;
  for (const Edge* edge = passage.begin; edge != last;) {
    // Picking the indirect branches without a branch spares us the traced program's own mispredictions.
    const Edge* indirect[kStride];
    size_t count = 0;
    for (const Edge* const stop = edge + std::min<size_t>(kStride, last - edge); edge != stop; ++edge) {
      count_run(*edge, edge->taken(), layout);
      indirect[count] = edge;
      count += has_targets(edge->kind()) ? 1 : 0;
    }
    for (size_t at = 0; at < count && detail_.targets; ++at) {
      const Edge* const branch = indirect[at];
      if (branch->taken()) jumps_.add(branch->block(), branch->block(), branch[1].block());
    }
  }
  count_run(*last, passage.last.taken, layout);
  if (detail_.targets && has_targets(last->kind()) && passage.last.to != 0) {
    const Mapping* const mapping = session_.timeline().find(layout.task().space, passage.last.to);
    counts::CodeOffset target{nullptr, passage.last.to};
    if (mapping != nullptr) target = {&binary_of(*mapping).original(), mapping->offset_of(passage.last.to)};
    ++exits_[{last->block(), target}];
  }

  if (!passage.in_flow) return;
  const u32 begin = passage.begin - flow.edges.data();
  if (counted_.empty() || counted_.back().end != begin) counted_.push_back({begin, begin});
  counted_.back().end = passage.end - flow.edges.data();
}

/// Divides each rise of a clock evenly among the instructions since the rise before. A stamp is read at the last
/// instruction of its edge. `read` gives the clock at a stamp or a mark, or 0 if it is unknown.
template <auto kOfCell, class Read>
void BlockTally::spread(const Flow& flow, const Read& read) {
  u32 edge = 0;
  u32 instructions = 0;
  u64 clock = 0;
  auto span = counted_.begin();
  const auto reach = [&](u32 end, u32 through, u64 now, bool charges) {
    if (charges && clock != 0 && through != instructions) {
      const u64 each = ((now - clock) << kFractionBits) / (through - instructions);
      for (; span != counted_.end(); ++span) {
        const u32 stop = std::min(end, span->end);
        for (edge = std::max(edge, span->begin); edge < stop; ++edge)
          cells_[flow.edges[edge].block_index()].*kOfCell += each;
        if (span->end > end) break;
      }
    }
    edge = end;
    instructions = through;
    clock = now;
  };
  auto stamp = flow.stamps.begin();
  for (const Mark& mark : flow.marks) {
    for (; stamp != flow.stamps.end() && stamp->edge < mark.edge; ++stamp) {
      if (read(*stamp) <= clock) continue;
      reach(stamp->edge + 1, stamp->instructions + blocks_[flow.edges[stamp->edge]].count, read(*stamp), true);
    }
    const bool unseen = follows_unseen_code(mark);
    const bool ends = mark.kind == MarkKind::Branch && (mark.flags & kTraceEnd) != 0;
    if (unseen || ends || read(mark) > clock) reach(mark.edge, mark.instructions, std::max(clock, read(mark)), !unseen);
  }
}

void BlockTally::add(const BlockTally& other) {
  for (const Seen& seen : other.seen_) {
    add_block(seen);
    Cell& cell = cells_[seen.edge.block_index()];
    const Cell& theirs = other[seen.edge];
    cell = {{cell.runs[0] + theirs.runs[0], cell.runs[1] + theirs.runs[1]},
            cell.ticks + theirs.ticks,
            cell.cycles + theirs.cycles};
  }
  for (const auto& [branch, count] : other.targets()) exits_[branch] += count;
}

BlockTally::Targets BlockTally::targets() const {
  Targets all = exits_;
  for (const counts::RangeTable::Entry& jump : jumps_.entries()) {
    const Block& block = blocks_[jump.target];
    const Image& image = session_.blocks().image(block.image);
    all[{jump.last, {&static_cast<const Binary*>(image.code)->original(), image.begin + block.offset}}] += jump.count;
  }
  return all;
}

}  // namespace ptdecode::annotating

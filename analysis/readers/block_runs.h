// Steps of the flow as the public BlockRun and BasicBlock.
#pragma once

#include "auxtrace/merge/step.h"
#include "ptdecode/flow.h"

namespace ptdecode {

/// A run's edges. They are valid as long as their flow.
struct RunEdges {
  const Edge* begin;
  const Layout* layout;
  bool ends_taken;
  u16 more_flags;  ///< of the last block
};

/// For a step with at least one edge. The time and `after_gap` are left to the caller.
inline std::pair<BlockRun, RunEdges> run_of(const Step& step, Blocks blocks) {
  const Stretch& stretch = step.stretch;
  // Without a mark, the stretch ends at a stamped edge, whose first instructions the step counts too.
  const u32 through = step.instructions_through - (step.mark != nullptr ? 0 : blocks[*stretch.end].count - 1);
  const Task& task = stretch.layout->task();
  const BranchOutcome outcome = step.outcome(blocks, stretch.end - 1);
  // On Arm, only the trace tells that an instruction was a system call.
  const bool plain = flags_of(blocks[stretch.end[-1]].kind) == 0;
  const u16 more_flags = plain ? outcome.flags & flags_of(BranchKind::Syscall) : 0;
  return {{.cpu = step.cpu,
           .pid = task.pid,
           .tid = task.tid,
           .space = AddressSpace{task.space},
           .block_count = static_cast<u32>(stretch.end - stretch.begin),
           .instructions = through - step.instructions_before,
           .target = outcome.to},
          {stretch.begin, stretch.layout, outcome.taken, more_flags}};
}

/// The result lies in `room`.
inline std::span<const BasicBlock> expand_run(const BlockRun& run, const RunEdges& edges, Blocks blocks,
                                              std::vector<BasicBlock>& room) {
  const Layout::Bases bases = edges.layout->bases();
  room.resize(std::max<size_t>(room.size(), run.block_count));
  for (u32 i = 0; i < run.block_count; ++i) {
    const Block& block = blocks[edges.begin[i]];
    room[i] = {bases[block.image] + block.offset,
               block.starts,
               block.size,
               block.count,
               flags_of(block.kind),
               edges.begin[i].taken()};
  }
  BasicBlock& last = room[run.block_count - 1];
  last.taken = edges.ends_taken;
  last.flags |= edges.more_flags;
  return {room.data(), run.block_count};
}

}  // namespace ptdecode

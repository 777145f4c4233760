#pragma once

#include "analysis/annotate/passage.h"
#include "analysis/counts/tally.h"

namespace ptdecode::annotating {

/// An instruction's share of a tick or a cycle is kept with so many binary places. Sums of integers do not depend on
/// how the work was divided.
inline constexpr unsigned kFractionBits = 16;

/// What one worker has counted, by block. The order of the flows makes no difference.
class BlockTally {
 public:
  struct Cell {
    std::array<u64, 2> runs{};  ///< by whether the branch was taken
    u64 ticks = 0;              ///< of each of its instructions, as are the cycles; see kFractionBits
    u64 cycles = 0;
  };

  /// A block that ran, and one of the places where it did.
  struct Seen {
    Edge edge;
    const Mapping* mapping;
    u64 address;
  };

  /// By the block of an indirect jump or call, and where it went.
  using Targets = std::map<std::pair<BlockId, counts::CodeOffset>, u64>;

  struct Detail {
    bool times = false;
    bool cycles = false;
    bool targets = false;
  };

  /// Keeps references to its arguments.
  BlockTally(Session& session, const StepFilter& filter, const Detail& detail);

  /// With a span, only its instructions count.
  void count(const std::shared_ptr<const Flow>& flow, const QueueView& queue, std::optional<InstructionSpan> span);

  /// `other` is of the same recording.
  void add(const BlockTally& other);

  const std::vector<Seen>& seen() const { return seen_; }
  const Cell& operator[](Edge seen) const { return cells_[seen.block_index()]; }
  Targets targets() const;

 private:
  /// Edges [begin, end) of a flow.
  struct EdgeSpan {
    u32 begin;
    u32 end;
  };

  void count_passage(const Flow& flow, const Passage& passage);
  void count_run(Edge edge, bool taken, const Layout& layout);
  void add_block(const Seen& seen);
  template <auto kOfCell, class Read>
  void spread(const Flow& flow, const Read& read);

  Session& session_;
  const StepFilter& filter_;
  const Detail& detail_;
  Blocks blocks_;
  std::vector<Cell> cells_;  ///< by block index
  std::vector<Seen> seen_;
  counts::RangeTable jumps_;       ///< indirect branches to a block, as ranges of the branch's block alone
  Targets exits_;                  ///< those to an address
  std::vector<EdgeSpan> counted_;  ///< of the flow that is being counted
};

}  // namespace ptdecode::annotating

#pragma once

#include <map>

#include "analysis/survey/thread_groups.h"

namespace ptdecode {

struct HotLine {
  std::string_view file;
  u32 number = 0;
  FunctionId function = 0;   ///< the real one
  std::string_view inlined;  ///< the function whose source has the line, if that is another
  u64 instructions = 0;
};

/// Counts instructions by line of source, for each group of threads. It needs StackDetail::every_block.
class HotLines final : public StackObserver {
 public:
  HotLines(Blocks blocks, const FunctionNames& names, const ThreadGroups& groups)
      : blocks_(blocks), names_(names), groups_(groups), runs_(groups.size()) {}

  void execute(const Stack& stack, const Layout& layout, Edge edge, unsigned first, unsigned count, u64 time) override;

  /// Looks up the lines. It must be called after the last step.
  void locate();

  /// The hottest `most`, and how many there are in all.
  std::pair<std::vector<HotLine>, size_t> hottest(const ThreadChoice& choice, size_t most) const;

 private:
  /// Instructions of a block that run in one frame: nearly always all of them.
  struct Piece {
    Edge edge;
    u8 first;
    u8 count;
    u32 next;  ///< the block's next piece, from 1
    FunctionId function;
    const Binary* binary;
    u64 offset;  ///< of the block
  };
  struct Line {
    HotLine line;
    const Binary* binary;
    u64 offset;  ///< of one of its instructions
  };

  Blocks blocks_;
  const FunctionNames& names_;
  const ThreadGroups& groups_;
  std::vector<u32> first_pieces_;  ///< by block index, from 1
  std::vector<Piece> pieces_;
  std::vector<std::vector<u64>> runs_;             ///< by group and piece
  std::vector<Line> lines_;                        ///< without counts
  std::vector<std::pair<u32, u32>> instructions_;  ///< the piece and the line of each that has one
};

}  // namespace ptdecode

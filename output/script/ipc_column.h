// The `ipc` field of branches that are printed in bulk. With CYC, every other line has one.
#pragma once

#include "decoder/flow/branch_set.h"
#include "output/script/run_prefix.h"

namespace ptdecode::script {

class IpcColumn {
 public:
  /// Sets the texts for those of `edges`, at most kMostEdgesAtOnce, that are `samples`. The runs cover them.
  void prepare(std::span<const BranchRun> runs, std::span<const Edge> edges, BranchSet samples);

  /// One for each sample. It ends the line.
  const PaddedText* texts() const { return texts_.data(); }

 private:
  /// Nearly all counts are below this, and their text is kept.
  static constexpr u64 kSmallCount = 128;

  struct KeptText {
    char text[31];
    u8 size;  ///< 0 until it is needed
  };

  PaddedText text_of(const BranchRun& run, char*& room);

  std::array<PaddedText, kMostEdgesAtOnce> texts_;
  std::vector<KeptText> kept_;  ///< by instructions and cycles
  TextBuffer others_;
};

}  // namespace ptdecode::script

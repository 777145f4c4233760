// Printing calls and returns in bulk, as `--call-trace` and `--call-ret-trace` show them.
//
//   prefix        flags     binary            indent     function                           padding
//   once per run  by kind   by source block   by depth   by next block, or source's own     see IndentColumn
#pragma once

#include "decoder/flow/branch_set.h"
#include "output/script/code_text.h"
#include "output/script/indent_column.h"
#include "output/script/run_prefix.h"
#include "output/script/text_cache.h"

namespace ptdecode::script {

/// Not thread-safe.
class CallPrinter {
 public:
  /// Whether a line ends with its callindent field, and all branches in runs are calls or returns.
  static bool serves(const Plan& plan);

  /// It keeps about `budget` bytes.
  CallPrinter(const Plan& plan, CodeText& code, HeadPrinter& head, IndentColumn& column, size_t budget);

  /// Prints the branches of `count` edges of the run, from `edges` on: at most kMostEdgesAtOnce.
  void print(TextBuffer& out, const Batch& batch, const BranchRun& run, const Edge* edges, size_t count);

 private:
  struct Names {
    u32 key = 0;  ///< the block's id, made odd
    u32 binary = TextPool::kNone;
    u32 functions[2] = {};  ///< at its first instruction and at its branch; empty text for no name
  };

  /// The parts of a line that differ.
  struct Line {
    u64 address;  ///< of the function, if that has no name
    u32 binary;
    u32 function;
    u32 indent;
    BranchKind kind;
  };

  Names names_of(Blocks blocks, const Layout& layout, Edge edge) {
    const Names& names = names_[edge.block_index() & (names_.size() - 1)];
    return names.key == (edge.block() | 1) ? names : learn(blocks, layout, edge);
  }

  Names learn(Blocks blocks, const Layout& layout, Edge edge);
  Line line_of(const Batch& batch, const BranchRun& run, const Edge* edge);
  void put_lines(TextBuffer& out, std::span<const Line> lines);

  const Style& style_;
  CodeText& code_;
  RunPrefix prefix_;
  IndentColumn& column_;
  size_t budget_;
  BranchSet samples_;
  std::vector<Names> names_;  ///< by block index, modulo its size
  TextPool pool_;
  TextBuffer scratch_;
};

}  // namespace ptdecode::script

// Printing branches in bulk, which is most of what `script` does.
//
//   prefix        flags     address   source text       address   target text     tail
//   once per run  by kind   computed  by source block   computed  by next block   by source block
//
// Addresses are computed so that the cached text serves every process that maps the same code.
#pragma once

#include "decoder/flow/branch_set.h"
#include "output/script/code_text.h"
#include "output/script/ipc_column.h"
#include "output/script/text_cache.h"

namespace ptdecode::script {

/// A taken edge and the edge after it.
struct Jump {
  Edge from;
  Edge to;
};

/// Not thread-safe.
class RunPrinter {
 public:
  /// Whether the text of a branch depends on nothing but its run and its two blocks.
  static bool serves(const Plan& plan);

  /// It keeps about `budget` bytes.
  RunPrinter(const Plan& plan, CodeText& code, HeadPrinter& head, size_t budget);

  /// Prints the branches of `count` edges of the run, from `edges` on: at most kMostEdgesAtOnce. If that is all of it,
  /// it may go on with the batch's next runs. Returns how many of those it printed.
  size_t print(TextBuffer& out, const Batch& batch, const BranchRun& run, const Edge* edges, size_t count);

 private:
  /// One end of the branches from or to a block.
  struct End {
    u32 key = 0;  ///< the block's id, made odd
    ImageId image = 0;
    u32 offset = 0;
    u32 text = TextPool::kNone;  ///< none for a source that is filtered out
  };

  /// Each prints the branches from `next` on, and returns the first that it cannot: one whose text is not cached.
  template <class Addresses>
  const Jump* put_lines(char*& end, const Layout& layout, const Jump* next, const Jump* last) const;
  const Jump* put_lines_portably(char*& end, Blocks blocks, const Layout& layout, const Jump* next,
                                 const Jump* last) const;
  const Jump* put_lines_avx2(char*& end, Blocks blocks, const Layout& layout, const Jump* next, const Jump* last) const;

  /// The same for plain lines, but it also stops at a branch that leaves the image. Staying in one spares half the
  /// work.
  const Jump* put_local_lines(char*& end, const Placement& placement, const Jump* next, const Jump* last) const;

  void make_room(u32 block_index);
  void cache(const Batch& batch, const BranchRun& run, Jump jump);

  const Plan& plan_;
  const Style& style_;
  CodeText& code_;
  RunPrefix prefix_;
  size_t budget_;
  BranchSet samples_;
  bool has_tail_;
  bool has_ipc_;
  bool plain_;  ///< a line has both addresses and no flags, IPC or tail, and none is filtered out
  decltype(&RunPrinter::put_lines_avx2) put_lines_;  ///< the best that the processor runs

  IpcColumn ipcs_;
  const Jump* first_jump_ = nullptr;  ///< of those being printed; the first of `ipcs_` is its

  // By block index, modulo their size.
  std::vector<End> sources_;
  std::vector<End> targets_;
  std::vector<u32> tails_;
  TextPool pool_;
  TextBuffer scratch_;
};

}  // namespace ptdecode::script

// A page is some consecutive blocks of one thread with their stacks: all that a cursor holds of the trace.
#pragma once

#include <set>

#include "analysis/cursor/checkpoints.h"

namespace ptdecode {

/// A frame, which blocks and callees share.
struct PageFrame {
  static constexpr u32 kNone = ~u32{0};

  /// Whether both are the same call, even if they are of different pages.
  bool is_same_call(const PageFrame& other) const {
    return stack == other.stack && depth == other.depth && start == other.start && function == other.function;
  }

  u32 caller;  ///< its index, or kNone
  FunctionId function;
  u32 stack;  ///< the id
  u32 depth;
  u64 start;  ///< the stack's instructions before it
  u64 entry;  ///< 0 if it was not seen
  u64 return_address;
  Link link;
  Role role;
};

/// As CursorPlace describes it.
struct PageBlock {
  u64 end() const { return position + code.instructions; }

  BasicBlock code;
  u64 position;  ///< of its first instruction
  u64 time;
  u64 next;
  SpaceId space;
  u32 frame;  ///< the innermost
  i32 cpu;
  u8 events;
};

struct BlockPage {
  bool holds(ThreadKey key, u64 position) const {
    return key == thread && !blocks.empty() && blocks.front().position <= position && position < blocks.back().end();
  }

  ThreadKey thread = 0;
  std::vector<PageBlock> blocks{};
  std::vector<PageFrame> frames{};
};

/// Makes one page after another, in one pass.
class PageReader final : StepObserver {
 public:
  /// The first page starts with the block that holds the instruction at `first`, which must not be before `from`.
  PageReader(Checkpoints& checkpoints, std::shared_ptr<const Checkpoint> from, const DecodeOptions& decode,
             ThreadKey thread, u64 first);

  /// Whether the next page starts there.
  bool stands_at(ThreadKey thread, u64 position) const {
    return thread == page_.thread && !page_.blocks.empty() && page_.blocks.front().position == position;
  }

  /// The next page, which goes at least up to the instruction at `last`, unless the thread ends first or decoding is
  /// cancelled.
  BlockPage read(u64 last);

 private:
  void enter(const Stack& stack) override { forget_top(stack); }
  void leave(const Stack& stack, bool /*whole*/) override { forget_top(stack); }
  void execute(const Stack& stack, const Layout& layout, Edge edge, unsigned first, unsigned count, u64 time) override;
  void took(const Step& step, const Stack* stack) override;

  bool can_follow(const PageBlock& before, const PageBlock& block) const;
  void take_mark(const Step& step, bool own);
  void forget_top(const Stack& stack);
  u32 frame_of(const Stack& stack);
  BlockPage turn_page();

  Checkpoints& checkpoints_;
  Blocks blocks_;
  TraceTraits traits_;
  u64 first_;
  const std::atomic<bool>* cancel_;

  /// Its last block is not finished: what follows that is known only when the thread runs again.
  BlockPage page_;
  PerStack<std::vector<u32>> frames_;  ///< the indexes of those outer frames that the page has
  size_t step_start_ = 0;              ///< the page's blocks before the current step
  u32 queue_ = 0;                      ///< of the last block
  std::set<u32> gaps_;                 ///< the queues that have had one since
  u64 told_target_ = 0;                ///< of the latest branch since that a mark told of, such as an interrupt
  TracePass pass_;
};

}  // namespace ptdecode

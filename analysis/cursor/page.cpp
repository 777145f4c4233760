#include "analysis/cursor/page.h"

#include <algorithm>
#include <utility>

#include "analysis/cursor/named_code.h"

namespace ptdecode {

// A page is quick to decode, so workers would only waste time on the chunks after it.
PageReader::PageReader(Checkpoints& checkpoints, std::shared_ptr<const Checkpoint> from, const DecodeOptions& decode,
                       ThreadKey thread, u64 first)
    : checkpoints_(checkpoints),
      blocks_(checkpoints.session().blocks().blocks()),
      traits_(checkpoints.session().traits({})),
      first_(first),
      cancel_(decode.cancel),
      page_{thread},
      pass_(checkpoints, std::move(from), {.jobs = 1, .cancel = decode.cancel}, this) {}

BlockPage PageReader::read(u64 last) {
  const std::shared_ptr<const ThreadLogs> final_logs = checkpoints_.final_logs();
  const u64 all_steps = final_logs ? (*final_logs)[page_.thread].steps : kNever;
  while (page_.blocks.empty() || page_.blocks.back().position <= last) {
    if (pass_.logs()[page_.thread].steps < all_steps && pass_.advance()) continue;
    if (cancel_ != nullptr && *cancel_) page_.blocks.clear();
    return std::exchange(page_, {page_.thread});
  }
  return turn_page();
}

/// The unfinished block starts the next page.
BlockPage PageReader::turn_page() {
  BlockPage full = std::exchange(page_, {page_.thread});
  page_.blocks.reserve(full.blocks.size());
  PageBlock& carried = page_.blocks.emplace_back(full.blocks.back());
  full.blocks.pop_back();
  for (u32 index = std::exchange(carried.frame, 0); index != PageFrame::kNone; index = full.frames[index].caller) {
    PageFrame& frame = page_.frames.emplace_back(full.frames[index]);
    if (frame.caller != PageFrame::kNone) frame.caller = page_.frames.size();
  }
  frames_.all().clear();
  step_start_ = 1;
  return full;
}

void PageReader::forget_top(const Stack& stack) {
  std::vector<u32>& known = frames_[stack];
  if (known.size() >= stack.depth()) known.resize(stack.depth() - 1);
}

u32 PageReader::frame_of(const Stack& stack) {
  std::vector<u32>& known = frames_[stack];
  while (known.size() < stack.depth()) {
    const Frame& frame = stack.frames()[known.size()];
    page_.frames.push_back({known.empty() ? PageFrame::kNone : known.back(), frame.function, stack.id(),
                            static_cast<u32>(known.size() + 1), frame.start.instructions,
                            frame.entered ? frame.address : 0, frame.return_address, frame.link, frame.role});
    known.push_back(page_.frames.size() - 1);
  }
  return known.back();
}

void PageReader::execute(const Stack& stack, const Layout& layout, Edge edge, unsigned first, unsigned count,
                         u64 /*time*/) {
  const TracedThread& thread = stack.thread();
  if (thread.key != page_.thread || thread.instructions <= first_) return;
  const Block& block = blocks_[edge];
  const unsigned start = block.start_of(first);
  BasicBlock code{layout.address(block) + start, block.starts >> start, static_cast<u8>(block.size - start),
                  static_cast<u8>(count),        flags_of(block.kind),  edge.taken()};
  if (first + count != block.count) {  // it runs on into another function
    const u8 size = block.start_of(first + count) - start;
    code = {code.address, code.starts & ((u64{1} << size) - 1), size, code.instructions};
  }
  if (page_.blocks.size() > step_start_) page_.blocks.back().next = code.address;
  page_.blocks.push_back({code, thread.instructions - count, traits_.timed ? thread.now : 0, code.address + code.size,
                          layout.task().space, frame_of(stack), thread.cpu, 0});
}

void PageReader::took(const Step& step, const Stack* /*stack*/) {
  if (page_.blocks.empty()) return;
  if (step.kind == Step::Kind::Mark) {
    return take_mark(step, thread_key(step.stretch.layout->task(), step.cpu) == page_.thread);
  }
  if (page_.blocks.size() == step_start_) return;

  if (step_start_ != 0) {
    PageBlock& before = page_.blocks[step_start_ - 1];
    const bool after_gap = gaps_.contains(queue_) || gaps_.contains(step.queue);
    if (after_gap || !can_follow(before, page_.blocks[step_start_])) before.events |= CursorPlace::kGap;
  }
  gaps_.clear();
  told_target_ = 0;
  queue_ = step.queue;
  step_start_ = page_.blocks.size();

  PageBlock& last = page_.blocks.back();
  const BranchOutcome outcome = step.outcome(blocks_, step.stretch.end - 1);
  last.code.taken = outcome.taken;
  if (outcome.taken) last.next = outcome.to;
  // On Arm, only the trace tells that an instruction was a system call.
  if (last.code.flags == 0) last.code.flags = outcome.flags & flags_of(BranchKind::Syscall);
}

/// No mark tells a thread that it ran on a cpu whose trace was lost or overwritten. But it then goes on somewhere else,
/// which otherwise only a signal, an exec or an address filter explains.
bool PageReader::can_follow(const PageBlock& before, const PageBlock& block) const {
  const u64 address = block.code.address;
  if (address == before.next || address == told_target_ || (before.events & CursorPlace::kUntraced) != 0) return true;
  const PageFrame& frame = page_.frames[block.frame];
  if (frame.link == Link::Signal && frame.entry == address) return true;
  if (!is_system_call(before.code)) return before.next == 0;
  const bool returns = address == before.code.address + before.code.size || address == last_address(before.code);
  const bool execs = block.space != before.space && frame.depth == 1;
  return returns || execs || page_.frames[before.frame].link == Link::SignalReturn;
}

void PageReader::take_mark(const Step& step, bool own) {
  const Mark& mark = *step.mark;
  PageBlock& last = page_.blocks.back();
  if (mark.kind == MarkKind::Gap) {
    gaps_.insert(step.queue);
  } else if (mark.kind == MarkKind::Error && own && !traits_.is_harmless(mark)) {
    last.events |= CursorPlace::kGap;
  } else if (mark.kind == MarkKind::Branch && own) {
    if ((mark.flags & kTraceBegin) == 0) told_target_ = mark.addr;
    if ((mark.flags & (kAsync | kTxAbort)) != 0) {
      if (last.next == 0 && last.events == 0 && (last.code.flags & kSyscallRet) == 0) last.next = mark.ip;
      last.events |= CursorPlace::kInterrupt;
    } else if ((mark.flags & kTraceEnd) != 0 && (mark.flags & (kSyscallRet | kInterrupt)) == 0) {
      last.events |= CursorPlace::kUntraced;
    }
    // A list of branches does not tell what ran before one that the code does not lead to.
    const bool skips = traits_.format->lists_branches && mark.ip != 0 && mark.ip < traits_.untraced_start;
    if (skips) last.events |= mark.at != mark.ip || (mark.flags & kAsync) == 0 ? CursorPlace::kGap : 0;
  }
}

}  // namespace ptdecode

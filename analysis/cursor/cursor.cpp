#include "ptdecode/cursor.h"

#include <algorithm>

#include "analysis/cursor/page.h"
#include "analysis/cursor/tails.h"
#include "analysis/readers/seek.h"

namespace ptdecode {
namespace {

/// Unwinders and `longjmp` end in a return on Arm, and the loader's resolver on i386.
bool may_return_anywhere(const PageFrame& frame, std::string_view name) {
  return frame.link != Link::Call || frame.role > Role::Unknown || name.find("_Unwind_") != name.npos ||
         name.find("longjmp") != name.npos;
}

}  // namespace

struct Cursor::Impl {
  Impl(Trace opened, const CursorOptions& options)
      : trace(std::move(opened)), decode(options.decode), range(choose_range(session_of(trace), options)) {}

  Checkpoints& checkpoints() const { return *range.checkpoints; }
  const PageBlock& block() const { return page.blocks[index]; }
  const PageFrame& frame() const { return page.frames[block().frame]; }

  /// Reads a page that holds the position, and lies mostly on that side of it.
  bool turn_to(ThreadKey thread, u64 position, bool backward) {
    const auto past = [&](const ThreadLogs& logs) { return logs[thread].instructions > position; };
    if (const auto logs = checkpoints().final_logs(); logs && !past(*logs)) return false;
    const u64 length = checkpoints().tuning().page_instructions;
    // It is left null if something throws, since a pass cannot go on after that.
    std::unique_ptr<PageReader> pages = std::move(reader);
    if (!pages || !pages->stands_at(thread, position)) {
      pages.reset();
      std::shared_ptr<const Checkpoint> from = checkpoints().before(past, decode);
      const u64 first =
          backward ? std::max(from->logs[thread].instructions, position - std::min(position, length)) : position;
      pages = std::make_unique<PageReader>(checkpoints(), std::move(from), decode, thread, first);
    }
    BlockPage read = pages->read(backward ? position : position + std::min(length, kNever - position));
    if (!read.holds(thread, position)) return false;
    page = std::move(read);
    reader = std::move(pages);
    return true;
  }

  bool seek(ThreadKey thread, u64 position, bool backward) {
    if (!page.holds(thread, position) && !turn_to(thread, position, backward)) return false;
    const auto holds = [&](size_t at) {
      return at < page.blocks.size() && position - page.blocks[at].position < page.blocks[at].code.instructions;
    };
    if (const size_t neighbour = backward ? index - 1 : index + 1; holds(neighbour)) {
      index = neighbour;
    } else if (!holds(index)) {
      index = std::ranges::upper_bound(page.blocks, position, {}, &PageBlock::position) - page.blocks.begin() - 1;
    }
    describe(position);
    return true;
  }

  void describe(u64 position) {
    const PageBlock& now = block();
    const PageFrame& top = frame();
    u64 starts = now.code.starts;
    for (u64 skipped = now.position; skipped != position; ++skipped) starts &= starts - 1;
    place = {page.thread,
             position,
             now.code.address + std::countr_zero(starts),
             AddressSpace{now.space},
             now.cpu,
             top.depth,
             checkpoints().names()[top.function].name,
             now.code,
             now.time,
             now.next,
             now.events};
    const bool returns = now.code.taken && now.code.flags == flags_of(BranchKind::Return) && now.next != 0;
    if (returns && now.next != top.return_address && top.return_address != 0 &&
        !may_return_anywhere(top, place.function)) {
      place.events |= CursorPlace::kUnmatchedReturn;
    }
  }

  bool next_block() { return seek(page.thread, block().end(), false); }
  bool previous_block() { return block().position != 0 && seek(page.thread, block().position - 1, true); }

  bool forward_by_call() {
    const u64 start = place.position;
    const PageFrame left = frame();
    while (next_block()) {
      if (!frame().is_same_call(left)) return true;
    }
    seek(page.thread, start, true);
    return false;
  }

  /// To the first instruction since which the innermost frame has been the same.
  bool rewind_call() {
    const PageFrame kept = frame();
    u64 first = block().position;
    while (previous_block() && frame().is_same_call(kept)) first = block().position;
    return seek(page.thread, first, false);
  }

  Trace trace;
  DecodeOptions decode;
  CursorRange range;
  std::vector<CursorThread> threads;
  std::unique_ptr<PageReader> reader;  ///< stands after the page, so that going forward is one pass
  BlockPage page;
  size_t index = 0;  ///< of the place's block
  CursorPlace place;
};

Cursor::Cursor(const Trace& trace, const CursorOptions& options) {
  require_every_branch(session_of(trace));
  impl_ = std::make_unique<Impl>(trace, options);
}

Cursor::Cursor(Cursor&& other) noexcept = default;
Cursor& Cursor::operator=(Cursor&& other) noexcept = default;
Cursor::~Cursor() = default;

const std::vector<CursorThread>& Cursor::threads() {
  std::vector<CursorThread>& threads = impl_->threads;
  const auto logs = threads.empty() ? impl_->checkpoints().finish(impl_->decode) : nullptr;
  if (!logs) return threads;
  threads = describe_threads(session_of(impl_->trace), *logs, impl_->range.until);
  for (CursorThread& thread : threads) thread.whole = !impl_->range.cut_tids.contains(thread.tid);
  return threads;
}

bool Cursor::seek(std::int64_t thread, std::uint64_t position) { return impl_->seek(thread, position, false); }

bool Cursor::seek_time(std::int64_t thread, std::uint64_t time) {
  require_time(session_of(impl_->trace).traits({}));
  Checkpoints& checkpoints = impl_->checkpoints();
  const auto past = [&](const ThreadLogs& logs) { return logs[thread].time > time; };
  std::shared_ptr<const Checkpoint> from = checkpoints.before(past, impl_->decode);
  u64 end = from->logs[thread].instructions;  // of those that are known to have run by then
  PageReader pages(checkpoints, std::move(from), impl_->decode, thread, end);
  for (;;) {
    const BlockPage page = pages.read(end + checkpoints.tuning().page_instructions);
    const auto later = std::ranges::upper_bound(page.blocks, time, {}, &PageBlock::time);
    if (later != page.blocks.begin()) end = later[-1].end();
    if (later != page.blocks.end() || page.blocks.empty()) break;
  }
  return end != 0 && !is_cancelled(impl_->decode) && impl_->seek(thread, end - 1, true);
}

bool Cursor::forward(Stride stride) {
  Impl& self = *impl_;
  if (self.page.blocks.empty()) return false;
  if (stride == Stride::Instruction) return self.seek(self.page.thread, self.place.position + 1, false);
  return stride == Stride::Block ? self.next_block() : self.forward_by_call();
}

bool Cursor::back(Stride stride) {
  Impl& self = *impl_;
  if (self.place.position == 0 || !self.seek(self.page.thread, self.place.position - 1, true)) return false;
  if (stride == Stride::Block) self.describe(self.block().position);
  return stride != Stride::Call || self.rewind_call();
}

const CursorPlace& Cursor::place() const { return impl_->place; }

std::vector<CursorFrame> Cursor::stack() const {
  std::vector<CursorFrame> stack;
  if (impl_->page.blocks.empty()) return stack;
  const PageFrame* callee = nullptr;
  for (u32 index = impl_->block().frame; index != PageFrame::kNone; index = callee->caller) {
    const PageFrame& frame = impl_->page.frames[index];
    stack.push_back({impl_->checkpoints().names()[frame.function].name, frame.entry,
                     callee != nullptr ? callee->return_address : impl_->place.address,
                     callee != nullptr && (callee->link == Link::Call || callee->link == Link::InnerCall)});
    callee = &frame;
  }
  return stack;
}

}  // namespace ptdecode

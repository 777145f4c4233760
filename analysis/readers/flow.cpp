#include "ptdecode/flow.h"

#include <functional>

#include "analysis/readers/seek.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

// A batch keeps its flows alive, so it ends at whichever limit comes first.
constexpr size_t kBatchRuns = 256;
constexpr size_t kBatchFlows = 2;

/// A run's edges.
struct RunEdges {
  const Edge* begin;
  const Layout* layout;
  bool ends_taken;
  u16 more_flags;  ///< of the last block
};

/// One pass, from a seek to the end.
class RunCursor {
 public:
  RunCursor(Session& session, const DecodeOptions& decode)
      : decode_(decode),
        blocks_(session.blocks().blocks()),
        cursor_(session, {.decode = decode, .needs_history = false}),
        traits_(cursor_.traits()),
        gaps_(cursor_.queue_count()) {}

  std::span<const BlockRun> next_batch() {
    runs_.clear();
    edges_.clear();
    flows_.clear();
    while (runs_.size() < kBatchRuns && flows_.size() <= kBatchFlows) {
      const Step* step = cursor_.next();
      if (step == nullptr) break;
      if (step->kind == Step::Kind::Edges) {
        add(*step);
      } else if (step->mark->kind == MarkKind::Error || step->mark->kind == MarkKind::Gap) {
        gaps_[step->queue] = true;
      }
    }
    if (is_cancelled(decode_)) runs_.clear();
    return runs_;
  }

  bool holds(const BlockRun& run) const {
    return !std::less()(&run, runs_.data()) && std::less()(&run, runs_.data() + runs_.size());
  }

  std::span<const BasicBlock> blocks(const BlockRun& run) {
    const RunEdges& edges = edges_[&run - runs_.data()];
    const Layout::Bases bases = edges.layout->bases();
    expanded_.resize(std::max<size_t>(expanded_.size(), run.block_count));
    for (u32 i = 0; i < run.block_count; ++i) {
      const Block& block = blocks_[edges.begin[i]];
      expanded_[i] = {bases[block.image] + block.offset,
                      block.starts,
                      block.size,
                      block.count,
                      flags_of(block.kind),
                      edges.begin[i].taken()};
    }
    BasicBlock& last = expanded_[run.block_count - 1];
    last.taken = edges.ends_taken;
    last.flags |= edges.more_flags;
    return {expanded_.data(), run.block_count};
  }

 private:
  void add(const Step& step) {
    const Stretch& stretch = step.stretch;
    if (stretch.begin == stretch.end || !selects(decode_, traits_, step)) return;
    const u64 time = traits_.timed ? traits_.conversion.to_ns(step.time) : 0;

    // Without a mark, the stretch ends at a stamped edge, whose first instructions the step counts too.
    const u32 through = step.instructions_through - (step.mark != nullptr ? 0 : blocks_[*stretch.end].count - 1);
    const Task& task = stretch.layout->task();
    BlockRun& run =
        runs_.emplace_back(BlockRun{step.cpu, task.pid, task.tid, gaps_[step.queue], time, AddressSpace{task.space},
                                    static_cast<u32>(stretch.end - stretch.begin), through - step.instructions_before});
    gaps_[step.queue] = false;
    const BranchOutcome outcome = step.outcome(blocks_, stretch.end - 1);
    run.target = outcome.to;
    // On Arm, only the trace tells that an instruction was a system call.
    const bool plain = flags_of(blocks_[stretch.end[-1]].kind) == 0;
    const u16 more_flags = plain ? outcome.flags & flags_of(BranchKind::Syscall) : 0;
    edges_.push_back({stretch.begin, stretch.layout, outcome.taken, more_flags});
    if (std::ranges::find(flows_, *step.flow) == flows_.end()) flows_.push_back(*step.flow);
  }

  DecodeOptions decode_;
  Blocks blocks_;
  FlowCursor cursor_;
  TraceTraits traits_;
  std::vector<bool> gaps_;  ///< by queue
  std::vector<BlockRun> runs_;
  std::vector<RunEdges> edges_;
  std::vector<std::shared_ptr<const Flow>> flows_;
  std::vector<BasicBlock> expanded_;
};

}  // namespace

struct ControlFlow::Impl {
  Trace trace;
  DecodeOptions options;
  std::optional<RunCursor> cursor;  ///< none at the end
};

ControlFlow::ControlFlow(const Trace& trace, const DecodeOptions& options) : impl_(new Impl{trace, options}) {
  Session& session = session_of(trace);
  require_every_branch(session);
  impl_->cursor.emplace(session, options);
}

ControlFlow::ControlFlow(ControlFlow&& other) noexcept = default;
ControlFlow& ControlFlow::operator=(ControlFlow&& other) noexcept = default;
ControlFlow::~ControlFlow() = default;

std::span<const BlockRun> ControlFlow::next_batch() {
  if (!impl_->cursor) return {};
  try {
    if (const auto runs = impl_->cursor->next_batch(); !runs.empty()) return runs;
  } catch (...) {
    impl_->cursor.reset();
    throw;
  }
  impl_->cursor.reset();
  return {};
}

std::span<const BasicBlock> ControlFlow::blocks(const BlockRun& run) {
  if (!impl_->cursor || !impl_->cursor->holds(run)) throw std::invalid_argument("the run is not of the latest batch");
  return impl_->cursor->blocks(run);
}

void ControlFlow::seek(std::uint64_t time) {
  Session& session = session_of(impl_->trace);
  require_time(session.traits({}));
  impl_->cursor.reset();
  if (const auto rest = from_time(impl_->options, time)) impl_->cursor.emplace(session, *rest);
}

}  // namespace ptdecode

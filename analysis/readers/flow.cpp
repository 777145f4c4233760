#include "ptdecode/flow.h"

#include <functional>

#include "analysis/readers/block_runs.h"
#include "analysis/readers/seek.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

// A batch keeps its flows alive, so it ends at whichever limit comes first.
constexpr size_t kBatchRuns = 256;
constexpr size_t kBatchFlows = 2;

/// One pass, from a seek to the end.
class RunCursor {
 public:
  RunCursor(Session& session, const DecodeOptions& decode)
      : timeline_(session.timeline()),
        decode_(decode),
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
    return expand_run(run, edges_[&run - runs_.data()], blocks_, expanded_);
  }

 private:
  void add(const Step& step) {
    const Stretch& stretch = step.stretch;
    if (stretch.begin == stretch.end || !selects(decode_, traits_, step)) return;
    auto [run, edges] = run_of(step, blocks_);
    run.time = traits_.timed ? traits_.conversion.to_ns(step.time) : 0;
    run.after_gap = gaps_[step.queue];
    run.machine_pid = timeline_.machine_pid(stretch.layout->task());
    run.vcpu = stretch.layout->task().vcpu;
    gaps_[step.queue] = false;
    runs_.push_back(run);
    edges_.push_back(edges);
    if (std::ranges::find(flows_, *step.flow) == flows_.end()) flows_.push_back(*step.flow);
  }

  const Timeline& timeline_;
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

#include "auxtrace/samples/sampler.h"

namespace ptdecode {
namespace {

constexpr size_t kMaxRun = 2048;  // edges, so that a long stretch spreads over batches

}  // namespace

Sampler::Sampler(const SamplerConfig& config, Blocks blocks, size_t queues)
    : config_(config),
      blocks_(blocks),
      queues_(queues, new_queue()),
      stacks_(blocks, queues, config.itrace, config.follows_calls()),
      to_skip_(config.itrace.skip) {}

bool Sampler::shows(const Itrace& itrace, ErrorCode code) {
  return itrace.errors && !(code == ErrorCode::Overflow && itrace.error_flags.removed('o')) &&
         !(code == ErrorCode::LostData && itrace.error_flags.removed('l'));
}

void Sampler::take(const Step& step, bool shown) {
  queue_ = &queues_[step.queue];
  shown_ = shown;
  just_deferred_ = false;
  // A queue names its task before it has a time, and again for each flow; only running counts as entering.
  const bool runs =
      step.kind == Step::Kind::Edges || (step.mark->kind != MarkKind::Context && step.mark->kind != MarkKind::End);
  if (stacks_.wanted() && runs) thread_ = &stacks_.enter(step.queue, step.cpu, step.stretch.layout->task());
  begin_step(step);
}

void Sampler::begin_step(const Step& step) {
  step_ = &step;
  edge_ = step.stretch.begin;
  position_ = step.instructions_before;
  if (config_.ipc && step.kind == Step::Kind::Edges && step.stamp != nullptr) {
    const bool seen =
        edge_->taken() || step.branch_mark(edge_) != nullptr || queue_->due == position_ + blocks_[*edge_].count;
    queue_->ipc.update(step.cycles(), step.stamp->new_cycles && seen);
  } else if (config_.ipc && step.kind == Step::Kind::Edges) {
    queue_->ipc.leave();
  }
}

bool Sampler::drain(Batch& batch, size_t limit) {
  if (step_->kind == Step::Kind::Edges) return drain_edges(batch, limit);
  drain_mark(batch);
  return true;
}

bool Sampler::drain_edges(Batch& batch, size_t limit) {
  const Stretch& stretch = step_->stretch;
  while (queue_->due <= step_->instructions_through) {
    if (batch.weight() >= limit) return false;
    const Edge* edge = edge_;
    u32 position = position_;
    const Edge* const stop = edge_ + std::min<size_t>(kMaxRun, stretch.end - edge_);
    for (; edge != stop && position + blocks_[*edge].count < queue_->due; ++edge) position += blocks_[*edge].count;
    pass_edges(edge, batch);
    position_ = position;
    if (position + blocks_[*edge].count < queue_->due) continue;
    add_instruction(batch, sample_of(SampleKind::Instruction, edge, queue_->due - position - 1), queue_->due);
    queue_->due = queue_->period.next();
  }
  while (edge_ != stretch.end) {
    if (batch.weight() >= limit) return false;
    pass_edges(edge_ + std::min<size_t>(kMaxRun, stretch.end - edge_), batch);
  }
  return true;
}

/// Takes the branches of the edges before `end`. Keeps `position_` only while an IPC may need it.
void Sampler::pass_edges(const Edge* end, Batch& batch) {
  if (edge_ == end) return;
  const bool branches = config_.itrace.branches;
  if (branches && (to_skip_ != 0 || queue_->cbr)) [[unlikely]] {
    return pass_edges_singly(end, batch);
  }
  const Stretch& stretch = step_->stretch;
  IpcMeter::Counts ipc;
  const Edge* const first = config_.ipc ? measure_first_branch(end, batch, ipc) : edge_;
  u32 depth = 0;
  if (config_.depths && branches && shown_) {
    stacks_.run(stretch, edge_, first, nullptr);
    depth = thread_->calls.depth();
    batch.depths.resize(batch.depths.size() + (end - first));
    stacks_.run(stretch, first, end, batch.depths.data() + batch.depths.size() - (end - first));
  } else if (stacks_.wanted()) {
    stacks_.run(stretch, edge_, end, nullptr);
  }
  if (branches && shown_ && first != end) add_run(first, end, depth, ipc, batch);
  edge_ = end;
}

void Sampler::pass_edges_singly(const Edge* end, Batch& batch) {
  for (; edge_ != end; ++edge_) {
    const unsigned count = blocks_[*edge_].count;
    position_ += count;
    if (edge_->taken()) add_branch(batch, sample_of(SampleKind::Branch, edge_, count - 1), position_);
    if (step_->branch_mark(edge_) == nullptr) queue_->ipc.leave();
  }
}

/// The time is the same throughout a step, so only its first branch sample can have an IPC. Returns its edge if it
/// has, and otherwise `edge_`.
inline const Edge* Sampler::measure_first_branch(const Edge* end, const Batch& batch, IpcMeter::Counts& counts) {
  IpcMeter& meter = queue_->ipc;
  const Edge* edge = edge_;
  for (; edge != end && config_.itrace.branches && meter.is_due(SampleKind::Branch); ++edge) {
    position_ += blocks_[*edge].count;
    if (edge->taken() && batch.passes(flags_of(edge->kind()) | step_->stretch.ambient)) {
      counts = meter.measure(SampleKind::Branch, queue_->instructions + position_);
      break;
    }
    if (step_->branch_mark(edge) == nullptr) meter.leave();
  }
  if (step_->branch_mark(edge_) == nullptr) meter.leave();
  return counts.cycles != 0 ? edge : edge_;
}

/// `depth` is the call stack's before `begin`. Those after each edge, if any, are the last of the batch's.
inline void Sampler::add_run(const Edge* begin, const Edge* end, u32 depth, IpcMeter::Counts ipc, Batch& batch) const {
  const Stretch& stretch = step_->stretch;
  const bool before_mark = end == stretch.end && step_->mark != nullptr;  // then no edge tells the last one's target
  const Edge* const run_end = before_mark ? end - 1 : end;
  if (run_end != begin) {
    batch.keep(*step_->flow);
    batch.runs.emplace_back() = {.begin = begin,
                                 .end = run_end,
                                 .layout = stretch.layout,
                                 .time = config_.timed ? config_.conversion.to_ns(step_->time) : 0,
                                 .cpu = step_->cpu,
                                 .ambient = stretch.ambient,
                                 .samples_before = static_cast<u32>(batch.samples.size()),
                                 .depth = depth,
                                 .first_depth = static_cast<u32>(batch.depths.size() - (end - begin)),
                                 .ipc_instructions = ipc.instructions,
                                 .ipc_cycles = ipc.cycles};
    batch.run_edges += run_end - begin;
  }
  if (before_mark && run_end->taken()) [[unlikely]] {
    RawSample last = sample_of(SampleKind::Branch, run_end, blocks_[*run_end].count - 1);
    if (run_end == begin) {
      last.ipc_instructions = ipc.instructions;
      last.ipc_cycles = ipc.cycles;
    }
    if (batch.passes(last.flags)) batch.samples.push_back(last);
  }
}

void Sampler::drain_mark(Batch& batch) {
  const Itrace& itrace = config_.itrace;
  const Mark& mark = *step_->mark;
  const Flow& flow = **step_->flow;
  const bool sampled = mark.kind != MarkKind::Context && mark.kind != MarkKind::End && mark.kind != MarkKind::Arrival &&
                       mark.kind != MarkKind::Gap;
  if (config_.ipc && sampled && step_->branching_edge() == nullptr) {
    queue_->ipc.update(step_->cycles(), (mark.traits & kNewCycles) != 0);
  }
  switch (mark.kind) {
    case MarkKind::Context:
      if (&mark == flow.marks.data() && config_.samples_instructions()) {
        queue_->period.begin(flow, blocks_);
        queue_->due = queue_->period.next();
      }
      return;
    case MarkKind::End: queue_->instructions += mark.instructions; return;
    case MarkKind::Arrival: return;
    case MarkKind::Gap: return stacks_.gap(step_->queue, mark.time);
    case MarkKind::Branch: {
      RawSample sample = sample_of(SampleKind::Branch, mark);
      if (mark.ip == 0) sample.length = queue_->last_length;  // as in perf, where tracing resumes
      queue_->last_length = sample.length;
      add_branch(batch, sample, mark.instructions);
      if (config_.flushes_branches && (mark.flags & kTraceBegin) != 0) stacks_.forget_branches();
      return;
    }
    case MarkKind::Visit: return add_instruction(batch, sample_of(SampleKind::Instruction, mark), kNever);
    case MarkKind::Operations: return add_operations(batch, mark);
    case MarkKind::Error:
      if (shown_ && shows(itrace, static_cast<ErrorCode>(mark.payload)) && is_news(mark)) {
        batch.samples.push_back(sample_of(SampleKind::Error, mark));
      }
      return;
    default: break;
  }
  const std::optional<SampleKind> kind = config_.event_kind(mark.kind);
  if (kind == SampleKind::Cbr && to_skip_ != 0) {
    queue_->cbr = mark.payload;  // it is not counted by `s`, and the last one skipped still holds for what is shown
  } else if (kind) {
    add_event(batch, *kind, mark);
  }
}

/// A guest whose code was not supplied is one gap, however often it runs.
bool Sampler::is_news(const Mark& error) {
  return static_cast<ErrorCode>(error.payload) != ErrorCode::Guest ||
         named_guests_.insert(step_->stretch.layout->task().pid).second;
}

RawSample Sampler::sample_of(SampleKind kind) const {
  RawSample sample;
  sample.kind = kind;
  sample.cpu = step_->cpu;
  sample.task = step_->stretch.layout->task();
  sample.time = config_.timed && step_->time != 0 ? config_.conversion.to_ns(step_->time) : 0;
  sample.depth = config_.depths && thread_ != nullptr ? thread_->calls.depth() : 0;
  return sample;
}

RawSample Sampler::sample_of(SampleKind kind, const Mark& mark) const {
  RawSample sample = sample_of(kind);
  sample.exact_ip = (mark.traits & kExactIp) != 0;
  sample.flags = mark.flags;
  sample.length = mark.length;
  sample.ip = mark.ip;
  sample.addr = mark.addr;
  sample.payload = mark.payload;
  if (const Edge* edge = step_->branching_edge()) sample.isa = blocks_[*edge].isa();
  return sample;
}

RawSample Sampler::sample_of(SampleKind kind, const Edge* edge, unsigned index) const {
  const Stretch& stretch = step_->stretch;
  const Block& block = blocks_[*edge];
  const bool last = index + 1 == block.count;
  const unsigned start = last ? block.last() : block.start_of(index);
  RawSample sample = sample_of(kind);
  sample.ip = stretch.layout->address(block) + start;
  sample.length = block.length_at(start);
  sample.isa = block.isa();
  sample.flags = stretch.ambient | (last ? flags_of(block.kind) : 0);
  if (last && edge->taken()) {
    sample.addr = stretch.target(blocks_, edge);
  } else if (last && step_->branch_mark(edge) != nullptr) {
    sample.addr = step_->mark->addr;
    sample.flags = step_->mark->flags;
  }
  return sample;
}

bool Sampler::skips(Batch& batch) {
  if (to_skip_ != 0) {
    --to_skip_;
    return true;
  }
  if (queue_->cbr) [[unlikely]] {
    RawSample sample = sample_of(SampleKind::Cbr);
    sample.payload = *queue_->cbr;
    queue_->cbr.reset();
    add_with_stacks(batch, sample);
  }
  return false;
}

/// `number` is the instruction's in the flow, or kNever if instructions are not counted.
void Sampler::add_instruction(Batch& batch, RawSample sample, u64 number) {
  const u64 total = number == kNever ? queue_->last_sampled + 1 : queue_->instructions + number;
  if (config_.itrace.instructions && !skips(batch)) {
    RawSample instruction = sample;
    instruction.period = total - queue_->last_sampled;
    queue_->last_sampled = total;
    if (config_.ipc) queue_->ipc.measure(instruction, total);
    add_with_stacks(batch, instruction);
  }
  if (config_.itrace.cycles && config_.ipc) {
    sample.kind = SampleKind::Cycle;
    queue_->ipc.measure(sample, total);
    sample.period = sample.ipc_cycles;
    if (sample.period != 0 && !skips(batch)) add_with_stacks(batch, sample);
  }
}

/// `number` counts the flow's instructions up to the branch.
void Sampler::add_branch(Batch& batch, RawSample sample, u64 number) {
  if (stacks_.wanted()) stacks_.branch(sample.flags, sample.ip, sample.length, sample.addr);
  if (!config_.itrace.branches || !batch.passes(sample.flags) || skips(batch)) return;
  if (config_.depths) sample.depth = thread_->calls.depth();
  if (config_.ipc) queue_->ipc.measure(sample, queue_->instructions + number);
  if (shown_) batch.samples.push_back(sample);
}

void Sampler::add_event(Batch& batch, SampleKind kind, const Mark& mark) {
  if (skips(batch) || !shown_) return;
  RawSample sample = sample_of(kind, mark);
  if (kind == SampleKind::Event || kind == SampleKind::Pebs) {
    const u64* const words = &(*step_->flow)->words[mark.payload];
    const size_t begin = batch.words.size();
    if (kind == SampleKind::Event) {
      batch.words.insert(batch.words.end(), words, words + 3 + 2 * words[2]);
    } else {
      batch.words.insert(batch.words.end(), words + 1, words + 1 + 2 * words[0]);
    }
    sample.words = part_from(begin, batch.words);
    sample.payload = 0;
  }
  add_with_stacks(batch, sample);
}

void Sampler::add_with_stacks(Batch& batch, RawSample& sample) const {
  if (!shown_) return;
  const Itrace& itrace = config_.itrace;
  if (itrace.call_chain) {
    const size_t begin = batch.words.size();
    thread_->calls.append_chain(sample.ip, itrace.call_chain_size, config_.kernel_start, batch.words);
    sample.chain = part_from(begin, batch.words);
  }
  if (itrace.branch_stack) {
    const size_t begin = batch.branches.size();
    thread_->branches.append_to(batch.branches, itrace.branch_stack_size);
    sample.branches = part_from(begin, batch.branches);
  }
  batch.samples.push_back(sample);
}

void Sampler::add_stacks(RawSample& sample, Batch& batch, bool has_chain, bool has_branches) const {
  const Itrace& itrace = config_.itrace;
  const ThreadStacks::Thread* thread = stacks_.find(sample.cpu, sample.task);
  if (itrace.add_call_chain && !has_chain) {
    const size_t begin = batch.words.size();
    const CallStack none;
    (thread != nullptr && thread->life == sample.task.life ? thread->calls : none)
        .append_late_chain(sample.ip, itrace.call_chain_size, config_.kernel_start, batch.words);
    sample.chain = part_from(begin, batch.words);
  }
  if (itrace.add_branch_stack && !has_branches && thread != nullptr) {
    const size_t begin = batch.branches.size();
    thread->branches.append_to(batch.branches, itrace.branch_stack_size,
                               thread->branches.branches_since(sample.ip, config_.kernel_start));
    sample.branches = part_from(begin, batch.branches);
  }
}

}  // namespace ptdecode

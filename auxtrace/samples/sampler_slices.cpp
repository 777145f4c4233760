// The part of the Sampler that shares its work: the merging thread moves the state past a slice by its summary, and a
// worker makes the slice's samples from a copy of the state before it.
#include "auxtrace/merge/flow_reader.h"
#include "auxtrace/samples/sampler.h"
#include "auxtrace/samples/slice_summary.h"

namespace ptdecode {
namespace {

// Copying a deeper stack would take longer than taking the slice's steps.
constexpr size_t kDeepestCopy = 1024;

/// The instructions that have run when the time next changes: see Step::instructions_through.
u32 instructions_through(const Flow& flow, const FlowSlice& slice, Blocks blocks) {
  return slice.end.instructions + (slice.end.at_stamp ? blocks[flow.edges[slice.end.edge]].count - 1 : 0);
}

/// Returns how many samples are due.
size_t pass_due_instructions(QueueSampling& queue, u32 through) {
  size_t count = 0;
  for (; queue.due <= through; queue.due = queue.period.next(), ++count) {
    queue.last_sampled = queue.instructions + queue.due;
  }
  return count;
}

}  // namespace

bool Sampler::take_slice(const Step& step, bool shown, Batch& batch, DeferredSamples* deferred, size_t limit) {
  const auto& digest = static_cast<const SampleDigest&>(step.digest());
  const SliceSummary& summary = digest.slices[step.slice_index()];
  const FlowSlice& slice = *step.slice;
  QueueSampling& queue = queues_[step.queue];
  const bool near_due = queue.due < u64{slice.end.instructions} + Block::kMaxSpan;
  const u32 through = near_due ? instructions_through(**step.flow, slice, blocks_) : 0;
  const bool has_due = queue.due <= through;
  if (!summary.complete || to_skip_ != 0 || queue.cbr) return false;
  if (has_due && (config_.ipc || deferred == nullptr)) {  // each IPC depends on the sample before
    if (!sparse_ || summary.events != 0) return false;
    sample_all_due(step, through, shown, batch);
    return true;
  }
  const bool has_samples = shown && (config_.itrace.branches || has_due || summary.events != 0);
  if (has_samples && deferred == nullptr) return false;

  ThreadStacks::Thread* const thread =
      stacks_.wanted() ? &stacks_.enter(step.queue, step.cpu, slice.layout->task()) : nullptr;
  const size_t depth = thread != nullptr ? thread->calls.depth() : 0;
  if (depth + summary.calls >= CallStack::kMaxDepth || (has_samples && depth > kDeepestCopy)) return false;

  if (!has_samples) {
    pass_due_instructions(queue, through);
  } else {
    QueueSampling after = queue;
    const size_t chain = config_.itrace.call_chain ? config_.itrace.call_chain_size : 0;
    size_t weight = (pass_due_instructions(after, through) + summary.events) * (1 + chain);
    if (config_.itrace.branches)
      weight += batch.weight_of(slice.end.edge - slice.begin.edge) + slice.end.mark - slice.begin.mark;
    if (weight > limit) return false;

    deferred->weight += weight;
    DeferredSlice* const last = deferred->slices.empty() ? nullptr : &deferred->slices.back();
    if (just_deferred_ && last != nullptr && last->flow == *step.flow && last->runs_before == batch.runs.size() &&
        last->samples_before == batch.samples.size()) {
      last->slice.end = slice.end;
      last->has_events |= summary.events != 0;
    } else {
      batch.keep(*step.flow);
      deferred->slices.push_back({*step.flow, slice, step.cpu, step.cycle_base, queue,
                                  thread != nullptr ? thread->calls.compact_copy() : CallStack(),
                                  static_cast<u32>(batch.samples.size()), static_cast<u32>(batch.runs.size()),
                                  summary.events != 0});
    }
    queue = after;
  }
  just_deferred_ = has_samples;

  queue.last_length = summary.last_length.value_or(queue.last_length);
  if (!digest.meters.empty())
    queue.ipc.go_on_from(digest.meters[step.slice_index()], {queue.instructions, step.cycle_base});
  if (thread != nullptr) {
    thread->calls.apply(std::span(digest.call_effects).subspan(summary.call_effects.begin, summary.call_effects.size));
    thread->ran_until = slice.last_tick;
  }
  return true;
}

/// Takes only the steps around each instruction sample.
void Sampler::sample_all_due(const Step& slice_step, u32 through, bool shown, Batch& batch) {
  const u64& due = queues_[slice_step.queue].due;
  FlowReader reader(blocks_, slice_step.queue, slice_step.cpu);
  while (due <= through) {
    const FlowSlice rest = part_near_instruction(**slice_step.flow, *slice_step.slice, due);
    reader.open_at(*slice_step.flow, rest, slice_step.cycle_base);
    for (const u64 sought = due; due == sought && reader.advance();) {
      take(reader.step(), shown);
      drain(batch, ~size_t{0});
    }
  }
}

void Sampler::sample_slice(const DeferredSlice& deferred, bool shown, Batch& batch) {
  queue_ = &(queues_[0] = deferred.queue);
  thread_ = stacks_.wanted() ? &stacks_.adopt(deferred.calls) : nullptr;
  to_skip_ = 0;
  shown_ = shown;
  if (sparse_ && !deferred.has_events) {
    const Step step{.cpu = deferred.cpu, .flow = &deferred.flow, .slice = &deferred.slice};
    return sample_all_due(step, instructions_through(*deferred.flow, deferred.slice, blocks_), shown, batch);
  }
  const bool only_runs = shown && config_.itrace.branches && !config_.samples_instructions() && !stacks_.wanted() &&
                         (!config_.ipc || config_.ipc == IpcMeter::Mode::Exact);
  FlowReader reader(blocks_, 0, deferred.cpu);
  reader.open_at(deferred.flow, deferred.slice, deferred.cycle_base);
  while (!reader.is_at(deferred.slice.end) && reader.advance()) {
    begin_step(reader.step());
    drain(batch, ~size_t{0});
    if (only_runs) add_stamped_runs(reader.step(), reader.pass_stamped_steps(deferred.slice.end.stamp), batch);
  }
}

/// Does in bulk what taking the steps that start with these stamps would. With CYC they are a few edges each.
void Sampler::add_stamped_runs(const Step& before, std::span<const Stamp> stamps, Batch& batch) {
  if (stamps.empty()) return;
  const Edge* const edges = (*before.flow)->edges.data();
  const TimeConversion conversion = config_.conversion;
  const bool timed = config_.timed;
  const bool measures = config_.ipc.has_value();
  IpcMeter meter = queue_->ipc;
  batch.keep(*before.flow);
  batch.run_edges += stamps.data()[stamps.size()].edge - stamps.front().edge;
  batch.runs.resize(batch.runs.size() + stamps.size(), {.layout = before.stretch.layout,
                                                        .cpu = before.cpu,
                                                        .ambient = before.stretch.ambient,
                                                        .samples_before = static_cast<u32>(batch.samples.size())});
  BranchRun* run = &batch.runs[batch.runs.size() - stamps.size()];
  for (const Stamp& stamp : stamps) {
    const Edge first = edges[stamp.edge];
    run->begin = edges + stamp.edge;
    run->end = edges + (&stamp)[1].edge;
    run->time = timed ? conversion.to_ns(stamp.time) : 0;
    if (measures && stamp.new_cycles && first.taken()) {
      meter.update(before.cycle_base + stamp.cycles, true);
      if (batch.passes(flags_of(first.kind()) | run->ambient)) {
        const u64 instructions = queue_->instructions + stamp.instructions + blocks_[first].count;
        const IpcMeter::Counts counts = meter.measure(SampleKind::Branch, instructions);
        run->ipc_instructions = counts.instructions;
        run->ipc_cycles = counts.cycles;
      }
    }
    ++run;
  }
  meter.leave();
  queue_->ipc = meter;
}

void Sampler::complete(Batch& batch, const DeferredSamples& deferred) {
  const std::vector<RawSample> samples = batch.samples;
  const std::vector<BranchRun> runs = batch.runs;
  batch.samples.clear();
  batch.runs.clear();
  size_t next_sample = 0;
  size_t next_run = 0;
  const auto restore_samples = [&](size_t end) {
    for (; next_sample < end; ++next_sample) batch.samples.push_back(samples[next_sample]);
  };
  const auto restore = [&](size_t samples_end, size_t runs_end) {
    for (; next_run < runs_end; ++next_run) {
      restore_samples(runs[next_run].samples_before);
      batch.runs.emplace_back(runs[next_run]).samples_before = batch.samples.size();
    }
    restore_samples(samples_end);
  };
  for (const DeferredSlice& slice : deferred.slices) {
    restore(slice.samples_before, slice.runs_before);
    sample_slice(slice, true, batch);
  }
  restore(samples.size(), runs.size());
}

IpcMeter Sampler::meter_after(std::shared_ptr<const Flow> flow, const FlowSlice& slice) {
  Batch unused{.blocks = blocks_, .branch_filter = config_.itrace.branch_filter()};
  sample_slice({.flow = std::move(flow), .slice = slice, .queue = new_queue()}, false, unused);
  return queue_->ipc;
}

}  // namespace ptdecode

// The part of the Sampler that shares its work: the merging thread moves the state past a slice by its summary, and a
// worker makes the slice's samples from a copy of the state before it.
#include "auxtrace/merge/flow_reader.h"
#include "auxtrace/samples/sampler.h"
#include "auxtrace/samples/slice_summary.h"

namespace ptdecode {
namespace {

// Copying a deeper stack would take longer than taking the slice's steps.
constexpr size_t kDeepestCopy = 1024;

constexpr u64 kShortestSparsePeriod = 256;  // in ticks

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

bool Sampler::take_slice(const Step& step, bool shown, Batch& batch, Deferred* deferred, size_t limit) {
  const auto& digest = static_cast<const SampleDigest&>(step.digest());
  const SliceSummary& summary = digest.slices[step.slice_index()];
  const FlowSlice& slice = *step.slice;
  QueueSampling& queue = queues_[step.queue];
  const bool near_due = queue.due < u64{slice.end.instructions} + Block::kMaxSpan;
  const u32 through = near_due ? instructions_through(**step.flow, slice, blocks_) : 0;
  const bool has_due = queue.due <= through;
  if (!summary.complete || to_skip_ != 0 || queue.cbr) return false;
  if (config_.ipc && has_due) {
    // Each IPC depends on the sample before, so these are made here. An exact count needs only the steps at its sample.
    const bool sparse = config_.ipc == IpcMeter::Mode::Exact && !config_.itrace.branches && !stacks_.wanted() &&
                        summary.events == 0 && config_.period().ticks() > kShortestSparsePeriod;
    if (!sparse) return false;
    while (queue.due <= through) sample_next_due(step, shown, batch);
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
    } else {
      batch.keep(*step.flow);
      deferred->slices.push_back({*step.flow, slice, step.cpu, step.cycle_base, queue,
                                  thread != nullptr ? thread->calls.compact_copy() : CallStack(),
                                  static_cast<u32>(batch.samples.size()), static_cast<u32>(batch.runs.size())});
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

void Sampler::sample_next_due(const Step& slice_step, bool shown, Batch& batch) {
  const Flow& flow = **slice_step.flow;
  const FlowSlice& slice = *slice_step.slice;
  const u64 due = queues_[slice_step.queue].due;
  const auto stamps = std::span(flow.stamps).first(slice.end.stamp).subspan(slice.begin.stamp);
  const size_t before = std::ranges::lower_bound(stamps, due, {}, &Stamp::instructions) - stamps.begin();
  // The last of those may be on the sample's own block, most of which belongs to the step before.
  const FlowSlice rest = before >= 2 ? part_from_stamp(flow, slice, slice.begin.stamp + before - 2) : slice;
  FlowReader reader(blocks_, slice_step.queue, slice_step.cpu);
  reader.open_at(*slice_step.flow, rest, slice_step.cycle_base);
  while (queues_[slice_step.queue].due == due && reader.advance()) {
    take(reader.step(), shown);
    drain(batch, ~size_t{0});
  }
}

void Sampler::sample_slice(const DeferredSlice& deferred, bool shown, Batch& batch) {
  queue_ = &(queues_[0] = deferred.queue);
  thread_ = stacks_.wanted() ? &stacks_.adopt(deferred.calls) : nullptr;
  to_skip_ = 0;
  shown_ = shown;
  FlowReader reader(blocks_, 0, deferred.cpu);
  reader.open_at(deferred.flow, deferred.slice, deferred.cycle_base);
  while (!reader.is_at(deferred.slice.end) && reader.advance()) {
    begin_step(reader.step());
    drain(batch, ~size_t{0});
  }
}

void Sampler::complete(Batch& batch, const Deferred& deferred) {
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

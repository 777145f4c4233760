#pragma once

#include <set>

#include "auxtrace/samples/operation_samples.h"
#include "auxtrace/samples/sampler_config.h"
#include "auxtrace/samples/thread_stacks.h"

namespace ptdecode {

/// What sampling carries along one queue.
struct QueueSampling {
  Period period;
  IpcMeter ipc;
  u64 due = kNever;        ///< the next instruction to sample, by its number in the flow
  u64 instructions = 0;    ///< before the flow
  u64 last_sampled = 0;    ///< instructions up to the last instruction sample; or sampled operations so far
  std::optional<u64> cbr;  ///< held back by `s`
  u8 last_length = 0;      ///< of the last Branch mark's instruction
};

/// A slice whose samples a worker is to make, with all that it needs to know of what came before.
struct DeferredSlice {
  std::shared_ptr<const Flow> flow;
  FlowSlice slice;
  i32 cpu;
  u64 cycle_base;
  QueueSampling queue;
  CallStack calls;
  u32 samples_before;  ///< its place in the batch
  u32 runs_before;
  bool has_events;
};

/// The samples that a batch still lacks.
struct DeferredSamples {
  std::vector<DeferredSlice> slices;
  size_t weight = 0;  ///< about what they will add to the batch's
};

/// Makes the samples that --itrace asks for from the merged flow, whatever format it came from.
/// sampler.cpp takes single steps, sampler_slices.cpp whole slices, and sampler_operations.cpp sampled operations.
class Sampler {
 public:
  Sampler(const SamplerConfig& config, Blocks blocks, size_t queues);

  /// Takes the next Edges or Mark step; call `drain` until it is done with it. If not `shown`, the step only moves
  /// periods and stacks on.
  void take(const Step& step, bool shown);

  /// Adds the step's samples until the batch weighs `limit`. Returns whether they are all in.
  bool drain(Batch& batch, size_t limit);

  /// Takes a Slice step from a SampleDigester without looking at its edges. If it has samples to show, they are left to
  /// `complete`, and must weigh no more than `limit`. False if that cannot be done, as when `deferred` is null: the
  /// slice's steps must then be taken.
  bool take_slice(const Step& step, bool shown, Batch& batch, DeferredSamples* deferred, size_t limit);

  /// Adds the deferred samples to a batch, each in its place. For a sampler of its own, with one queue.
  void complete(Batch& batch, const DeferredSamples& deferred);

  /// What a new meter has become after a slice. Likewise for a sampler of its own.
  IpcMeter meter_after(std::shared_ptr<const Flow> flow, const FlowSlice& slice);

  /// Adds what `G` and `L` ask for to a recorded sample.
  void add_stacks(RawSample& sample, Batch& batch, bool has_chain, bool has_branches) const;

  /// Whether an error is shown, by `e` and its sub-flags.
  static bool shows(const Itrace& itrace, ErrorCode code);

 private:
  QueueSampling new_queue() const { return {config_.period(), IpcMeter(config_.ipc.value_or(IpcMeter::Mode::Exact))}; }
  void begin_step(const Step& step);
  void sample_all_due(const Step& slice_step, u32 through, bool shown, Batch& batch);
  void add_stamped_runs(const Step& before, std::span<const Stamp> stamps, Batch& batch);
  void sample_slice(const DeferredSlice& deferred, bool shown, Batch& batch);

  bool drain_edges(Batch& batch, size_t limit);
  void drain_mark(Batch& batch);
  void pass_edges(const Edge* end, Batch& batch);
  void pass_edges_singly(const Edge* end, Batch& batch);
  const Edge* measure_first_branch(const Edge* end, const Batch& batch, IpcMeter::Counts& counts);
  void add_run(const Edge* begin, const Edge* end, u32 depth, IpcMeter::Counts ipc, Batch& batch) const;
  void add_instruction(Batch& batch, RawSample sample, u64 number);
  void add_branch(Batch& batch, RawSample sample, u64 number);
  void add_event(Batch& batch, SampleKind kind, const Mark& mark);
  void add_operations(Batch& batch, const Mark& mark);
  void add_with_stacks(Batch& batch, RawSample& sample) const;
  RawSample sample_of(SampleKind kind) const;
  RawSample sample_of(SampleKind kind, const Mark& mark) const;
  RawSample sample_of(SampleKind kind, const Edge* edge, unsigned index) const;
  bool skips(Batch& batch);
  bool is_news(const Mark& error);

  SamplerConfig config_;
  bool sparse_ = config_.samples_sparsely();
  Blocks blocks_;
  std::vector<QueueSampling> queues_;
  ThreadStacks stacks_;
  u64 to_skip_;
  OperationKinds asked_kinds_ = asked_kinds(config_.itrace);
  std::set<i32> named_guests_;

  const Step* step_ = nullptr;
  QueueSampling* queue_ = nullptr;
  const ThreadStacks::Thread* thread_ = nullptr;
  bool shown_ = true;
  const Edge* edge_ = nullptr;  ///< the first whose branch is still to come
  u32 position_ = 0;            ///< instructions before it
  bool just_deferred_ = false;  ///< the last step was a slice that was deferred
};

}  // namespace ptdecode

#pragma once

#include <optional>

#include "auxtrace/samples/ipc.h"
#include "auxtrace/samples/period.h"
#include "auxtrace/samples/thread_stacks.h"
#include "auxtrace/time_conversion.h"

namespace ptdecode {

struct SamplerConfig {
  Itrace itrace;
  TimeConversion conversion;
  bool timed = false;
  u64 kernel_start = u64{1} << 63;
  std::optional<IpcMeter::Mode> ipc;
  bool depths = false;
};

/// Makes the samples that --itrace asks for from the merged flow, whatever format it came from.
class Sampler {
 public:
  Sampler(const SamplerConfig& config, Blocks blocks, size_t queues);

  /// Takes the next Edges or Mark step; call `drain` until it is done with it. If not `shown`, the step only moves
  /// periods and stacks on.
  void take(const Step& step, bool shown);

  /// Adds the step's samples until the batch weighs `limit`. Returns whether they are all in.
  bool drain(Batch& batch, size_t limit);

  /// Adds what `G` and `L` ask for to a recorded sample.
  void add_stacks(RawSample& sample, Batch& batch, bool has_chain, bool has_branches) const;

  /// Whether an error is shown, by `e` and its sub-flags.
  static bool shows(const Itrace& itrace, ErrorCode code);

 private:
  struct Queue {
    Period period;
    IpcMeter ipc;
    u64 due = kNever;        ///< the next instruction to sample, by its number in the flow
    u64 instructions = 0;    ///< before the flow
    u64 last_sampled = 0;    ///< instructions up to the last instruction sample
    std::optional<u64> cbr;  ///< held back by `s`
    u8 last_length = 0;      ///< of the last Branch mark's instruction
  };

  bool drain_edges(Batch& batch, size_t limit);
  void drain_mark(Batch& batch);
  void pass_edges(const Edge* end, Batch& batch);
  void add_run(const Edge* end, Batch& batch) const;
  void add_instruction(Batch& batch, RawSample sample, u64 number);
  void add_branch(Batch& batch, RawSample sample, u64 number);
  void add_event(Batch& batch, SampleKind kind, const Mark& mark);
  void add_with_stacks(Batch& batch, RawSample& sample) const;
  RawSample sample_of(SampleKind kind) const;
  RawSample sample_of(SampleKind kind, const Mark& mark) const;
  RawSample sample_of(SampleKind kind, const Edge* edge, unsigned index) const;
  bool skips(Batch& batch);

  SamplerConfig config_;
  Blocks blocks_;
  std::vector<Queue> queues_;
  ThreadStacks stacks_;
  u64 to_skip_;

  const Step* step_ = nullptr;
  Queue* queue_ = nullptr;
  const ThreadStacks::Thread* thread_ = nullptr;
  bool shown_ = true;
  const Edge* edge_ = nullptr;  ///< the first whose branch is still to come
  u32 position_ = 0;            ///< instructions before it
};

}  // namespace ptdecode

// Following stacks on the workers; summing_observer.h has the idea.
#pragma once

#include "analysis/stacks/step_follower.h"
#include "analysis/stacks/summing_observer.h"
#include "session/session.h"

namespace ptdecode {

/// What the workers have found in the slices of one flow.
struct StackDigest final : Digest {
  /// A piece, and what came after it.
  struct Stitch {
    PieceOfStack piece;
    u32 frames_end = 0;  ///< of its open frames in `frames`
    Cost run;            ///< by the thread, even if it was filtered out
    DeferredRule then;
  };

  struct Slice {
    bool usable = true;  ///< if not, its steps must be followed one by one
    bool selected = true;
    bool resumes = false;  ///< tracing stops and goes on within it
    Target start;
    u64 start_tick = 0;
    u32 stitches_end = 0;
    ThreadTracker::Presence presence;  ///< at its end
  };

  std::vector<Slice> slices;  ///< one for each of the flow's
  std::vector<Stitch> stitches;
  std::vector<Frame> frames;
  std::vector<std::unique_ptr<PieceSums>> sums;  ///< for each observer
};

/// Runs a ThreadTracker over each slice, on the worker that decoded it.
class SliceDigester final : public Digester {
 public:
  /// Keeps references to its arguments. `functions` is copied for each worker. `record_types` are those that the
  /// tracker follows.
  SliceDigester(Session& session, const DecodeOptions& decode, const SampleFilter& filter, const Functions& functions,
                std::span<SummingObserver* const> observers, u64 record_types);
  ~SliceDigester() override;

  void prepare(unsigned workers) override;
  void digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue, unsigned worker) override;

 private:
  class Worker;

  void cut(SlicedFlow& flow, const QueueView& queue) const;

  Session& session_;
  const DecodeOptions& decode_;
  const SampleFilter& filter_;
  const Functions unused_functions_;
  std::span<SummingObserver* const> observers_;
  TraceTraits traits_;
  std::unordered_map<i32, std::vector<u64>> record_ticks_;  ///< by the thread that a record is about; rising
  std::vector<std::unique_ptr<Worker>> workers_;
};

/// Puts a slice on its thread's stacks, as if its steps had been followed. Returns false, having done nothing, if the
/// thread is not as the worker took it to be.
bool stitch_slice(const Step& step, StepFollower& follower, ThreadTracker& thread,
                  std::span<SummingObserver* const> observers);

/// The time of a slice's first instruction, in ticks.
u64 start_tick_of(const Step& slice);

/// The thread whose tracker a FORK, EXIT or SWITCH record looks at.
i32 tid_concerned(const Record& record);

}  // namespace ptdecode

#pragma once

#include <algorithm>

#include "auxtrace/merge/merge.h"
#include "session/session.h"

namespace ptdecode {

class Selection;
class Workers;
struct FlowCheckpoint;

struct FlowOptions {
  DecodeOptions decode;
  QueueOptions queues;
  bool decode_trace = true;  ///< false gives only records
  u64 record_types = 0;      ///< bit n asks for Record steps of type n

  /// Whether the consumer needs the trace before `decode.times`, for periods or stacks. If not, it is skipped.
  bool needs_history = true;

  /// Likewise for the queues of cpus other than `decode.cpus`. If not, they are not decoded.
  bool needs_all_cpus = false;

  /// Whether steps are cut at the ends of `decode.call`, and marked as outside it. If not, the consumer selects the
  /// call by itself. Either way the steps stop soon after the call.
  bool cut_to_call = true;

  const Selection* chunks = nullptr;  ///< if set, exactly these are decoded

  /// If set, the steps go on from there, and the cursor can make checkpoints. It does not go with a digester or a call,
  /// and must outlive the cursor.
  const FlowCheckpoint* from = nullptr;

  Digester* digester = nullptr;  ///< if set, Slice steps come too. It must outlive the cursor.
  MergeOrder order = MergeOrder::ByTime;
};

/// The tick of a time in nanoseconds. One outside the counter's range gives 0 or kNever, and does not wrap around.
u64 clamped_tick(const TraceTraits& traits, u64 time);

// Whether `decode` chooses these. It chooses the cpu -1 and the time 0, which stand for none.
bool selects_cpu(const DecodeOptions& decode, i32 cpu);
bool selects_time(const DecodeOptions& decode, u64 time);

inline bool selects_time(const DecodeOptions& decode, const TraceTraits& traits, const Step& step) {
  if (step.outside_call) return false;
  return decode.times.empty() || !traits.timed ||
         selects_time(decode, std::max<u64>(traits.conversion.to_ns(step.time), 1));
}

inline bool selects(const DecodeOptions& decode, const TraceTraits& traits, const Step& step) {
  return (decode.cpus.empty() || selects_cpu(decode, step.cpu)) && selects_time(decode, traits, step);
}

inline bool is_cancelled(const DecodeOptions& decode) { return decode.cancel != nullptr && *decode.cancel; }

/// Throws CannotAnswer if the trace has only sampled operations.
void require_flow(const TraceTraits& traits);

/// Throws CannotAnswer unless the recording has a trace from which all that ran can be told.
void require_every_branch(const Session& session);

/// Whether it is an AUX record that says that trace was lost.
bool is_truncated_aux(const Record& record);

/// Decodes all queues ahead on worker threads, and steps through them in order of time on the calling thread. The
/// steps are the same for any number of threads. Steps outside `decode.times` and `decode.cpus` can come too: the
/// consumer filters. At its end it tells the session what was skipped.
class FlowCursor {
 public:
  FlowCursor(Session& session, const FlowOptions& options);
  ~FlowCursor();

  /// Null at the end, or when cancelled. The step is valid until the next call. Rethrows what a worker threw.
  const Step* next();

  /// The last step was a Slice: the steps in it come next after all.
  void enter_slice();

  /// The place after the last step. Only with FlowOptions::from.
  FlowCheckpoint checkpoint() const;

  const TraceTraits& traits() const;
  size_t queue_count() const;
  const Health& health() const;

  /// The threads that decode, for a consumer that has parallel work of its own.
  Workers& workers();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode

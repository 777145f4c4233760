#pragma once

#include <optional>

#include "auxtrace/merge/flow_reader.h"
#include "session/pipeline/flow_cursor.h"
#include "session/pipeline/flow_supply.h"

namespace ptdecode {

/// Interleaves the steps of all queues with the recording's records. A record goes before trace of the same tick.
class Merge {
 public:
  /// Keeps references to its arguments.
  Merge(Session& session, const FlowOptions& options, const std::vector<Queue>& queues, FlowSupply& supply,
        u64 total_bytes);

  /// Null at the end, or when cancelled.
  const Step* next() {
    if (running_ != nullptr && running_->advance() && running_->tick() < deadline_ && !notable(running_->step())) {
      return &running_->step();
    }
    return next_slowly();
  }

  const Health& health() const { return health_; }

 private:
  static bool notable(const Step& step) {
    return step.kind == Step::Kind::Mark &&
           (step.mark->kind == MarkKind::Error || (step.mark->traits & kAwaitsRecord) != 0);
  }

  const Step* next_slowly();
  const Step* continue_running();
  bool open_next_flow();
  bool take_record();
  void find_record();
  bool cancelled() const { return is_cancelled(options_.decode); }

  Session& session_;
  const FlowOptions& options_;
  FlowSupply& supply_;
  TraceTraits traits_;
  bool perf_ties_;
  std::vector<FlowReader> readers_;
  FlowReader* running_ = nullptr;
  u64 deadline_ = 0;
  TickHeap heap_;
  size_t started_ = 0;        ///< queues that have been put on the heap
  std::vector<Turn> parked_;  ///< queues that wait for the record of their context switch
  u64 record_tick_ = 0;       ///< of the next record that matters
  Step record_step_{Step::Kind::Record};
  size_t next_record_ = 0;
  Health health_;
  u64 total_bytes_;
};

}  // namespace ptdecode

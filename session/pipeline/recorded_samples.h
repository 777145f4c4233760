#pragma once

#include <map>

#include "auxtrace/samples/sampler.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode {

/// Turns the recording's own records into samples, and gives PEBS samples from the trace their recorded events.
class RecordedSamples {
 public:
  /// Keeps references to its arguments.
  RecordedSamples(const Session& session, const SamplingOptions& options, const TraceTraits& traits)
      : session_(session), options_(options), traits_(traits) {}

  void take(size_t number, const Record& record, bool shown, const Sampler& sampler, Batch& batch);

  /// Replaces the batch's last sample, a PEBS record, by one for each event that it counts for.
  void attribute_pebs(Batch& batch) const;

 private:
  void add_sample(RawSample sample, const Record& record, const Sampler& sampler, Batch& batch) const;

  const Session& session_;
  const SamplingOptions& options_;
  const TraceTraits& traits_;
  std::map<std::pair<i32, u64>, i32> counter_events_;  ///< by cpu and hardware counter
};

}  // namespace ptdecode

#pragma once

#include "auxtrace/samples/sampler.h"
#include "session/pipeline/recorded_samples.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode {

/// One pass over a recording: the flow through the sampler, with the recording's own samples between.
class SampleStream {
 public:
  /// `chunks`, if given, replaces the choice by time and cpu,
  SampleStream(Session& session, const SamplingOptions& options, const Selection* chunks = nullptr);

  bool next(Batch& batch);
  FlowCursor& flow() { return flow_; }

  static FlowOptions flow_options(const SamplingOptions& options);

 private:
  Session& session_;
  SamplingOptions options_;
  FlowCursor flow_;
  Sampler sampler_;
  RecordedSamples recorded_;
  bool draining_ = false;
};

}  // namespace ptdecode

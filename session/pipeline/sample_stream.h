#pragma once

#include "auxtrace/samples/sampler.h"
#include "auxtrace/samples/slice_summary.h"
#include "session/pipeline/recorded_samples.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode {

/// One pass over a recording: the flow through the sampler, with the recording's own samples between.
class SampleStream {
 public:
  /// Who makes the samples of a slice.
  enum class Sampling : bool { Here, Deferred };

  /// `chunks`, if given, replaces the choice by time and cpu.
  SampleStream(Session& session, const SamplingOptions& options, const Selection* chunks = nullptr,
               Sampling sampling = Sampling::Here);

  /// False at the end. With `deferred`, the batch is whole only after a sampler from `make_sampler` has completed it.
  bool next(Batch& batch, DeferredSamples* deferred = nullptr);

  /// For any thread.
  std::unique_ptr<Sampler> make_sampler() const;

  FlowCursor& flow() { return flow_; }

  static FlowOptions flow_options(const SamplingOptions& options);

 private:
  FlowOptions cursor_options(const Selection* chunks, Sampling sampling);
  bool take_slice(const Step& step, Batch& batch, DeferredSamples* deferred);

  Session& session_;
  SamplingOptions options_;
  SamplerConfig config_;
  SampleDigester digester_;
  FlowCursor flow_;
  Sampler sampler_;
  RecordedSamples recorded_;
  bool draining_ = false;
};

}  // namespace ptdecode

#pragma once

#include <optional>

#include "auxtrace/samples/sample.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {

/// Whose defaults apply when --itrace has no value.
enum class ItraceDefaults : u8 {
  Script,
  Report,  ///< no --itrace at all
  Bare,    ///< `report --itrace` and `inject --itrace`
};

/// The options that `text` gives or, without it, perf's for this recording. Throws std::runtime_error on bad text.
Itrace choose_itrace(const Session& session, const std::optional<std::string>& text, ItraceDefaults defaults);

struct SamplingOptions {
  DecodeOptions decode;
  Itrace itrace;
  bool decode_trace = true;  ///< false for --no-itrace
  bool ipc = false;          ///< fill the IPC counts
  bool depths = false;       ///< fill `RawSample::depth`
  u64 sideband_types = 0;    ///< bit n asks for Sideband samples of record type n
  u64 last = 0;              ///< if not 0, only each thread's last so many samples
  u64 chunk_bytes = 0;       ///< for tests
  bool reference = false;    ///< see QueueOptions

  /// The consumer only adds samples up: it looks neither at their times nor at the order of different threads.
  bool unordered = false;
  bool takes_operation_runs = false;  ///< it counts those of a Batch too
};

/// The kinds of sample that can be synthesized with these options, in perf's order of events.
std::vector<SampleKind> synthesized_kinds(const TraceTraits& traits, const Itrace& itrace);

/// The samples of a recording, recorded and synthesized, in order, filtered by time and cpu.
class SampleCursor {
 public:
  SampleCursor(Session& session, const SamplingOptions& options);
  ~SampleCursor();

  /// Replaces the batch's contents with the next samples; false at the end.
  bool next(Batch& batch);

  FlowCursor& flow();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Consumes batches on all threads.
class BatchSink {
 public:
  virtual ~BatchSink() = default;

  /// Called first. There will be so many values of `worker` and of `slot`.
  virtual void prepare(unsigned workers, unsigned slots) = 0;

  /// Called on any thread, in any order. No two calls at once share a worker, and the slot is this batch's alone
  /// until it is committed.
  virtual void process(const Batch& batch, unsigned worker, unsigned slot) = 0;

  /// Called after `process`, in the stream's order, on the thread that called `deliver_samples`. False ends the run.
  virtual bool commit(const Batch& /*batch*/, unsigned /*slot*/) { return true; }
};

/// Runs the whole pipeline. Rethrows what the sink throws.
Health deliver_samples(Session& session, const SamplingOptions& options, BatchSink& sink);

}  // namespace ptdecode

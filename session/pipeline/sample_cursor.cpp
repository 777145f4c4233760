#include "session/pipeline/sample_cursor.h"

#include <utility>

#include "session/pipeline/last_samples.h"
#include "session/pipeline/sample_stream.h"
#include "session/pipeline/workers.h"

namespace ptdecode {
namespace {

// With `last`, the samples are found first and the stream only lends its threads.
SamplingOptions stream_options(SamplingOptions options) {
  if (options.last != 0) options.decode_trace = false;
  return options;
}

/// The batches that workers have, oldest first.
class BatchRing {
 public:
  BatchRing(SampleStream& stream, BatchSink& sink)
      : stream_(stream),
        workers_(stream.flow().workers()),
        sink_(sink),
        samplers_(workers_.count()),
        slots_(workers_.count() == 1 ? 1 : 2 * workers_.count() + 4) {
    sink.prepare(workers_.count(), slots_.size());
  }

  ~BatchRing() {
    for (; committed_ < submitted_; ++committed_) workers_.abandon(slots_[committed_ % slots_.size()].job);
  }

  BatchRing(const BatchRing&) = delete;
  BatchRing& operator=(const BatchRing&) = delete;

  Batch& free_batch() { return slots_[submitted_ % slots_.size()].batch; }
  DeferredSamples& free_deferred() { return slots_[submitted_ % slots_.size()].deferred; }

  /// Starts on the free batch, and makes sure of another. False if the sink has had enough.
  bool submit() {
    const unsigned slot = submitted_++ % slots_.size();
    slots_[slot].job =
        workers_.submit(Workers::Priority::Awaited, [this, slot](unsigned worker) { process(slot, worker); });
    while (committed_ < submitted_ &&
           (submitted_ - committed_ == slots_.size() || workers_.done(slots_[committed_ % slots_.size()].job))) {
      if (!commit()) return false;
    }
    return true;
  }

  void finish() {
    while (committed_ < submitted_ && commit()) {
    }
  }

 private:
  struct Slot {
    Batch batch;
    DeferredSamples deferred;
    Workers::Handle job;
  };

  void process(unsigned slot, unsigned worker) {
    auto& [batch, deferred, job] = slots_[slot];
    if (!deferred.slices.empty()) {
      if (!samplers_[worker]) samplers_[worker] = stream_.make_sampler();
      samplers_[worker]->complete(batch, deferred);
      deferred.slices.clear();
      deferred.weight = 0;
    }
    sink_.process(batch, worker, slot);
  }

  bool commit() {
    const unsigned slot = committed_++ % slots_.size();
    workers_.wait(slots_[slot].job);
    const bool more = sink_.commit(slots_[slot].batch, slot);
    slots_[slot].batch.clear();
    return more;
  }

  const SampleStream& stream_;
  Workers& workers_;
  BatchSink& sink_;
  std::vector<std::unique_ptr<Sampler>> samplers_;  ///< by worker
  std::vector<Slot> slots_;
  size_t submitted_ = 0;
  size_t committed_ = 0;
};

}  // namespace

/// The batches of a stream or, with `last`, the one that was found beforehand.
class BatchSource {
 public:
  BatchSource(Session& session, const SamplingOptions& options, SampleStream::Sampling sampling)
      : last_(options.last != 0 ? std::optional(last_samples(session, options)) : std::nullopt),
        stream_(session, stream_options(options), nullptr, sampling) {}

  SampleStream& stream() { return stream_; }

  bool next(Batch& batch, DeferredSamples* deferred) {
    if (!last_) return stream_.next(batch, deferred);
    batch = std::exchange(*last_, {});
    return !batch.empty();
  }

 private:
  std::optional<Batch> last_;
  SampleStream stream_;
};

struct SampleCursor::Impl : BatchSource {
  using BatchSource::BatchSource;
};

SampleCursor::SampleCursor(Session& session, const SamplingOptions& options)
    : impl_(std::make_unique<Impl>(session, options, SampleStream::Sampling::Here)) {}
SampleCursor::~SampleCursor() = default;

bool SampleCursor::next(Batch& batch) { return impl_->next(batch, nullptr); }
FlowCursor& SampleCursor::flow() { return impl_->stream().flow(); }

Health deliver_samples(Session& session, const SamplingOptions& options, BatchSink& sink) {
  // Whole slices are also the quickest way through the very short steps of a trace with CYC.
  const bool defers =
      cpus_for(options.decode.jobs) > 1 || (options.itrace.branches && session.traits(options.itrace).cycle_accurate);
  BatchSource source(session, options, defers ? SampleStream::Sampling::Deferred : SampleStream::Sampling::Here);
  BatchRing ring(source.stream(), sink);
  bool wanted = true;
  while (wanted && source.next(ring.free_batch(), defers ? &ring.free_deferred() : nullptr)) wanted = ring.submit();
  if (wanted) ring.finish();
  return source.stream().flow().health();
}

}  // namespace ptdecode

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
  BatchRing(Workers& workers, BatchSink& sink)
      : workers_(workers), sink_(sink), slots_(workers.count() == 1 ? 1 : 4 * workers.count()) {
    sink.prepare(workers.count(), slots_.size());
  }

  ~BatchRing() {
    for (; committed_ < submitted_; ++committed_) workers_.abandon(slots_[committed_ % slots_.size()].job);
  }

  BatchRing(const BatchRing&) = delete;
  BatchRing& operator=(const BatchRing&) = delete;

  Batch& free_batch() { return slots_[submitted_ % slots_.size()].batch; }

  /// Starts on the free batch, and makes sure of another. False if the sink has had enough.
  bool submit() {
    const unsigned slot = submitted_++ % slots_.size();
    slots_[slot].job = workers_.submit(
        Workers::Priority::Awaited, [this, slot](unsigned worker) { sink_.process(slots_[slot].batch, worker, slot); });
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
    Workers::Handle job;
  };

  bool commit() {
    const unsigned slot = committed_++ % slots_.size();
    workers_.wait(slots_[slot].job);
    const bool more = sink_.commit(slots_[slot].batch, slot);
    slots_[slot].batch.clear();
    return more;
  }

  Workers& workers_;
  BatchSink& sink_;
  std::vector<Slot> slots_;
  size_t submitted_ = 0;
  size_t committed_ = 0;
};

}  // namespace

struct SampleCursor::Impl {
  std::optional<Batch> last;
  SampleStream stream;

  Impl(Session& session, const SamplingOptions& options)
      : last(options.last != 0 ? std::optional(last_samples(session, options)) : std::nullopt),
        stream(session, stream_options(options)) {}
};

SampleCursor::SampleCursor(Session& session, const SamplingOptions& options)
    : impl_(std::make_unique<Impl>(session, options)) {}
SampleCursor::~SampleCursor() = default;

bool SampleCursor::next(Batch& batch) {
  if (!impl_->last) return impl_->stream.next(batch);
  batch = std::exchange(*impl_->last, {});
  return !batch.empty();
}

FlowCursor& SampleCursor::flow() { return impl_->stream.flow(); }

Health deliver_samples(Session& session, const SamplingOptions& options, BatchSink& sink) {
  SampleCursor cursor(session, options);
  BatchRing ring(cursor.flow().workers(), sink);
  bool wanted = true;
  while (wanted && cursor.next(ring.free_batch())) wanted = ring.submit();
  if (wanted) ring.finish();
  return cursor.flow().health();
}

}  // namespace ptdecode

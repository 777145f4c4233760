#pragma once

#include "decoder/flow/excerpt.h"
#include "decoder/flow/flow_builder.h"

namespace ptdecode {

/// Decodes one queue, a chunk at a time, in any order and on any thread. Immutable and thread-safe.
///
/// Chunks in order, each from its predecessor's exit, give the one true result, and it must not depend on where
/// they are cut. To run ahead, a chunk is decoded without an entry: the decoder then guesses it from a sync point.
/// The flow is kept only if the guess matches the predecessor's exit.
class ChunkDecoder {
 public:
  virtual ~ChunkDecoder() = default;

  virtual size_t chunk_count() const = 0;

  /// About the chunk's first merge tick, for scheduling and seeking. Cheap. 0 if unknown. For chunk 0 it must not be
  /// too late.
  virtual u64 start_tick(size_t chunk) const = 0;

  /// Fills `flow` through `builder`, with `exit` set unless chunks need nothing from each other. Chunk 0 starts
  /// without an entry. Returns false, leaving `flow` undefined, if another chunk has none and it cannot be guessed.
  virtual bool decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const = 0;

  /// The same for a chunk whose predecessor was skipped, so that nothing can confirm a guess. `last` is the exit of
  /// the last chunk that was decoded, if any.
  virtual bool decode_after_skip(size_t chunk, const Seam* /*last*/, FlowBuilder& builder, Flow& flow) const {
    return decode(chunk, nullptr, builder, flow);
  }

  /// What a file must keep for the queue's bytes [begin, end) to decode as they do here. The `trace_bytes` of the
  /// flows before one add up to its first byte's position.
  virtual Excerpt excerpt(u64 /*begin*/, u64 /*end*/) const { return {{{0, kNever}}, 0, kNever}; }
};

}  // namespace ptdecode

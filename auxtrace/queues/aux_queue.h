// The trace of one cpu or one thread, as pieces of its AUX buffers.
#pragma once

#include <functional>
#include <vector>

#include "auxtrace/queues/aux_buffer.h"
#include "decoder/flow/stream.h"

namespace ptdecode {

/// A PERF_RECORD_AUX: the kernel stopped tracing, and tells what it has added to a ring since the last.
struct AuxRecord {
  u64 offset = 0;  ///< in the ring: of the trace's first byte or, in a ring that overwrites itself, of its end
  u64 size = 0;
  u64 flags = 0;        ///< PERF_AUX_FLAG_*
  u64 number = kNever;  ///< among the recording's records
  u64 time = 0;
  i32 pid = -1;  ///< the thread that ran then
  i32 tid = -1;
  i32 cpu = -1;
};

/// Bytes of one buffer that no earlier piece has.
struct AuxPiece {
  /// How it follows the piece before it.
  enum class Join : u8 {
    Continues,
    AfterGap,   ///< the trace between was never meant to be kept, or its loss is told by an AUX record's flags
    AfterLoss,  ///< the kernel wrote trace between that the file lacks
  };

  const AuxBuffer* buffer = nullptr;
  u64 file_offset = 0;
  u64 size = 0;  ///< never 0
  Join join = Join::Continues;
  u64 padding_before = 0;  ///< bytes of padding that the queue has left out so far

  /// If the queue is cut at AUX records, the piece's own. If that is lost, this has only a neighbour's number and time.
  AuxRecord record;
  u64 offset_in_record = 0;  ///< not 0 if the start of the record's trace was overwritten

  u64 ring_offset() const { return buffer->offset + (file_offset - buffer->file_offset); }
};

struct AuxQueue {
  i32 cpu = -1;
  i32 tid = -1;        ///< of its first buffer
  u64 ring_flags = 0;  ///< if it is cut at AUX records: those of their flags that hold for the whole ring
  std::vector<AuxPiece> pieces;
};

/// The queue's pieces end to end. `describe` gives a piece's extent its times and thread.
Stream make_stream(const ByteSource& source, const AuxQueue& queue,
                   const std::function<void(const AuxPiece&, Extent&)>& describe);

}  // namespace ptdecode

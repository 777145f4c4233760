// The trace of one cpu or one thread, ready to be decoded in chunks.
#pragma once

#include <memory>

#include "auxtrace/itrace.h"
#include "decoder/flow/chunk_decoder.h"

namespace ptdecode {

struct QueueOptions {
  Itrace itrace;              ///< only q, Z and T matter
  bool count_cycles = false;  ///< for IPC and cycle samples
  u64 chunk_bytes = 0;        ///< 0 chooses by the number of queues
  bool reference = false;     ///< CoreSight: decode with OpenCSD, even what the built-in walker can
  u64 period_ticks = 0;       ///< the length of the time periods that are sampled, a power of two; 0 if there are none

  /// The consumer looks at no time but for those periods, so stamps may be left out. Marks keep their times.
  bool coarse_times = false;

  /// After skipped chunks the clock is guessed, although it may then be some nanoseconds off: see pt/clock_scan.h.
  bool guesses_clock = false;

  bool counts_operations = false;  ///< the consumer looks only at their addresses, kinds and events
};

/// The size of chunk that keeps the flows of so many queues within the memory budget. `sync_period` is the
/// distance between the sync points of a queue, if known.
u64 chunk_bytes_for(const QueueOptions& options, size_t queues, u64 sync_period = 0);

struct Queue {
  i32 cpu = -1;
  u64 bytes = 0;
  std::unique_ptr<Context> context;
  std::unique_ptr<ChunkDecoder> decoder;
  i32 tid = -1;                    ///< if it is one thread's
  bool by_second_decoder = false;  ///< the second decoder decodes some of it anyway, and so cannot verify it
};

}  // namespace ptdecode

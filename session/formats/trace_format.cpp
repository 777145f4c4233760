#include "session/formats/trace_format.h"

#include <algorithm>

namespace ptdecode {

// The merge holds a flow of every queue at once, and a flow is some twenty times its trace. The largest size keeps
// one in a core's second-level cache.
u64 chunk_bytes_for(const QueueOptions& options, size_t queues) {
  if (options.chunk_bytes != 0) return options.chunk_bytes;
  return std::clamp<u64>((1 << 20) / std::max<size_t>(queues, 1), 1 << 10, 64 << 10);
}

}  // namespace ptdecode

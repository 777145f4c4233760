#include "auxtrace/queues/queue.h"

#include <algorithm>

namespace ptdecode {
namespace {

// The merge holds a flow of every queue at once, and a flow is some twenty times its trace.
constexpr u64 kUsualHeldBytes = 1 << 20;
constexpr u64 kMostHeldBytes = 5 << 20;

constexpr u64 kSmallestChunk = 1 << 10;
constexpr u64 kLargestChunk = 64 << 10;  // its flow fits a core's second-level cache

}  // namespace

// A chunk without a sync point cannot be decoded ahead, so that is worth more memory.
u64 chunk_bytes_for(const QueueOptions& options, size_t queues, u64 sync_period) {
  if (options.chunk_bytes != 0) return options.chunk_bytes;
  queues = std::max<size_t>(queues, 1);
  const u64 usual = std::clamp(kUsualHeldBytes / queues, kSmallestChunk, kLargestChunk);
  return sync_period <= kMostHeldBytes / queues ? std::max(usual, std::min(sync_period, 4 * kLargestChunk)) : usual;
}

}  // namespace ptdecode

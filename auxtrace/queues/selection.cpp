#include "auxtrace/queues/selection.h"

#include <algorithm>

namespace ptdecode {
namespace {

// More than any decoder's warm-up, by which a chunk's flow starts after its sync point.
constexpr u64 kSettlingBytes = 4096;

}  // namespace

Selection::Selection(const std::vector<Queue>& queues) {
  for (const Queue& queue : queues) chunks_.emplace_back(queue.decoder->chunk_count());
}

size_t Selection::next(u32 queue, size_t chunk) const {
  const std::vector<bool>& chunks = chunks_[queue];
  while (chunk < chunks.size() && !chunks[chunk]) ++chunk;
  return chunk < chunks.size() ? chunk : kNone;
}

double Selection::share(u32 queue) const {
  const std::vector<bool>& chunks = chunks_[queue];
  return chunks.empty() ? 0
                        : static_cast<double>(std::ranges::count(chunks, true)) / static_cast<double>(chunks.size());
}

ChunkTimes::ChunkTimes(const Queue& queue)
    : chunks_(queue.decoder->chunk_count()), spare_(1 + kSettlingBytes * chunks_ / std::max<u64>(queue.bytes, 1)) {
  for (size_t chunk = 0; chunk < chunks_; ++chunk) {
    const u64 tick = queue.decoder->start_tick(chunk);
    if (tick > (starts_.empty() ? 0 : starts_.back().tick)) starts_.push_back({tick, chunk});
  }
}

std::pair<size_t, size_t> ChunkTimes::covering(u64 from, u64 to) const {
  const auto first = std::ranges::lower_bound(starts_, from, {}, &Start::tick);
  const auto last = std::ranges::upper_bound(starts_, to, {}, &Start::tick);
  const size_t holding = first != starts_.begin() ? first[-1].chunk : 0;
  return {holding - std::min(holding, spare_), last != starts_.end() ? last->chunk + 1 : chunks_};
}

u64 ChunkTimes::settled(size_t chunk) const {
  const auto found = std::ranges::lower_bound(starts_, chunk + spare_, {}, &Start::chunk);
  return found != starts_.end() ? found->tick : kNever;
}

}  // namespace ptdecode

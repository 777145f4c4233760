#pragma once

#include <vector>

#include "auxtrace/queues/queue.h"

namespace ptdecode {

/// The chunks of each queue that are to be decoded.
class Selection {
 public:
  static constexpr size_t kNone = ~size_t{0};

  /// Selects nothing.
  explicit Selection(const std::vector<Queue>& queues);

  void add(u32 queue, size_t chunk) { chunks_[queue][chunk] = true; }
  void add_all(u32 queue) { chunks_[queue].assign(chunks_[queue].size(), true); }

  /// The first selected chunk from `chunk` on, or kNone.
  size_t next(u32 queue, size_t chunk) const;

  /// Of the queue's chunks.
  double share(u32 queue) const;

 private:
  std::vector<std::vector<bool>> chunks_;
};

/// When each chunk of a queue starts, as far as its sync points tell.
class ChunkTimes {
 public:
  explicit ChunkTimes(const Queue& queue);

  /// The chunks [first, second) hold all samples from tick `from` to tick `to`, with some to spare on either side: a
  /// decoder needs some trace to settle after a seek.
  std::pair<size_t, size_t> covering(u64 from, u64 to) const;

  /// A tick from which a decode that starts at `chunk` has settled; kNever if there is none.
  u64 settled(size_t chunk) const;

 private:
  struct Start {
    u64 tick;
    size_t chunk;
  };

  std::vector<Start> starts_;  ///< rising
  size_t chunks_;
  size_t spare_;
};

}  // namespace ptdecode

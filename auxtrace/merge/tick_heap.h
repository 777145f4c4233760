#pragma once

#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// A queue that waits for its turn.
struct Turn {
  u64 tick;
  u32 queue;
};

/// Orders queues by the tick of what each has next. Cpus share one crystal clock, so equal ticks are common.
class TickHeap {
 public:
  enum class Ties : bool {
    ByQueue,  ///< any part of a trace then comes in the order that it has in the whole
    AsPerf,   ///< the running queue goes on, and the rest fall as in perf's heap, by all that came before
  };

  explicit TickHeap(Ties ties = Ties::ByQueue) : ties_(ties) {}

  bool empty() const { return turns_.empty(); }
  const Turn& top() const { return turns_.front(); }
  void clear() { turns_.clear(); }

  /// The first tick at which a running queue must make way.
  u64 deadline(u32 queue) const {
    return empty() ? kNever : top().tick + static_cast<u64>(ties_ == Ties::AsPerf || queue < top().queue);
  }

  void push(Turn turn) {
    turns_.emplace_back();
    rise(turns_.size() - 1, turn);
  }

  /// Bottom-up: the hole sinks to a leaf, and the last turn rises from there. The standard heap leaves ties
  /// unspecified.
  Turn pop() {
    const Turn first = top();
    size_t hole = 0;
    for (size_t child = 1; child < turns_.size(); child = 2 * hole + 1) {
      if (child + 1 < turns_.size() && !before(turns_[child], turns_[child + 1])) ++child;
      turns_[hole] = turns_[child];
      hole = child;
    }
    const Turn last = turns_.back();
    turns_.pop_back();
    if (hole < turns_.size()) rise(hole, last);
    return first;
  }

 private:
  bool before(const Turn& a, const Turn& b) const {
    return a.tick != b.tick ? a.tick < b.tick : ties_ == Ties::ByQueue && a.queue < b.queue;
  }

  void rise(size_t hole, Turn turn) {
    for (; hole != 0 && before(turn, turns_[(hole - 1) / 2]); hole = (hole - 1) / 2)
      turns_[hole] = turns_[(hole - 1) / 2];
    turns_[hole] = turn;
  }

  Ties ties_;
  std::vector<Turn> turns_;
};

}  // namespace ptdecode

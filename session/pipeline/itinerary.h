// Finding the chunks that hold the end of a thread, without decoding any.
#pragma once

#include <map>

#include "auxtrace/queues/selection.h"

namespace ptdecode {

/// Where a thread may have run, and how much of its end is to be decoded.
struct Itinerary {
  struct Visit {
    u64 tick;  ///< no earlier than this
    u32 queue;
    size_t first_chunk;
    size_t end_chunk;
    bool own_queue;
  };

  /// Adds the last `chunks` chunks to the selection, and sets the two members after that one.
  void select_end(const std::vector<ChunkTimes>& times, Selection& selection);

  std::vector<Visit> visits;  ///< in order of time
  size_t chunks = 4;
  u64 complete_from = 0;  ///< the tick from which all its trace is selected
  bool whole = false;
};

/// By tid, and up to the tick `until`. Empty if some queue does not tell its threads.
std::map<i32, Itinerary> itineraries(const std::vector<Queue>& queues, const std::vector<ChunkTimes>& times, bool timed,
                                     u64 until = kNever);

}  // namespace ptdecode

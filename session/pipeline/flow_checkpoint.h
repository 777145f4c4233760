// A place in the merged flow, from which decoding can go on without what came before.
#pragma once

#include <map>

#include "auxtrace/queues/selection.h"

namespace ptdecode {

/// What it takes to decode one flow of a queue again.
struct FlowOrigin {
  size_t chunk = 0;
  std::shared_ptr<const Seam> seam;
  bool begun = false;  ///< the flow is of `chunk`. If not, it is of the first selected chunk from there on.
};

/// A part of a trace in which no thread has a hole.
struct FlowWindow {
  Selection chunks;
  std::map<i32, u64> first_ticks{};  ///< by tid: its earlier steps are left out, since some after them are not decoded
  u64 last_tick = kNever;
  bool guesses_clock = false;  ///< as in QueueOptions
};

/// The default is the start of the whole trace. It holds only for the QueueOptions with which it was made.
struct FlowCheckpoint {
  std::shared_ptr<const FlowWindow> window;  ///< null for all of the trace
  std::vector<FlowOrigin> origins;           ///< by queue
  std::vector<u32> steps;                    ///< by queue: those of that flow that have been taken
  size_t records = 0;
  u64 tick = 0;  ///< the latest of any step
  std::map<ErrorCode, u64> errors;
};

}  // namespace ptdecode

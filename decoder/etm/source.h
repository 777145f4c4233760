// A track, with all that gives it threads and times.
#pragma once

#include <functional>

#include "decoder/etm/track.h"
#include "decoder/flow/context.h"

namespace ptdecode::etm {

struct Options {
  /// Turns the trace's timestamps into ticks. Without it they are ignored, and flows are ordered by `Segment::moment`.
  std::function<u64(u64)> to_tick;
  bool sideband_time = false;  ///< those ticks are the context's too; otherwise the context goes by `Segment::moment`
  bool count_cycles = false;
  bool reference = false;  ///< decode with OpenCSD even what the built-in walker can
  u64 chunk_bytes = 256 << 10;
};

struct Source {
  const Track& track;
  const Context& context;
  Options options;
};

/// Finds the task that runs, from what the trace has said so far.
class TaskFinder {
 public:
  /// Forgets the thread, which the segment may name again.
  void reset() {
    tid_ = -1;
    until_ = 0;
  }

  void set_thread(i32 tid) {
    if (tid != tid_) until_ = 0;
    tid_ = tid;
  }

  const Task& task() const { return task_; }

  /// Whether `update` has anything to do. `time` is the trace's.
  bool stale(u64 time) const { return time >= until_; }
  void update(const Source& source, const Segment& segment, u64 time);

  /// The mapping at `address`. If there is none yet, the task moves on to a later moment that has one: a timestamp
  /// can be older than the system call that mapped the code.
  const Mapping* find(const Source& source, const Segment& segment, u64 address);

  bool operator==(const TaskFinder&) const = default;

 private:
  Context::Scope scope(const Source& source, const Segment& segment, u64 tick) const;
  void adopt(const Source& source, const Context::Scope& found);

  i32 tid_ = -1;            ///< as the trace names it
  i32 scheduled_tid_ = -1;  ///< as the sideband's switches do, in a segment that is `by_schedule`
  u64 next_switch_ = kNever;
  Task task_;
  u64 until_ = 0;
};

}  // namespace ptdecode::etm

#pragma once

#include "decoder/flow/flow.h"

namespace ptdecode {

/// Chooses which instructions of one queue are sampled. Give it every flow of the queue, in order, and call `next`
/// until it has no more.
class Period {
 public:
  static Period of_instructions(u64 count) { return {std::max<u64>(count, 1), false}; }

  /// As in perf, the length is rounded down to a power of two, and between two readings of the trace's clock each
  /// instruction counts as one tick.
  static Period of_ticks(u64 ticks) { return ticks == 0 ? of_instructions(1) : Period{std::bit_floor(ticks), true}; }

  u64 length() const { return length_; }

  /// The length of a time period; 0 for one of instructions.
  u64 ticks() const { return timed_ ? length_ : 0; }

  /// Also samples the last instruction before each break in the trace. A period of instructions starts anew there.
  Period with_breaks(bool wanted) const {
    Period period = *this;
    period.samples_breaks_ = wanted;
    return period;
  }

  void begin(const Flow& flow, Blocks blocks);

  /// The number in the flow, from 1, of the next instruction to sample; kNever if there is none.
  u64 next() { return last_ = timed_ ? next_by_time() : next_by_count(); }

 private:
  /// Instructions up to the next sample. If not `firm`, that holds only while no branch comes between.
  struct Wait {
    u64 instructions;
    bool firm;
  };

  /// A place in the flow, which is cut into spans by clocks and marks.
  struct Cursor {
    const Mark* mark = nullptr;
    u32 clock = 0;
    u32 position = 0;       ///< instructions done
    u32 edge = 0;           ///< one that starts at or before `position`
    u32 edge_position = 0;  ///< instructions before it
  };

  Period(u64 length, bool timed) : length_(length), timed_(timed) {}

  u64 next_by_count();
  u64 next_by_time();
  bool samples_at(const Mark& mark) const;
  bool sample_before(u32 end);
  void run_to(u32 position);
  u32 next_branch(u32 end);
  Wait wait();

  u64 length_;
  bool timed_;
  bool samples_breaks_ = false;
  u64 last_ = 0;          ///< what `next` last gave for this flow
  u64 now_ = 0;           ///< the clock plus instructions since; or just instructions since the last sample
  u64 sampled_ = 0;       ///< the last multiple of the period that has its sample
  bool running_ = false;  ///< a multiple has passed since tracing last stopped
  const Flow* flow_ = nullptr;
  Blocks blocks_;
  Cursor at_;
};

}  // namespace ptdecode

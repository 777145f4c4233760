#pragma once

#include <functional>

#include "decoder/flow/context.h"

namespace ptdecode::pt {

/// Processor faults whose packets could also be a correct trace, so they are worked around only where they occur.
/// BDM70, SKD007, SKD010, SKD022, SKL014, SKL168, APL11 and APL12 cannot be mistaken, and are always handled.
struct Errata {
  bool bdm64 = false;             ///< the branch just before a transaction aborts can have a wrong target
  bool fup_after_branch = false;  ///< Goldmont: an event's FUP can name the address after an indirect branch

  static Errata of_cpu(unsigned family, unsigned model) {
    if (family != 6) return {};
    return {model == 61 || model == 71 || model == 79 || model == 86, model == 92};
  }
};

enum class Depth : u8 {
  Walk,     ///< follow the code
  Packets,  ///< only the addresses that packets give (`q`)
  Psbs,     ///< only those in PSB+ (`qq`)
};

/// How a trace was recorded, and how much of it to decode.
struct Config {
  Depth depth = Depth::Walk;
  bool branches = true;  ///< BranchEn
  bool cyc = false;
  bool cyc_threshold = false;
  bool iflag = false;  ///< MODE.Exec tells the interrupt flag
  u8 mtc_shift = 0;
  u32 ctc_numerator = 0;  ///< TSC ticks per crystal tick, as a fraction; 0 if unknown
  u32 ctc_denominator = 0;
  u32 nonturbo_ratio = 0;
  Errata errata;

  bool timed = false;         ///< the trace's time is shown, and selects the sideband
  bool count_cycles = false;  ///< without CYC, chunks then cannot be decoded ahead
  u64 period_ticks =
      1;  ///< the length of the time periods that the flow's clocks are for, a power of two; 0 for no clocks
  bool coarse_times = false;   ///< leave out most stamps but those near the end of a period; not with `count_cycles`
  bool guesses_clock = false;  ///< after skipped chunks, in place of `scan_clock`
  bool hot_loop = true;        ///< tests compare it with the interpreter
  u64 chunk_bytes = 64 << 10;

  /// With address filters: whether tracing stops at an address, which lies in the mapping if there is one.
  std::function<bool(u64 address, const Mapping* mapping)> filtered_out;
};

}  // namespace ptdecode::pt

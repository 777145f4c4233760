#pragma once

#include "decoder/bytes.h"

namespace ptdecode {

/// Converts between a trace's ticks and perf's nanoseconds, rounding as the kernel does. The default is identity.
struct TimeConversion {
  u32 shift = 0;  ///< less than 64
  u64 mult = 1;   ///< never 0
  u64 zero = 0;
  u64 cycles = 0;  ///< with `mask`: the counter is short and wraps
  u64 mask = ~u64{0};

  u64 to_ns(u64 tick) const {
    tick = cycles + ((tick - cycles) & mask);
    return zero + (tick >> shift) * mult + ((tick & ((u64{1} << shift) - 1)) * mult >> shift);
  }

  u64 duration_to_ticks(u64 ns) const { return (ns / mult << shift) + (ns % mult << shift) / mult; }
  u64 to_tick(u64 ns) const { return duration_to_ticks(ns - zero); }
};

}  // namespace ptdecode

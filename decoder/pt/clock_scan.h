// Following the clock through trace that is not decoded.
//
// With CYC packets the clock never forgets. When cycles carry it past an MTC or a TSC it does not go back, and it goes
// on counting from there. So its value at a sync point can depend on all that came before.
#pragma once

#include "decoder/flow/stream.h"
#include "decoder/pt/state.h"

namespace ptdecode::pt {

/// The clock that the interpreter would have at the PSB at `psb`, had it gone on from `from`.
TraceClock scan_clock(const Config& config, const Stream& stream, const State& from, u64 psb);

/// How far the length of a cycle is measured, from an MTC that ends at `position`. It is measured within one buffer,
/// since the clocks may have stopped between two.
u64 measuring_end_from(const Stream& stream, u64 position);

inline constexpr u64 kLongestMeasurement = 32 << 10;

/// Hardware pads by a few bytes, and the kernel only before a PSB. So many zeros elsewhere are a hole in the file.
inline constexpr u64 kHoleSize = 2048;

}  // namespace ptdecode::pt

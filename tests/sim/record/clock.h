#pragma once

#include <array>

#include "tests/sim/base.h"

namespace ptdecode::sim {

// The machine's time base. Simulated time is counted in its ticks (the TSC on x86).
struct Clock {
  static constexpr uint64_t kShift = 31;

  explicit Clock(Random& random) {
    struct Model {
      uint64_t numerator, crystal_hz;
    };
    constexpr std::array<Model, 4> kModels{
        {{250, 24'000'000}, {176, 24'000'000}, {125, 38'400'000}, {208, 25'000'000}}};
    const Model model = kModels[random.below(kModels.size())];
    ctc_numerator = model.numerator;
    hz = model.crystal_hz * ctc_numerator / ctc_denominator;
    nonturbo_ratio = (hz + 50'000'000) / 100'000'000;
    mult = (uint64_t{1'000'000'000} << kShift) / hz;
    zero = -random.between(1'000'000'000, 30'000'000'000);
  }

  uint64_t ns(uint64_t ticks) const { return zero + static_cast<uint64_t>(__uint128_t{ticks} * mult >> kShift); }
  uint64_t ticks(uint64_t duration_ns) const { return duration_ns * hz / 1'000'000'000; }

  uint64_t ctc_numerator, ctc_denominator = 2;  // ticks per tick of the crystal
  uint64_t hz, nonturbo_ratio;
  uint64_t mult, zero;
};

}  // namespace ptdecode::sim

#include "record/probe/pc_tally.h"

#include <algorithm>
#include <cmath>

namespace ptdecode::probe {
namespace {

/// Reading the code at every address would take more time than sampling.
constexpr u64 kSamplesBeforeCodeIsRead = 16;

}  // namespace

void PcTally::add(std::span<const CoreReading> readings, CortexM& core) {
  u32 previous = kNoAddress;
  for (const CoreReading& reading : readings) {
    if (reading.halted()) {
      ++halted_;
    } else if (reading.pc == kNoAddress) {
      ++without_address_;
    } else {
      AddressTally& tally = addresses_[reading.pc];
      ++tally.samples;
      if (reading.pc == previous && reading.slept_throughout()) tally.sleeps = true;
    }
    if (!reading.halted() && reading.asleep()) ++sleep_bits_;
    previous = reading.pc;
  }

  // A core that wakes often never sleeps through a reading.
  if (sleep_bits_ == 0) return;
  for (auto& [address, tally] : addresses_) {
    if (tally.sleeps || tally.code_read || tally.samples < kSamplesBeforeCodeIsRead) continue;
    tally.sleeps = core.waits_at(address);
    tally.code_read = true;
  }
}

void PcTally::fill(PcProfile& profile) const {
  profile.awake_at.clear();
  profile.asleep_at.clear();
  profile.awake = profile.asleep = 0;
  for (const auto& [address, tally] : addresses_) {
    (tally.sleeps ? profile.asleep_at : profile.awake_at)[address] = tally.samples;
    (tally.sleeps ? profile.asleep : profile.awake) += tally.samples;
  }
  const auto unexplained_sleep = [&] { return sleep_bits_ - std::min(sleep_bits_, profile.asleep); };
  const u64 asleep_without_address = std::min(without_address_, unexplained_sleep());
  profile.asleep += asleep_without_address;
  profile.without_address = without_address_ - asleep_without_address;
  profile.halted = halted_;

  // The two counts of sleep come from different moments, so chance alone parts them by up to a few of these.
  const double deviation = std::sqrt(2.0 * static_cast<double>(sleep_bits_));
  profile.misplaced_sleep = static_cast<double>(unexplained_sleep()) > 4 * deviation ? unexplained_sleep() : 0;
}

}  // namespace ptdecode::probe

// Tells the samples of a running core from those of a sleeping one.
//
// The sleep bit cannot say which a sample is: it is read a moment later, when the core may have done the opposite.
// Trusting it would leave much of the sleep in the profile. So the address decides: all samples count as asleep at an
// address where the core is known to sleep.
#pragma once

#include <map>
#include <span>

#include "record/probe/cortex_m.h"
#include "record/probe/probe.h"

namespace ptdecode::probe {

class PcTally {
 public:
  /// The readings follow each other. `core` is asked for the code at frequent addresses.
  void add(std::span<const CoreReading> readings, CortexM& core);

  /// Sets the counts of samples.
  void fill(PcProfile& profile) const;

 private:
  struct AddressTally {
    u64 samples = 0;
    bool sleeps = false;
    bool code_read = false;
  };

  std::map<u32, AddressTally> addresses_;
  u64 halted_ = 0;
  u64 without_address_ = 0;
  u64 sleep_bits_ = 0;  ///< tells how much the core slept, though not where
};

}  // namespace ptdecode::probe

// The debug registers of a Cortex-M, read through OpenOCD while the core runs. Nothing is ever written to it.
#pragma once

#include <string>
#include <vector>

#include "decoder/bytes.h"
#include "record/probe/openocd.h"

namespace ptdecode::probe {

/// What DWT_PCSR holds while the core is halted or may not be observed, and on some cores while it sleeps.
constexpr u32 kNoAddress = 0xffffffff;

/// DWT_PCSR and then DHCSR. The core can run, sleep and wake many times between the two.
struct CoreReading {
  bool halted() const { return (dhcsr & (kHalt | kLockup)) != 0; }
  bool asleep() const { return (dhcsr & kSleep) != 0; }

  /// Whether it has run nothing since the reading before, and so slept while `pc` was read.
  bool slept_throughout() const { return asleep() && (dhcsr & kRetired) == 0; }

  static constexpr u32 kHalt = 1 << 17;
  static constexpr u32 kSleep = 1 << 18;
  static constexpr u32 kLockup = 1 << 19;
  static constexpr u32 kRetired = 1 << 24;  ///< cleared by each read

  u32 pc;
  u32 dhcsr;
};

/// Every function throws as OpenOcd::run does.
class CortexM {
 public:
  /// OpenOCD's current target if that is a Cortex-M, and otherwise the first that is.
  explicit CortexM(OpenOcd& openocd);

  /// OpenOCD's name for it.
  const std::string& name() const { return name_; }

  /// Fewer than `count` if a read fails, as it can during a reset or in deep sleep.
  std::vector<CoreReading> read(size_t count);

  /// Whether the instruction at `address`, or the one before, is WFI or WFE. Cores differ in which they show in sleep.
  bool waits_at(u32 address);

 private:
  OpenOcd& openocd_;
  std::string name_;
  bool polled_;  ///< whether OpenOCD watches its targets in the background
};

}  // namespace ptdecode::probe

// Samples the program counter of a Cortex-M through a running OpenOCD, without stopping the core.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace ptdecode::probe {

struct PcProfile {
  std::uint64_t samples() const { return awake + asleep + halted + without_address; }

  std::string target;  ///< OpenOCD's name for the core
  double seconds = 0;
  std::map<std::uint32_t, std::uint64_t> awake_at;  ///< samples by address
  std::map<std::uint32_t, std::uint64_t> asleep_at;
  std::uint64_t awake = 0;
  std::uint64_t asleep = 0;           ///< with or without an address
  std::uint64_t halted = 0;           ///< or locked up
  std::uint64_t without_address = 0;  ///< in secure code, or with the DWT switched off
  std::uint64_t misplaced_sleep = 0;  ///< about how many of `awake` were asleep, at an address that was not recognised
  std::uint64_t failed_reads = 0;
  std::string cut_short;  ///< why it ended early, if it did
};

/// Is called at the start and then about twenty times a second. Returns whether to go on.
using ProbeWatcher = std::function<bool(const PcProfile&)>;

/// Samples as fast as the probe can, for `seconds` or, if that is 0, until `watcher` says to stop. `server` is
/// "HOST:PORT", where either part may be missing. Throws BadOption or BadInput if no sample can be taken; after the
/// first, a lost connection only sets `cut_short`.
PcProfile sample_core(const std::string& server, double seconds, const ProbeWatcher& watcher);

/// The file that `report --pc-samples` reads. docs/recording.md describes it.
std::string pc_samples_text(const PcProfile& profile);

}  // namespace ptdecode::probe

#include "record/probe/probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "ptdecode/errors.h"
#include "record/probe/pc_tally.h"

namespace ptdecode::probe {
namespace {

using ProbeClock = std::chrono::steady_clock;

/// A batch is one request. It keeps OpenOCD from its other clients, and is lost with the connection, so it is short.
constexpr std::chrono::duration<double> kBatchTime(0.05);
constexpr size_t kSmallestBatch = 16;
constexpr size_t kLargestBatch = 4096;

double seconds_since(ProbeClock::time_point start) {
  return std::chrono::duration<double>(ProbeClock::now() - start).count();
}

/// An optional register reads as 0 where it is missing. No program rests there: it would be the vector table.
void require_pc_register(std::span<const CoreReading> first_readings, const std::string& target) {
  const auto is_zero = [](const CoreReading& reading) { return reading.pc == 0; };
  if (first_readings.empty() || !std::all_of(first_readings.begin(), first_readings.end(), is_zero)) return;
  throw BadInput(target + " has no DWT_PCSR, so it cannot be sampled while it runs; OpenOCD's command `profile` " +
                 "halts it for each sample, and writes a gmon.out that can be reported on");
}

void take_batches(CortexM& core, double seconds, const ProbeWatcher& watcher, PcTally& tally, PcProfile& profile) {
  const ProbeClock::time_point start = ProbeClock::now();
  size_t count = kSmallestBatch;
  while (watcher(profile) && (seconds == 0 || profile.seconds < seconds)) {
    const ProbeClock::time_point batch_start = ProbeClock::now();
    const std::vector<CoreReading> readings = core.read(count);
    const double rate = static_cast<double>(readings.size()) / seconds_since(batch_start);
    if (profile.samples() == 0) require_pc_register(readings, core.name());
    tally.add(readings, core);
    tally.fill(profile);
    if (readings.size() < count) {
      ++profile.failed_reads;
      std::this_thread::sleep_for(kBatchTime);  // each failure is a line in OpenOCD's log
    }
    profile.seconds = seconds_since(start);
    const double time = seconds == 0 ? kBatchTime.count() : std::min(kBatchTime.count(), seconds - profile.seconds);
    count = static_cast<size_t>(std::clamp<double>(rate * time, kSmallestBatch, kLargestBatch));
  }
}

/// So that it stays within its comment.
std::string as_one_line(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

}  // namespace

PcProfile sample_core(const std::string& server, double seconds, const ProbeWatcher& watcher) {
  OpenOcd openocd(ServerAddress::parse(server));
  PcProfile profile;
  PcTally tally;
  try {
    CortexM core(openocd);
    profile.target = core.name();
    take_batches(core, seconds, watcher, tally, profile);
  } catch (const ConnectionLost& lost) {
    tally.fill(profile);
    profile.cut_short = fmt::format("the connection to OpenOCD was lost ({})", lost.what());
  }
  if (profile.samples() != 0) return profile;
  if (!profile.cut_short.empty()) throw BadInput(profile.cut_short + " before the first sample");
  if (profile.failed_reads == 0) throw BadInput("stopped before the first sample");
  throw BadInput(fmt::format("OpenOCD cannot read from {}; its log says why. Is the core powered, and out of reset?",
                             profile.target));
}

std::string pc_samples_text(const PcProfile& profile) {
  std::string text = fmt::format(
      "# ptdecode-pc-samples: 1\n# target: {}\n# seconds: {:.3f}\n# asleep: {}\n# halted: {}\n# without-address: {}\n"
      "# misplaced-sleep: {}\n# failed-reads: {}\n",
      as_one_line(profile.target), profile.seconds, profile.asleep, profile.halted, profile.without_address,
      profile.misplaced_sleep, profile.failed_reads);
  if (!profile.cut_short.empty()) text += fmt::format("# cut-short: {}\n", as_one_line(profile.cut_short));
  for (const auto& [address, count] : profile.asleep_at)
    text += fmt::format("# asleep-at: {:#010x} {}\n", address, count);
  for (const auto& [address, count] : profile.awake_at) text += fmt::format("{:#010x} {}\n", address, count);
  return text;
}

}  // namespace ptdecode::probe

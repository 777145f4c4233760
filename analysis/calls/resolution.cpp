#include "analysis/calls/resolution.h"

#include <fmt/core.h>

#include <map>

#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

constexpr size_t kEnoughReadings = 2000;
constexpr u64 kEnoughInstructions = 4 << 20;

/// A duration of so many readings is right to a tenth.
constexpr u64 kReadingsPerDuration = 10;

/// With a cycle count at every branch, the readings are about this close. No setting gives more.
constexpr u64 kFinestResolution = 30;

const char* remedy_for(const TraceTraits& traits) {
  if (!traits.has_clock) return "record with more frequent timestamps, or with none to count instructions";
  return traits.cycle_accurate ? "record with a lower cyc_thresh" : "record with -e intel_pt/cyc/";
}

}  // namespace

ClockResolution ClockResolution::measure(Session& session, const DecodeOptions& decode) {
  const TraceTraits traits = session.traits({});
  if (!traits.timed) return {};
  FlowCursor cursor(session, {{.jobs = 1, .times = decode.times, .cancel = decode.cancel}});
  struct SinceReading {
    u64 tick = 0;
    u64 instructions = 0;
  };
  std::vector<SinceReading> queues(cursor.queue_count());
  std::map<u64, u64> instructions_by_gap;
  size_t readings = 0;
  u64 instructions = 0;
  while (readings < kEnoughReadings && (instructions < kEnoughInstructions || readings < kReadingsPerDuration)) {
    const Step* step = cursor.next();
    if (step == nullptr) break;
    SinceReading& since = queues[step->queue];
    if (step->time > since.tick && since.tick != 0 && since.instructions != 0) {
      instructions_by_gap[traits.conversion.to_ns(step->time) - traits.conversion.to_ns(since.tick)] +=
          since.instructions;
      instructions += since.instructions;
      ++readings;
    }
    if (step->time > since.tick) since = {step->time};
    if (step->kind == Step::Kind::Edges) since.instructions += step->instructions_through - step->instructions_before;
  }
  u64 seen = 0;
  for (const auto& [gap, count] : instructions_by_gap) {
    seen += count;
    if (2 * seen >= instructions) return {std::max<u64>(gap, 1), remedy_for(traits)};
  }
  return {};
}

std::string ClockResolution::note(u64 duration) const {
  if (nanoseconds <= kFinestResolution || duration >= kReadingsPerDuration * nanoseconds) return "";
  return fmt::format("the clock is too coarse for calls under {} ns, as it is read only about every {} ns; {}",
                     kReadingsPerDuration * nanoseconds, nanoseconds, remedy);
}

}  // namespace ptdecode

#pragma once

#include <optional>
#include <vector>

#include "auxtrace/time_conversion.h"
#include "session/perfdata/perf_data.h"
#include "session/sideband/timeline.h"

namespace ptdecode {

/// Maps a trace's ticks to moments of the sideband. Without a conversion, a tick is a moment.
class SidebandClock {
 public:
  SidebandClock(const PerfData& data, std::optional<TimeConversion> conversion)
      : data_(&data), conversion_(conversion) {}

  /// The first tick at which a record has been applied.
  u64 tick_of(size_t record) const;

  Moment moment_at(u64 tick) const;

 private:
  const PerfData* data_;
  std::optional<TimeConversion> conversion_;
};

/// Where a traced kernel goes from one thread to the next: see Context::switch_address.
struct KernelSwitch {
  u64 address = 0;
  bool awaited = false;
};

/// A queue's view of the timeline.
class QueueContext : public Context {
 public:
  QueueContext(const Timeline& timeline, SidebandClock clock, std::vector<Switch> switches = {},
               KernelSwitch kernel_switch = {})
      : timeline_(timeline), clock_(clock), switches_(std::move(switches)), kernel_switch_(kernel_switch) {}

  Scope scope(i32 pid, i32 tid, u64 tick) const override;
  const Mapping* find(SpaceId space, u64 address) const override { return timeline_.find(space, address); }
  std::span<const Switch> switches() const override { return switches_; }
  u64 switch_address() const override { return kernel_switch_.address; }
  bool holds_early_switches() const override { return kernel_switch_.awaited && kernel_switch_.address != 0; }
  u64 kernel_start() const override { return timeline_.kernel_start(); }

 protected:
  const Timeline& timeline() const { return timeline_; }
  const SidebandClock& clock() const { return clock_; }
  Scope in_ticks(const Timeline::Scope& scope) const;

 private:
  const Timeline& timeline_;
  SidebandClock clock_;
  std::vector<Switch> switches_;
  KernelSwitch kernel_switch_;
};

/// The threads that a cpu ran. Switch-out records count only if `use_switch_out`.
std::vector<Switch> switches_of_cpu(const Timeline& timeline, const SidebandClock& clock, i32 cpu, bool use_switch_out);
std::vector<Switch> switches_in_ticks(std::span<const CpuSwitch> changes, const SidebandClock& clock,
                                      bool use_switch_out);

}  // namespace ptdecode

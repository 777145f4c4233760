#include "session/formats/queue_context.h"

namespace ptdecode {

u64 SidebandClock::tick_of(size_t record) const {
  if (!conversion_) return record + 1;
  const u64 time = data_->record_time(record);
  // A time before the counter started would wrap around to the far future.
  return time == 0 || static_cast<i64>(time - conversion_->zero) < 0 ? 0 : conversion_->to_tick(time);
}

Moment SidebandClock::moment_at(u64 tick) const {
  Moment low = 0;
  Moment high = data_->record_count();
  while (low < high) {
    const Moment middle = low + (high - low) / 2;
    if (tick_of(middle) <= tick) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

Context::Scope QueueContext::scope(i32 pid, i32 tid, u64 tick) const {
  return in_ticks(timeline_.scope(pid, tid, clock_.moment_at(tick)));
}

Context::Scope QueueContext::in_ticks(const Timeline::Scope& scope) const {
  return {scope.task, scope.until == kNever ? kNever : clock_.tick_of(scope.until - 1)};
}

std::vector<Switch> switches_of_cpu(const Timeline& timeline, const SidebandClock& clock, i32 cpu,
                                    bool use_switch_out) {
  return switches_in_ticks(timeline.switches(cpu), clock, use_switch_out);
}

std::vector<Switch> switches_in_ticks(std::span<const CpuSwitch> changes, const SidebandClock& clock,
                                      bool use_switch_out) {
  std::vector<Switch> switches;
  for (const CpuSwitch& change : changes) {
    const bool out = change.cause == CpuSwitch::Cause::SwitchOut;
    if (out && !use_switch_out) continue;
    const bool early = out || change.cause == CpuSwitch::Cause::SchedSwitch;
    switches.push_back({change.record != kNever ? clock.tick_of(change.record) : 0, change.pid, change.tid, early});
  }
  return switches;
}

}  // namespace ptdecode

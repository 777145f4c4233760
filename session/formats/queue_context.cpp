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
  const Timeline::Scope found = timeline_.scope(pid, tid, clock_.moment_at(tick));
  return {found.task, found.until == kNever ? kNever : clock_.tick_of(found.until - 1)};
}

std::vector<Switch> switches_of_cpu(const Timeline& timeline, const SidebandClock& clock, i32 cpu,
                                    bool use_switch_out) {
  std::vector<Switch> switches;
  for (const CpuSwitch& change : timeline.switches(cpu)) {
    const bool out = change.cause == CpuSwitch::Cause::SwitchOut;
    if (out && !use_switch_out) continue;
    const bool early = out || change.cause == CpuSwitch::Cause::SchedSwitch;
    switches.push_back({clock.tick_of(change.record), change.pid, change.tid, early});
  }
  return switches;
}

}  // namespace ptdecode

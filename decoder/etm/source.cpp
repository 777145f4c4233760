#include "decoder/etm/source.h"

#include <algorithm>

namespace ptdecode::etm {

Context::Scope TaskFinder::scope(const Source& source, const Segment& segment, u64 tick) const {
  if (tid_ != -1) {
    // In a pid namespace, or under a kernel that does not keep the register, the traced id is of no use.
    const Context::Scope traced = source.context.scope(-1, tid_, tick);
    if (!segment.per_thread || (tid_ != 0 && traced.task.comm != nullptr)) return traced;
  }
  return source.context.scope(-1, scheduled_tid_ != -1 ? scheduled_tid_ : segment.tid, tick);
}

void TaskFinder::adopt(const Source& source, const Context::Scope& found) {
  task_ = found.task;
  until_ = source.options.sideband_time ? std::min(found.until, next_switch_) : kNever;
}

void TaskFinder::update(const Source& source, const Segment& segment, u64 time) {
  const std::span<const Switch> switches = segment.by_schedule ? source.context.switches() : std::span<const Switch>();
  auto next = std::ranges::upper_bound(switches, time, {}, &Switch::tick);
  // Tracing starts just before the kernel records the first switch.
  if (next == switches.begin() && next != switches.end()) ++next;
  scheduled_tid_ = next != switches.begin() ? next[-1].tid : -1;
  next_switch_ = next != switches.end() ? next->tick : kNever;
  adopt(source, scope(source, segment, source.options.sideband_time ? time : segment.moment));
}

const Mapping* TaskFinder::find(const Source& source, const Segment& segment, u64 address) {
  if (const Mapping* mapping = source.context.find(task_.space, address)) return mapping;
  for (const u64 tick : {source.options.sideband_time ? segment.end_time : segment.moment, kNever - 1}) {
    const Context::Scope later = scope(source, segment, tick);
    if (const Mapping* mapping = source.context.find(later.task.space, address)) {
      adopt(source, later);
      return mapping;
    }
  }
  return nullptr;
}

}  // namespace ptdecode::etm

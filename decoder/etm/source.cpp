#include "decoder/etm/source.h"

namespace ptdecode::etm {

Context::Scope TaskFinder::scope(const Source& source, const Segment& segment, u64 tick) const {
  if (tid_ != -1) {
    // In a pid namespace, or under a kernel that does not keep the register, the traced id is of no use.
    const Context::Scope traced = source.context.scope(-1, tid_, tick);
    if (!segment.per_thread || (tid_ != 0 && traced.task.comm != nullptr)) return traced;
  }
  return source.context.scope(-1, segment.tid, tick);
}

void TaskFinder::adopt(const Source& source, const Context::Scope& found) {
  task_ = found.task;
  until_ = source.options.sideband_time ? found.until : kNever;
}

void TaskFinder::update(const Source& source, const Segment& segment, u64 time) {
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

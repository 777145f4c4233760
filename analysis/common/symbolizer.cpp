#include "analysis/common/symbolizer.h"

namespace ptdecode {

Location Symbolizer::locate(const Task& task, u64 address) {
  const Mapping* mapping = recent_mapping_;
  if (mapping == nullptr || recent_space_ != task.space || address < mapping->start || address >= mapping->end) {
    mapping = timeline_->find(task.space, address);
    if (mapping == nullptr) return {.offset = address};
    recent_space_ = task.space;
    recent_mapping_ = mapping;
  }
  return {.mapping = mapping, .offset = mapping->offset_of(address)};
}

void Symbolizer::fill(Entry& entry, const Task& task, u64 address) {
  Location location = locate(task, address);
  if (const Binary* binary = location.binary()) location.symbol = binary->symbol(location.offset);
  entry = {address, task.space, location};
}

std::string comm_of(const Task& task) { return task.comm != nullptr ? task.comm : ":" + std::to_string(task.tid); }

}  // namespace ptdecode

#include "record/switch_backlog.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <utility>

namespace ptdecode::recorder {

bool SwitchBacklog::takes(u32 record_type) {
  return record_type == PERF_RECORD_AUX || record_type == PERF_RECORD_SWITCH ||
         record_type == PERF_RECORD_SWITCH_CPU_WIDE;
}

void SwitchBacklog::add(Bytes record) {
  records_.insert(records_.end(), record.begin(), record.end());
  ByteReader fields(record);
  if (fields.read<perf_event_header>().type != PERF_RECORD_AUX) return;
  // Whole laps between two records go unseen, so records are never dropped too early.
  const auto head = fields.read<u64>();
  traced_ += (head - std::exchange(head_, head)) % ring_size_;
  milestones_.push_back({traced_, dropped_ + records_.size()});
  for (; traced_ - milestones_.front().traced >= ring_size_; milestones_.pop_front())
    drop_until(milestones_.front().end);
}

void SwitchBacklog::drop_until(size_t end) {
  while (dropped_ < end) {
    perf_event_header header{};
    std::copy_n(records_.begin(), sizeof header, reinterpret_cast<char*>(&header));
    const auto next = records_.begin() + header.size;
    if (header.type != PERF_RECORD_AUX) last_dropped_switch_.assign(records_.begin(), next);
    records_.erase(records_.begin(), next);
    dropped_ += header.size;
  }
}

std::string SwitchBacklog::take() {
  std::string records = std::exchange(last_dropped_switch_, {});
  records.append(records_.begin(), records_.end());
  records_.clear();
  milestones_.clear();
  dropped_ = 0;
  return records;
}

}  // namespace ptdecode::recorder

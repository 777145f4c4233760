#include "session/perfdata/record_store.h"

#include <algorithm>

#include "session/limits.h"

namespace ptdecode {

Bytes RecordStore::add(const Record& record, u64 time) {
  constexpr size_t kChunkSize = 1 << 20;
  check_limit(entries_.size() + 1, kMaxRecords, "records");
  const size_t size = kPrefixSize + record.body.size();
  if (size > free_.size()) {
    chunks_.push_back(std::make_unique_for_overwrite<u8[]>(kChunkSize));
    free_ = {chunks_.back().get(), kChunkSize};
  }
  const perf_event_header header{record.type, record.misc, static_cast<u16>(sizeof header + record.body.size())};
  u8* body = free_.data() + kPrefixSize;
  std::memcpy(free_.data(), &record.file_offset, sizeof record.file_offset);
  std::memcpy(body - sizeof header, &header, sizeof header);
  std::copy(record.body.begin(), record.body.end(), body);
  free_ = free_.subspan(size);
  entries_.push_back({time, body});
  return {body, record.body.size()};
}

void RecordStore::sort() {
  const auto earlier = [](const Entry& a, const Entry& b) { return a.time < b.time; };
  if (!std::is_sorted(entries_.begin(), entries_.end(), earlier)) {
    std::stable_sort(entries_.begin(), entries_.end(), earlier);
  }
}

}  // namespace ptdecode

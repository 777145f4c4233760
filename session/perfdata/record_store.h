// Copies of a recording's records, so that the file, with its trace, need never be mapped.
#pragma once

#include <memory>
#include <vector>

#include "session/perfdata/perf_data.h"

namespace ptdecode {

class RecordStore {
 public:
  struct Entry {
    u64 time = 0;              ///< by which it is ordered
    const u8* body = nullptr;  ///< after its offset in the file and its header

    u32 type() const { return load<u32>(body - sizeof(perf_event_header)); }

    /// Without the fields of its sample id.
    Record record() const {
      const auto header = load<perf_event_header>(body - sizeof(perf_event_header));
      return {header.type, header.misc, {body, header.size - sizeof header}, load<u64>(body - kPrefixSize)};
    }
  };

  /// Returns the lasting copy of the body.
  Bytes add(const Record& record, u64 time);

  /// By time, and otherwise as they were added.
  void sort();

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static constexpr size_t kPrefixSize = sizeof(u64) + sizeof(perf_event_header);

  std::vector<Entry> entries_;
  std::vector<std::unique_ptr<u8[]>> chunks_;
  std::span<u8> free_;
};

}  // namespace ptdecode

// A recording's records, in order of time. Those that a recording can have millions of stay on disk and are read
// again when asked for, so that each costs 16 bytes of memory.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "session/perfdata/perf_data.h"
#include "session/perfdata/storage.h"

namespace ptdecode {

/// For a record that is not what it was when the recording was opened.
[[noreturn]] void fail_changed_recording();

/// Thread-safe between `finish` and the next addition.
class RecordStore {
 public:
  explicit RecordStore(Storage& storage) : storage_(storage) {}

  void reserve(size_t records) { entries_.reserve(records); }

  // Three ways to add a record. `time` is that by which it is ordered.

  /// Keeps a copy in memory, and returns its body.
  Bytes hold(const Record& record, u64 time);

  /// Keeps only its place. The storage must have the record, exactly so, at its `file_offset`.
  void refer(const Record& record, u64 time);

  /// For a record that is not in the storage: keeps a copy, which goes to a temporary file once there are many.
  void spill(const Record& record, u64 time);

  /// Numbers the records: by time, and otherwise as they were added.
  void finish();

  size_t size() const { return entries_.size(); }
  u32 type(size_t number) const { return entries_[number].type; }
  u64 time(size_t number) const { return entries_[number].time; }

  /// Without the fields of its sample id. Throws BadInput if the file no longer has it.
  Record record(size_t number) const;

 private:
  struct Entry {
    u64 time;
    u32 page;
    u16 offset;  ///< of the header, in the page
    u16 type;
  };

  /// Some records that are read together: a range of the recording itself, or copies that each follow their offset.
  struct Page {
    u64 start = 0;  ///< in the storage
    u32 size = 0;
    bool has_copies = false;
    std::unique_ptr<u8[]> held;                ///< its bytes, unless they are in the storage
    mutable std::shared_ptr<const u8[]> read;  ///< otherwise, while it is among the recent pages
  };

  static constexpr u32 kNoPage = UINT32_MAX;

  void add_entry(const Record& record, u64 time, u32 page, u64 offset);
  Bytes copy(const Record& record, u64 time, u32& page);
  void write_out_spilled();
  size_t most_pages_in_use() const;
  std::shared_ptr<const u8[]> read_page(u32 number) const;

  Storage& storage_;
  std::vector<Entry> entries_;
  std::vector<Page> pages_;
  u32 holding_ = kNoPage;  ///< the page that `hold` fills; and so on
  u32 referring_ = kNoPage;
  u32 spilling_ = kNoPage;
  u64 spilled_bytes_ = 0;

  mutable std::mutex mutex_;
  mutable std::deque<u32> recent_;  ///< the pages that have been read, oldest first
  size_t most_recent_ = 0;
};

}  // namespace ptdecode

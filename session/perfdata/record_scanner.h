// Finds the records of a data section, and finds its way back to them after damage.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "session/perfdata/damage.h"
#include "session/perfdata/recorded_events.h"
#include "session/perfdata/storage.h"

namespace ptdecode {

struct RawRecord {
  u32 type = 0;
  u16 misc = 0;
  Bytes body;
  u64 offset = 0;              ///< of the header
  perf_file::Section payload;  ///< what follows an AUXTRACE or TRACING_DATA record
  bool mended = false;         ///< the header in the file is damaged, and says otherwise
};

/// Whether 8 bytes can be the header of a record, perhaps of a type that is yet to be invented.
bool is_record_header(const u8* at);

/// Reads everything but payloads, through a small window.
class RecordScanner {
 public:
  /// `ends_at` is asked, where there is no record, whether something else rightly starts there. `index` is the
  /// file's own, and is consulted only where the records are in doubt.
  RecordScanner(const Storage& storage, perf_file::Section section, const RecordedEvents& events, DamageLog& damage,
                std::function<bool(u64)> ends_at = {}, const AuxIndex* index = nullptr);

  /// The body is valid until the next call.
  std::optional<RawRecord> next();

  /// Where the scan has come to.
  u64 position() const { return at_; }

 private:
  /// At least `size` bytes; those past the section's end are zeros.
  const u8* fetch(u64 offset, size_t size);

  /// The first offset from `from` on at which a run of well-formed records starts or the index has a buffer, or
  /// the section's end.
  u64 resynchronise(u64 from);
  bool starts_run(u64 offset) const;
  bool may_start_at(u64 offset);

  /// Whether an event's id, with which the kernel's records usually end, comes right before `offset`.
  bool follows_id(u64 offset) const;

  /// The first offset from `from` on and below `limit` at which the index lists a buffer that is there; else `limit`.
  u64 next_listed_buffer(u64 from, u64 limit) const;
  bool has_buffer(AuxIndex::Entry listed) const;

  /// The buffer that the index lists at the position, if its record's header is damaged.
  std::optional<RawRecord> take_listed_buffer();

  RawRecord take(u64 size, u64 payload);
  std::optional<RawRecord> recover(u64 size, u64 payload);

  const Storage& storage_;
  const RecordedEvents& events_;
  DamageLog& damage_;
  std::function<bool(u64)> ends_at_;
  std::span<const AuxIndex::Entry> listed_;  ///< the entries of the index from the position on
  bool index_fits_ = false;                  ///< a buffer has been where the index lists it
  u64 at_;
  u64 end_;
  std::vector<u8> window_;
  u64 window_start_ = 0;
  size_t window_size_ = 0;
};

}  // namespace ptdecode

// The recorded events, and how their attrs lay out records.
#pragma once

#include <unordered_map>

#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// An attr of any size: what is missing is zero, and what is newer than this program is dropped.
perf_event_attr parse_attr(Bytes bytes);

/// All fields of a sample's body. AUX data is not read: `aux_size` says how much follows.
struct ParsedSample {
  bool ok = false;
  SampleFields fields;
  u64 hardware_index = kNever;  ///< of the branch stack
  u64 aux_size = 0;

  /// Offsets in the body, at which a field is or would be.
  size_t chain_begin = 0;
  size_t chain_end = 0;
  size_t branches_begin = 0;
  size_t branches_end = 0;
  size_t aux_begin = 0;
};

ParsedSample parse_sample(const perf_event_attr& attr, Bytes body);

/// The bytes that the sample id takes at the end of other records.
size_t sample_id_size(const perf_event_attr& attr);

class RecordedEvents {
 public:
  void add(const perf_event_attr& attr, Bytes ids);

  std::vector<Event>& events() { return events_; }
  const std::vector<Event>& events() const { return events_; }

  /// -1 if no event has the id.
  i32 index_of(u64 id) const;

  /// Fills in the event, pid, tid, cpu, time and id of a kernel record. The event of a sample stays -1 if it is
  /// unknown.
  void identify(Record& record) const;

 private:
  /// Where a record has the fields that `identify` wants: in bytes from the start of a sample or of a sample id.
  struct IdLayout {
    IdLayout(const perf_event_attr& attr, bool of_sample);

    static constexpr u8 kAbsent = 0xff;
    u8 id = kAbsent;
    u8 thread = kAbsent;
    u8 time = kAbsent;
    u8 cpu = kAbsent;
    u8 size = 0;  ///< of these, and what lies between
  };

  i32 event_of(const Record& record) const;

  std::vector<Event> events_;
  std::vector<std::array<IdLayout, 2>> layouts_;  ///< for each event: of other records, and of samples
  std::unordered_map<u64, i32> by_id_;
  u64 id_count_ = 0;
};

}  // namespace ptdecode

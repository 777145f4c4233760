// The events that perf would list for a recording: those recorded, then those synthesized from the trace.
#pragma once

#include <array>
#include <vector>

#include "auxtrace/samples/sample.h"
#include "session/session.h"

namespace ptdecode {

/// perf's PERF_TYPE_SYNTH, the type of ptwrite, power and Event Trace events.
inline constexpr u32 kSynthType = 0x80000000;

/// Immutable and thread-safe.
class EventList {
 public:
  /// With `decode_trace` false, nothing is synthesized.
  EventList(const Session& session, const Itrace& itrace, bool decode_trace = true);

  /// Synthesized events have perf's attributes, names (such as `branches:uH`) and ids.
  const std::vector<Event>& events() const { return events_; }

  /// The events from this index on are synthesized.
  size_t recorded_count() const { return recorded_count_; }

  /// The index of a synthesized kind's event; -1 if it has none.
  i32 index_of(SampleKind kind) const { return synthesized_[static_cast<u8>(kind)]; }

  /// -1 for errors and sideband.
  i32 index_of(const RawSample& sample) const {
    if (sample.kind != SampleKind::Recorded && sample.kind != SampleKind::Pebs) return index_of(sample.kind);
    return sample.event < recorded_count_ ? sample.event : -1;
  }

 private:
  std::vector<Event> events_;
  size_t recorded_count_;
  std::array<i32, static_cast<u8>(SampleKind::Error) + 1> synthesized_;
};

/// Whether an event's samples are single branches, from `ip` to `addr`.
bool is_branch_event(const perf_event_attr& attr);

}  // namespace ptdecode

// Encodes samples and sideband as the records of an injected file.
#pragma once

#include "analysis/common/event_list.h"
#include "session/perfdata/writer.h"

namespace ptdecode {

/// Immutable and thread-safe.
class RecordEncoder {
 public:
  RecordEncoder(const Session& session, const Itrace& itrace, bool hardware_index);

  /// Their attrs describe the records as they are encoded.
  const std::vector<Event>& events() const { return events_; }

  /// Errors have no record.
  void encode(const Batch& batch, const RawSample& sample, ByteWriter& out) const;

 private:
  void encode_sideband(const Record& record, ByteWriter& out) const;
  void encode_recorded(const Batch& batch, const RawSample& sample, ByteWriter& out) const;
  void encode_synthesized(const Batch& batch, const RawSample& sample, const Event& event, ByteWriter& out) const;

  const PerfData& data_;
  TraceTraits traits_;
  u64 kernel_start_;
  EventList table_;
  std::vector<Event> events_;
};

}  // namespace ptdecode

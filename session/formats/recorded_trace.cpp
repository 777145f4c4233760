#include "session/formats/recorded_trace.h"

#include <fmt/format.h>

namespace ptdecode {

RecordedTrace read_recorded_trace(const PerfData& data, const JoinRules& rules, const char* partial_remedy) {
  std::vector<AuxRecord> records;
  u64 partial_records = 0;
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != PERF_RECORD_AUX) continue;
    const Record record = data.record(number);
    ByteReader body(record.body);
    const AuxRecord aux{body.read<u64>(), body.read<u64>(), body.read<u64>(), number,
                        record.time,      record.pid,       record.tid,       record.cpu};
    if (!body.ok()) continue;
    partial_records += static_cast<u64>((aux.flags & PERF_AUX_FLAG_PARTIAL) != 0);
    if (rules.cut_at_records) records.push_back(aux);
  }

  JoinedTrace joined = join_buffers(data.source(), data.aux_buffers(), records, rules);
  RecordedTrace trace{std::move(joined.queues), {}};
  const JoinCounts& counts = joined.counts;
  if (counts.missing_bytes != 0) {
    trace.troubles.push_back(
        {Trouble::Kind::Damage,
         fmt::format("the kernel announced {} bytes of trace that the file lacks", counts.missing_bytes)});
  }
  if (counts.odd_records != 0) {
    trace.troubles.push_back(
        {Trouble::Kind::Damage,
         fmt::format("the flags of {} AUX records contradict the rest of the recording", counts.odd_records)});
  }
  if (partial_records != 0) {
    trace.troubles.push_back(
        {Trouble::Kind::Undecoded,
         fmt::format("the kernel says of {} AUX records that their trace has gaps", partial_records), partial_remedy});
  }
  if (counts.skipped_snapshots != 0) {
    trace.troubles.push_back({Trouble::Kind::Note,
                              fmt::format("skipped {} snapshots or samples ({} bytes) that hold no sync point",
                                          counts.skipped_snapshots, counts.skipped_bytes),
                              "record larger ones, or with a shorter psb_period"});
  }
  return trace;
}

}  // namespace ptdecode

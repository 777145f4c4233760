// Moves records and trace from the rings to the file, and counts them.
#pragma once

#include "record/build_id_list.h"
#include "record/event_rings.h"
#include "record/recording_file.h"
#include "record/sample_backlog.h"
#include "record/switch_backlog.h"
#include "session/perfdata/recorded_events.h"

namespace ptdecode::recorder {

/// For snapshots, the trace stays in its rings and samples and switches wait in memory, until a trigger comes. All
/// other records go to the file at once, since any later trace may need them.
class Collector {
 public:
  Collector(const EventPlan& plan, const SnapshotOptions& snapshots, const std::optional<TimeConversion>& clock,
            EventRings& rings, RecordingFile& file, BuildIdList& build_ids, RecordSummary& summary);

  /// Writes a batch. It has a snapshot if one is `requested`, or a trigger's function was called.
  void collect(bool requested);

  /// The last batch. The events must be disabled.
  void finish(bool requested);

  /// The kernel disables a trace whose ring is full, and may do so just after `collect` has enabled it again. So
  /// call this now and then.
  void revive_trace();

  bool has_enough_triggers() const { return summary_.triggers >= most_triggers_; }

 private:
  struct RingState {
    std::optional<SwitchBacklog> switches;  ///< of a ring with snapshots
    int revivals_due = 0;
  };

  void read_records();
  void take(Bytes bytes, RingState& ring);
  void take_sample(const Record& record, Bytes bytes);
  void count_loss(const Record& record);
  void write_trace(bool is_last);
  void write_extract(const Ring& ring, const AuxExtract& extract);
  void write_snapshot(bool requested, bool is_last);
  void write_samples_until(u64 time);
  void write_switches(SwitchBacklog& switches);
  void announce_last_losses();

  const EventPlan& plan_;
  EventRings& rings_;
  RecordingFile& file_;
  BuildIdList& build_ids_;
  RecordSummary& summary_;
  RecordedEvents events_;
  std::optional<TimeConversion> clock_;
  u64 most_triggers_;
  std::vector<RingState> states_;  ///< by queue
  SampleBacklog samples_;
  std::vector<u64> calls_;  ///< the times of triggers that have no snapshot yet
  std::vector<u8> records_;
  std::vector<u8> batch_samples_;  ///< they follow the other records of their batch
};

}  // namespace ptdecode::recorder

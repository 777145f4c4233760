// What the recorder tells besides the kernel's records: the machine, the trace's settings, and what was there before.
#pragma once

#include "record/build_id_list.h"
#include "record/event_rings.h"
#include "record/live_kernel.h"
#include "session/perfdata/writer.h"

namespace ptdecode::recorder {

/// The feature sections that describe the machine and the command.
std::map<u32, std::vector<u8>> machine_features(const Host& host);

/// Makes the records that go first. They have time 0.
class Preamble {
 public:
  /// `sideband` is the event whose records those of threads and mappings imitate.
  explicit Preamble(const Event& sideband) : sideband_(sideband) {}

  void add_settings(const EventPlan& plan, const EventRings& rings, const std::optional<TimeConversion>& clock);
  void add_kernel(const LiveKernel& kernel);
  void add_threads(i32 pid);
  void add_mappings(i32 pid, BuildIdList& build_ids);

  Bytes bytes() const { return out_.bytes(); }

 private:
  void end_record(i32 pid, i32 tid);

  const Event& sideband_;
  ByteWriter out_;
};

}  // namespace ptdecode::recorder

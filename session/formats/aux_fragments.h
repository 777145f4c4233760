// Cuts AUX buffers where the kernel stopped tracing, as its PERF_RECORD_AUX records tell.
#pragma once

#include <vector>

#include "session/perfdata/perf_data.h"
#include "session/sideband/timeline.h"

namespace ptdecode {

struct AuxFragment {
  const AuxBuffer* buffer = nullptr;
  u64 file_offset = 0;
  u64 size = 0;
  Moment moment = 0;  ///< when tracing stopped
  u64 time = 0;       ///< of its record
  u64 flags = 0;      ///< PERF_AUX_FLAG_*
  i32 pid = -1;       ///< the thread that ran then
  i32 tid = -1;
  i32 cpu = -1;            ///< where it ran, if the record tells
  bool after_gap = false;  ///< the trace before it was overwritten
};

struct AuxFragments {
  std::vector<AuxFragment> fragments;  ///< in the order in which they were traced
  u64 missing_bytes = 0;               ///< what records announce and the file lacks, snapshots aside
};

/// Of snapshots, each record that lies inside one is used once. Of other buffers nothing is left out: a stretch whose
/// record is lost takes after its neighbours or, if it has none, gets `default_flags`.
AuxFragments cut_at_aux_records(const PerfData& data, u64 default_flags = 0);

}  // namespace ptdecode

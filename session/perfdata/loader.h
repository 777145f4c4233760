// One pass over a recording. The AUXTRACE index is never used: the pass finds every buffer, and the index is the
// first thing that a damaged file loses.
#pragma once

#include <map>
#include <unordered_map>

#include "session/perfdata/damage.h"
#include "session/perfdata/record_store.h"
#include "session/perfdata/recorded_events.h"
#include "session/perfdata/storage.h"

namespace ptdecode {

/// All that is known of an open recording.
struct RecordingContents {
  /// Puts the records in order, and tells the AUX buffers of samples their numbers.
  void number_records();

  Storage storage;
  RecordedEvents events;
  Features features;
  std::map<u32, std::vector<u8>> feature_sections;
  RecordStore records;
  RecordStore user_records;
  std::optional<AuxInfo> aux_info;
  std::optional<TimeConversion> time_conversion;
  std::vector<AuxBuffer> aux_buffers;
  std::unordered_map<const u8*, size_t> buffer_of_sample;  ///< by its body; an index in `aux_buffers`
  perf_file::Section data;
  bool pipe = false;
};

/// `files` are the sections of `contents.storage` that load_input gave.
void load_recording(RecordingContents& contents, const std::vector<perf_file::Section>& files, DamageLog& damage);

}  // namespace ptdecode

// One pass over a recording, which skips the trace.
#pragma once

#include <map>
#include <unordered_map>

#include "session/perfdata/damage.h"
#include "session/perfdata/deferred_chains.h"
#include "session/perfdata/record_store.h"
#include "session/perfdata/recorded_events.h"
#include "session/perfdata/storage.h"

namespace ptdecode {

/// All that is known of an open recording.
struct RecordingContents {
  /// Puts the records in order, and renews all that goes by their numbers.
  void number_records();

  Storage storage;
  RecordedEvents events;
  Features features;
  std::map<u32, std::vector<u8>> feature_sections;
  RecordStore records{storage};
  RecordStore user_records{storage};
  DeferredChains deferred_chains;
  std::optional<AuxInfo> aux_info;
  std::optional<TimeConversion> time_conversion;
  std::vector<AuxBuffer> aux_buffers;
  AuxIndex aux_index;
  std::optional<AuxIndex> stored_aux_index;
  std::unordered_map<const u8*, size_t> buffer_of_sample;  ///< by its body; an index in `aux_buffers`
  perf_file::Section data;
  bool pipe = false;
};

/// `files` are the sections of `contents.storage` that load_input gave.
void load_recording(RecordingContents& contents, const std::vector<perf_file::Section>& files, DamageLog& damage);

}  // namespace ptdecode

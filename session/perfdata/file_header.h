// The header, the attrs and the feature sections of the seekable layout.
#pragma once

#include <map>

#include "session/perfdata/damage.h"
#include "session/perfdata/recorded_events.h"
#include "session/perfdata/storage.h"

namespace ptdecode {

class FileHeader {
 public:
  /// Mends fields that contradict the rest. Throws BadInput if the events cannot be found.
  FileHeader(const Storage& storage, u64 file_size, DamageLog& damage);

  void read_events(RecordedEvents& events) const;

  /// Runs to the end of the file if the header does not know better.
  perf_file::Section data() const { return header_.data; }
  bool knows_data_size() const { return knows_data_size_; }

  bool features_start_at(u64 offset) const;

  /// The sections that are whole, given where the records end.
  std::map<u32, std::vector<u8>> read_features(u64 data_end) const;

 private:
  void mend_attrs();
  void mend_data();
  void mend(u64& field, u64 value, const char* name);
  u64 table_size() const;

  const Storage& storage_;
  u64 file_size_;
  DamageLog& damage_;
  perf_file::Header header_;
  bool knows_data_size_ = true;
};

}  // namespace ptdecode

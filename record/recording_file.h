// A perf.data that can be read at any moment while it grows.
//
//   head | records ................ | FINISHED_ROUND        head | records | features
//        '--- the header's size ---'                        when finished
//
// After each batch the header gets the new size, and names no features. So perf takes a file whose recorder was killed
// for a whole one, and the record after its end tells ptdecode that it is not.
#pragma once

#include "record/aux_ring.h"
#include "record/recorder.h"
#include "session/perfdata/format.h"
#include "session/perfdata/writer.h"

namespace ptdecode::recorder {

/// Every function throws std::system_error if writing fails. The file then stays as it is, unfinished.
class RecordingFile {
 public:
  /// With `in_rounds`, each batch promises a reader that no later record is older than the batch before it.
  RecordingFile(const RecordOutput& output, std::vector<Event> events, std::map<u32, std::vector<u8>> features,
                bool in_rounds);

  /// They are written with the batch.
  void add_records(Bytes records) { batch_.append(records); }

  /// Written at once, so that the ring can be released. It fills in the size and offset.
  void add_trace(perf_file::Auxtrace header, const AuxExtract& trace);

  void end_batch();
  void finish(const std::vector<BuildIdEntry>& build_ids);

  u64 size() const { return size_; }

 private:
  void append(Bytes bytes);
  void write_at(u64 offset, Bytes bytes) const;
  void write_batch();
  void mark_end();

  int descriptor_;
  bool seekable_;
  bool in_rounds_;
  std::vector<Event> events_;
  std::map<u32, std::vector<u8>> features_;
  perf_file::Header header_;  ///< as it is in the file
  AuxIndex index_;
  ByteWriter batch_;
  u64 size_ = 0;
  u64 batch_start_ = 0;
};

/// Makes a new file that only its owner can read. Throws std::system_error, and then leaves none.
void write_private_file(const std::string& path, Bytes contents);

}  // namespace ptdecode::recorder

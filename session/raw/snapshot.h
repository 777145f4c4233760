// Arm's trace snapshots: a folder in which snapshot.ini lists cores, trace units, their buffers and dumps of memory.
#pragma once

#include <compare>

#include "decoder/bytes.h"
#include "ptdecode/raw.h"

namespace ptdecode {

inline constexpr size_t kMaxSnapshotDevices = 4096;
inline constexpr size_t kMaxSnapshotUnits = 512;  // their registers must fit one record of a perf.data

/// `size` bytes of a file, from `offset` on, were at `address`.
struct SnapshotDump {
  std::string file;
  u64 address = 0;
  u64 offset = 0;
  u64 size = 0;  ///< 0 for the rest of the file

  auto operator<=>(const SnapshotDump&) const = default;
};

/// A unit that traces instructions.
struct SnapshotUnit {
  std::string name;  ///< of its core or, without one, its own
  RawEtm etm;        ///< with a trace id if the buffer holds frames
  std::string buffer_file;
  bool from_dstream = false;
  std::vector<SnapshotDump> dumps;
};

/// Names of files are relative to the folder, and do not lead out of it.
struct Snapshot {
  std::vector<SnapshotUnit> units;
  std::vector<std::string> skipped;  ///< a line for each source of trace that cannot be used
};

/// `read` gives the contents of a file of the folder, or throws BadInput. Throws BadInput, naming the file and the
/// cause, or LimitExceeded.
Snapshot read_snapshot(const std::function<std::string(const std::string& name)>& read);

}  // namespace ptdecode

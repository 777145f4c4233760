// `simpleperf record -z` compresses each AUX buffer as a zstd frame of its own. perf leaves its trace as it is.
#pragma once

#include "session/perfdata/storage.h"

namespace ptdecode {

/// Whether the payload of an AUXTRACE record starts as a zstd frame does.
bool is_packed_trace(const Storage& storage, perf_file::Section payload);

struct UnpackedTrace {
  perf_file::Section section;  ///< what could be expanded, in the storage's spool
  bool intact = true;
};

UnpackedTrace unpack_trace(Storage& storage, perf_file::Section payload);

}  // namespace ptdecode

// What `cut` keeps of a recording.
#pragma once

#include <optional>
#include <vector>

#include "ptdecode/cut.h"
#include "session/session.h"

namespace ptdecode {

/// The body of a PERF_RECORD_AUX.
struct AuxNotice {
  u64 offset = 0;  ///< in the kernel's ring: of the start or, with PERF_AUX_FLAG_OVERWRITE, of the end
  u64 size = 0;
  u64 flags = 0;
};

struct Piece {
  struct KeptRecord {
    size_t number = 0;
    std::optional<AuxNotice> notice{};  ///< for an AUX record: what is left of the trace that it announces
  };

  std::vector<AuxBuffer> buffers;   ///< those of AUXTRACE records, shortened, in file order
  std::vector<KeptRecord> records;  ///< of the kernel's, in their order
  std::optional<TimeRange> times;   ///< of the chosen part, if the trace has times
};

/// Throws as `cut` does. The result is not whole if the decode was cancelled.
Piece choose_piece(Session& session, const CutOptions& options);

}  // namespace ptdecode

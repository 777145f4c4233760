#pragma once

#include "session/pipeline/sample_cursor.h"

namespace ptdecode {

/// Each thread's last `options.last` samples, in the stream's order. Where the sideband tells when threads ran and
/// samples need no history, only the ends of their runs are decoded.
Batch last_samples(Session& session, const SamplingOptions& options);

}  // namespace ptdecode

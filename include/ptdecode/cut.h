// Making a small recording of a part of a large one.
#pragma once

#include <string>

#include "ptdecode/filter.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// The part to keep: what `decode` chooses by call, time and cpu, and passes `filter`.
struct CutOptions {
  DecodeOptions decode{};
  Filter filter{};
};

/// Writes a perf.data, which perf reads too, in which the chosen part decodes to the same samples as in `trace`. Of
/// each cpu's or thread's trace it has one stretch, from a sync point before the part's start to shortly after its
/// end. If `path` is "-" or a pipe, the layout is that of a pipe.
///
/// Throws CannotAnswer if nothing is chosen, or if the trace lacks the times or cpus by which to choose, and
/// std::system_error if writing fails. Then, and when cancelled, a file at `path` is left as it was. Thread-safe.
PTDECODE_API void cut(const Trace& trace, const CutOptions& options, const std::string& path);

}  // namespace ptdecode

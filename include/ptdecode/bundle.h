// Packing a recording so that it decodes on another machine.
#pragma once

#include <string>
#include <vector>

#include "ptdecode/trace.h"

namespace ptdecode {

/// Writes a tar.zst with the recording and every binary, debug file, kernel image and JIT file that `options` lead
/// to. `Trace::open` reads it like the recording. `output` may be "-". Returns a line for each binary that the trace
/// needs in vain, and for damage to the recording. Throws std::runtime_error if the recording is a pipe, or if reading
/// or writing fails; a file at `output` is then left as it was. Thread-safe.
PTDECODE_API std::vector<std::string> write_bundle(const std::string& recording, const OpenOptions& options,
                                                   const std::string& output);

}  // namespace ptdecode

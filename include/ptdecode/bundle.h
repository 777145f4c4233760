// Packing a recording so that it decodes on another machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ptdecode/cut.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// Writes a tar.zst with the recording and every binary, debug file, kernel image and JIT file that `options` lead
/// to. `Trace::open` reads it like the recording. `output` may be "-". Returns a line for each binary that the trace
/// needs in vain, and for damage to the recording. Throws std::runtime_error if the recording is a pipe, or if reading
/// or writing fails; a file at `output` is then left as it was. Thread-safe.
PTDECODE_API std::vector<std::string> write_bundle(const std::string& recording, const OpenOptions& options,
                                                   const std::string& output);

struct BundleOptions {
  std::optional<CutOptions> part{};  ///< if set, the bundle holds what `cut` makes of the recording
  bool only_used = false;            ///< leave out the binaries of which no code ran in what the bundle holds
};

/// The same for an open recording, or a part of it. It also throws what `cut` does. When cancelled, it writes nothing.
PTDECODE_API std::vector<std::string> write_bundle(const Trace& trace, const BundleOptions& options,
                                                   const std::string& output);

}  // namespace ptdecode

// Turning a trace into ordinary samples, for programs that read perf.data but cannot decode.
#pragma once

#include <optional>
#include <string>

#include "ptdecode/trace.h"

namespace ptdecode {

struct InjectOptions {
  std::optional<std::string> itrace{};  ///< the value of --itrace; without it, what a bare `perf inject --itrace` takes
  bool strip = false;                   ///< leave out the recorded samples and the context switches
  bool hardware_index = true;           ///< whether branch stacks have one; AutoFDO 0.19 cannot read it
  DecodeOptions decode{};               ///< its cpus and times select samples; all other records are kept
};

/// Writes a perf.data with the recording's events and sideband, and synthesized samples in place of its trace. If
/// `path` is "-" or a pipe, the layout is that of a pipe. Decode errors are not written: see `trace.warnings()`.
/// Throws std::runtime_error if the options are bad or writing fails. Then, and when cancelled, a file at `path` is
/// left as it was. Thread-safe.
PTDECODE_API void inject(const Trace& trace, const InjectOptions& options, const std::string& path);

}  // namespace ptdecode

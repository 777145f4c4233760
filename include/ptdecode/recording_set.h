// Many recordings as the input of one report, table of calls, flame graph or set of counts.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ptdecode/trace.h"

namespace ptdecode {

/// A function that takes a set decodes small recordings side by side, as far as `jobs` allows, and calls back on the
/// calling thread. Its result does not depend on `jobs` or the order of `paths`, and a copy of a recording counts once.
struct RecordingSet {
  std::vector<std::string> paths;  ///< as for Trace::open
  OpenOptions open{};

  /// If not empty, read by `parse_times` for each recording, in place of DecodeOptions::times.
  std::string times{};

  /// Told each of a recording's warnings.
  std::function<void(const std::string& path, const std::string& line)> warn{};

  /// Told why a recording cannot be opened or decoded, in a line that names it; nothing of it is then used. If this is
  /// not set, that line is thrown as a std::runtime_error.
  std::function<void(const std::string& cause)> skip{};

  /// As `warn`, with values.
  std::function<void(const std::string& path, const Trouble& trouble)> trouble{};
};

}  // namespace ptdecode

// How each thread came to its end, or to another place: its last source lines, and its stack.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

struct HistoryOptions {
  DecodeOptions decode{};               ///< with `call`, the place is that call's end. `times` and `cpus` do not count.
  Filter filter{};                      ///< only its lists of processes and threads count
  std::optional<std::uint64_t> time{};  ///< the place is where each thread was then, in nanoseconds
  bool whole = false;                   ///< decodes from the start, so that no stack lacks its outer frames
  unsigned threads = 4;                 ///< the most that are shown, or 0 for all: first those killed, then the latest
  unsigned lines = 0;                   ///< for each thread; 0 to fit two screens
  std::vector<std::string> sources{};   ///< folders in which to look for source files first
};

/// Text for people. Thread-safe. Throws CannotAnswer if the trace does not show every branch, or no such thread ran.
PTDECODE_API void write_history(const Trace& trace, const HistoryOptions& options, const TextSink& sink);

}  // namespace ptdecode

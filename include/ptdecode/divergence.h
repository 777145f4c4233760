// Where two runs of one binary first go different ways.
#pragma once

#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

struct DivergenceOptions {
  DecodeOptions decode{};  ///< only `jobs`, `cancel` and `progress` count
  Filter filter{};         ///< only `comms`, `dsos` and `symbols` count: other threads and code are not compared
  std::string function{};  ///< if not empty, only its calls are compared, with their callees
  std::vector<std::string> sources{};  ///< folders in which to look for source files first
  bool json = false;
};

enum class Comparison {
  Same,
  Diverged,
  Undecided,  ///< no difference was found, but one trace has a gap or stops early, or decoding was cancelled
};

/// Compares the instructions that each thread ran in user space, by their places in the binaries. Threads are paired by
/// the order in which their parents made them. Thread-safe. Throws CannotAnswer if a trace does not show every branch,
/// if the two ran different builds, or if there is nothing to compare.
PTDECODE_API Comparison write_divergence(const Trace& old_run, const Trace& new_run, const DivergenceOptions& options,
                                         const TextSink& sink);

}  // namespace ptdecode

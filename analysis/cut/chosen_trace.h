#pragma once

#include <map>

#include "analysis/common/sample_filter.h"
#include "decoder/flow/excerpt.h"
#include "session/session.h"

namespace ptdecode {

/// Ticks from `first` to `last`; empty as it is made.
struct TickSpan {
  u64 first = kNever;
  u64 last = 0;

  void add(const TickSpan& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

/// Where in a recording the trace is that some options choose.
struct ChosenTrace {
  std::vector<FileRange> ranges;  ///< with all that decoding it needs
  TickSpan ticks;                 ///< of what is chosen

  /// By cpu: the ticks for which the decoder needs the context switches, if these reach further.
  std::map<i32, TickSpan> switch_ticks;
};

/// Decodes the trace up to the end of what is chosen. Throws CannotAnswer as `cut` does, unless it is cancelled.
ChosenTrace find_chosen_trace(Session& session, const DecodeOptions& decode, const SampleFilter& filter);

}  // namespace ptdecode

// Events as perf writes them: "cycles:u,cpu-clock" or "intel_pt/cyc=0/k".
#pragma once

#include "record/pmu.h"

namespace ptdecode::recorder {

struct EventName {
  std::string text;  ///< without the modifiers
  std::string name;  ///< without the terms too
  std::vector<Term> terms{};
  bool user = false;  ///< the modifiers u and k
  bool kernel = false;
};

/// Throws BadOption.
std::vector<EventName> parse_events(const std::vector<std::string>& lists);

/// The type and config of a generic event, such as cycles or L1-dcache-load-misses. Throws BadOption if there is none.
perf_event_attr generic_attr(const std::string& name);

}  // namespace ptdecode::recorder

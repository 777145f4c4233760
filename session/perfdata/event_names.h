#pragma once

#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// Of an event whose type is one of the kernel's fixed ones, without modifiers.
std::string generic_event_name(const perf_event_attr& attr);

/// Gives each event without a name the one under which it was most likely recorded.
void name_events(std::vector<Event>& events, const std::optional<AuxInfo>& aux_info, Bytes tracing_data);

/// Sets `perf_name_size` of the events that have no name yet. Call it when all names that perf reads are known.
void note_perf_names(std::vector<Event>& events, Bytes tracing_data);

}  // namespace ptdecode

#pragma once

#include <string>

#include "session/perfdata/perf_data.h"

namespace ptdecode::script {

/// Whether the recording says what the wall clock showed at one of its times.
bool has_wall_clock(const PerfData& data);

/// The local date and time at one of the recording's times.
std::string time_of_day(const PerfData& data, u64 time, bool nanoseconds);

/// ", type = 8, size = 128, ...": the members that are not zero.
std::string describe_attr(const perf_event_attr& attr);

}  // namespace ptdecode::script

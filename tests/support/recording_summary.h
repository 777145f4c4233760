// For comparing what the reader makes of two forms of a recording.
#pragma once

#include "tests/support/recording_builder.h"

namespace ptdecode::test {

/// Two events, some features and sideband, and four buffers of 512 bytes: 'a' and 'c' on cpu 0, 'b' and 'd' on cpu 1.
RecordingBuilder typical_recording();

std::string trace_of(const PerfData& data, const AuxBuffer& buffer);

/// The records and the trace, without their places in the file.
std::string contents_summary(const PerfData& data);

/// That, and the events, features and warnings.
std::string summary(const PerfData& data);

}  // namespace ptdecode::test

// Bare trace gets a perf.data around it, so that everything that reads a recording reads it too.
#pragma once

#include "decoder/bytes.h"
#include "ptdecode/raw.h"

namespace ptdecode {

/// Throws std::runtime_error if a setting is out of range.
std::string wrap_raw_trace(Bytes trace, const RawTrace& raw);

}  // namespace ptdecode

// What all functions that write text have in common.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ptdecode/api.h"
#include "ptdecode/errors.h"

namespace ptdecode {

/// Receives output piece by piece, in order, on the thread that asked for it. A piece is valid only during the call.
/// What the sink throws ends the work and reaches the caller.
using TextSink = std::function<void(std::string_view)>;

/// `text` with each byte that could control a terminal spelled as `\xNN`. Thread-safe.
PTDECODE_API std::string printable(std::string_view text);

}  // namespace ptdecode

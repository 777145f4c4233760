#pragma once

#include <set>

#include "session/session.h"

namespace ptdecode {

/// The binaries of which the trace or a recorded sample shows any code; never their patched versions. It decodes all
/// of the trace, with the jobs, progress and cancelling of `decode`.
std::set<const Binary*> used_binaries(Session& session, const DecodeOptions& decode);

}  // namespace ptdecode

#pragma once

#include "session/session.h"

namespace ptdecode {

/// The id of the innermost call of `function` that is in progress at a thread's instruction. Empty if there is none
/// whose start was seen.
std::string id_of_call_at(Session& session, const DecodeOptions& decode, ThreadKey thread, u64 position,
                          std::string_view function);

}  // namespace ptdecode

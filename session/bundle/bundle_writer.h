#pragma once

#include <functional>

#include "session/session.h"

namespace ptdecode {

/// Passes the bytes of a bundle of the session's recording to `write`. The same files give the same bytes. Throws
/// std::runtime_error if the recording came through a pipe or a file cannot be read, and whatever `write` throws.
void pack_bundle(Session& session, bool prefer_kallsyms, const std::function<void(std::string_view)>& write);

}  // namespace ptdecode

#pragma once

#include <string>

namespace ptdecode {

enum class Artifact { Executable, DebugInfo };

/// The path of a file fetched from the servers in DEBUGINFOD_URLS. Empty if that is not set, libdebuginfod is not
/// installed or no server has the file.
std::string fetch_from_debuginfod(const std::string& build_id, Artifact artifact);

}  // namespace ptdecode

// The files that a command line tells the command to read.
#pragma once

#include <string>
#include <vector>

namespace ptdecode::tools {

class InputOptions;

/// The names in the file of a `file://` list, one to a line. Throws BadInput if it cannot be read, is not
/// text or has no name: an empty filter would keep everything.
std::vector<std::string> read_list(const std::string& path);

/// The recordings, the kernel's files, and every list that has been read.
std::vector<std::string> files_named_by(const InputOptions& input);

}  // namespace ptdecode::tools

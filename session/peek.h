#pragma once

#include <string>

namespace ptdecode {

/// Up to `size` of the bytes that the next reader of `path` will get; "-" is standard input. Of a pipe, as many as have
/// come once there are any. Empty if the file cannot be read without effect, as a named pipe or a terminal.
std::string peek_file(const std::string& path, size_t size);

}  // namespace ptdecode

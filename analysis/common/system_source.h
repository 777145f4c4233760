#pragma once

#include <string_view>

namespace ptdecode {

/// Whether a source file belongs to the system's headers or to a language's own library.
inline bool is_system_source(std::string_view file) {
  return (file.starts_with("/usr/") && file.find("/include/") != file.npos) || file.starts_with("/usr/lib/") ||
         file.starts_with("/rustc/");
}

}  // namespace ptdecode

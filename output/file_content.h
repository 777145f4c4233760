#pragma once

#include "output/output_file.h"

namespace ptdecode {

/// Tells by the file's first bytes, or by its name where its format has no magic number. Result if there is no file.
Content content_of(const std::string& path);

/// Such as "a recording".
const char* describe(Content content);

}  // namespace ptdecode

// The format of saved counts, which docs/pgo.md describes.
#pragma once

#include "ptdecode/counts.h"

namespace ptdecode::counts {

using Recordings = std::map<std::string, std::string>;

std::string encode(const Recordings& recordings, const std::vector<BinaryCounts>& binaries);

/// Throws std::runtime_error, with `name` and the cause.
void decode(std::string_view bytes, const std::string& name, Recordings& recordings,
            std::vector<BinaryCounts>& binaries);

bool has_magic(const std::string& path);

/// "-" is standard input. Throws std::runtime_error, naming the file and the cause.
void read(const std::string& path, Recordings& recordings, std::vector<BinaryCounts>& binaries);

}  // namespace ptdecode::counts

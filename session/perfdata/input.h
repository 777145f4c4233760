// Turns whatever the user names into seekable, uncompressed bytes.
#pragma once

#include <vector>

#include "session/perfdata/damage.h"
#include "session/perfdata/storage.h"

namespace ptdecode {

/// Fills empty storage. The first section is the file with the header, at offset 0; the others are the data.N files
/// of a directory, which hold only records. Throws std::runtime_error unless the first starts like a perf.data.
std::vector<perf_file::Section> load_input(const std::string& path, Storage& storage, DamageLog& damage);
std::vector<perf_file::Section> load_input(Bytes bytes, Storage& storage, DamageLog& damage);

}  // namespace ptdecode

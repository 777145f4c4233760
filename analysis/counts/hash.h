// Hashes are part of saved counts, so what goes into them must not change within a version of that format.
#pragma once

#include <string>
#include <string_view>

namespace ptdecode {
class PerfData;
}

namespace ptdecode::counts {

inline constexpr size_t kHashSize = 16;

/// XXH3's 128 bits, as bytes.
std::string hash_of(std::string_view bytes);

/// Of the kernel's records and the trace, so it does not depend on the file's name or compression.
std::string hash_of(const PerfData& data);

}  // namespace ptdecode::counts

#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace ptdecode {

/// Such as "512 ns" or "1.50 ms". The unit is two columns wide, so seconds end in a space.
inline std::string duration_text(std::uint64_t nanoseconds) {
  if (nanoseconds < 1000) return fmt::format("{} ns", nanoseconds);
  auto scaled = static_cast<double>(nanoseconds) / 1000;
  const char* unit = "us";
  for (const char* larger : {"ms", "s"}) {
    if (scaled < 999.995) break;
    scaled /= 1000;
    unit = larger;
  }
  return fmt::format("{:.2f} {:2}", scaled, unit);
}

}  // namespace ptdecode

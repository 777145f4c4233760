#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace ptdecode {

/// Such as "512 ns" or "1.50 ms".
inline std::string duration_text(std::uint64_t nanoseconds) {
  if (nanoseconds < 1000) return fmt::format("{} ns", nanoseconds);
  auto scaled = static_cast<double>(nanoseconds) / 1000;
  const char* unit = "us";
  for (const char* larger : {"ms", "s"}) {
    if (scaled < 999.995) break;
    scaled /= 1000;
    unit = larger;
  }
  return fmt::format("{:.2f} {}", scaled, unit);
}

/// For a column that is aligned at the right: the unit is always two characters wide.
inline std::string duration_cell(std::uint64_t nanoseconds) {
  const std::string text = duration_text(nanoseconds);
  return text.ends_with(" s") ? text + ' ' : text;
}

}  // namespace ptdecode

// Small pieces of text that messages and outputs of every layer share.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace ptdecode {

/// The remedy for kernel code that is missing or has been patched.
inline constexpr auto kRecordKernelCode = "record with ptdecode record --kernel or perf record --kcore";

/// Such as "1 thread" or "2 threads".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// A time as --time takes it, such as "12345.000006789".
inline std::string seconds_text(std::uint64_t nanoseconds) {
  return fmt::format("{}.{:09}", nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000);
}

/// What follows the last slash: a string of a string, and a view of a view.
template <typename Text>
Text file_name_of(const Text& path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace ptdecode

// Choosing samples by thread, code, time and cpu. All functions are thread-safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ptdecode/trace.h"

namespace ptdecode {

/// A sample passes if it is in every list that is not empty. Times and cpus are chosen in DecodeOptions. An element
/// that matches nothing in the recording adds to the trace's warnings.
struct Filter {
  std::vector<int> pids{};
  std::vector<int> tids{};
  std::vector<std::string> comms{};  ///< names of threads, or globs
  std::vector<std::string> dsos{};   ///< paths, file names or globs

  /// Full or unqualified names, globs, FILE:LINE, SYMBOL+OFFSET, BINARY+ADDRESS, or run-time addresses in hex.
  std::vector<std::string> symbols{};
  std::uint64_t address_range = 1;  ///< the bytes that each address or offset in `symbols` stands for
};

/// Reads perf's --time: "START,STOP" in seconds, either of which may be empty, several of these with spaces between
/// them, or shares of the recording such as "10%/2" and "0%-10%,30%-40%". A time may have a unit: ns, us, ms or s.
/// With a plus sign, START counts from the recording's start and STOP from START: "+2s,+10ms". With `relative`, all
/// times count from the recording's start. Throws std::runtime_error, with a line for the user, on anything else.
PTDECODE_API std::vector<TimeRange> parse_times(const Trace& trace, std::string_view text, bool relative = false);

/// Reads a list such as "0,2-5". Throws std::runtime_error, with a line for the user, on anything else.
PTDECODE_API std::vector<int> parse_cpus(std::string_view text);

/// Reads a time with its unit, such as "500ns" or "1.5ms", as nanoseconds. Throws BadOption on anything else.
PTDECODE_API std::uint64_t parse_duration(std::string_view text);

}  // namespace ptdecode

// The jitdump format, in which a JIT compiler logs the code that it generates.
#pragma once

#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// Its views point into the parsed bytes.
struct Jitdump {
  /// The code from `address` up to the next line's.
  struct Line {
    u64 address = 0;
    u32 line = 0;
    std::string_view file;
  };

  struct Body {
    u64 address = 0;  ///< where it was first loaded
    u64 index = 0;    ///< the compiler's number for it
    std::string_view name;
    Bytes code;
    std::vector<Line> lines;  ///< by address
  };

  /// A load or a move.
  struct Placement {
    u64 time = 0;
    u64 address = 0;
    size_t body = 0;
  };

  bool arch_timestamps = false;  ///< times are in the trace's ticks, not in nanoseconds of CLOCK_MONOTONIC
  u64 start_time = 0;            ///< when the file was begun
  std::vector<Body> bodies;
  std::vector<Placement> placements;  ///< in file order
  std::string error;                  ///< why the rest was not read, continuing a sentence that starts with the path
};

/// Takes any bytes, and keeps what comes before any damage.
Jitdump parse_jitdump(Bytes bytes);

}  // namespace ptdecode

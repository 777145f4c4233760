#pragma once

#include "analysis/cursor/named_code.h"
#include "analysis/cursor/stops.h"
#include "ptdecode/history.h"

namespace ptdecode {

struct HistoryRow {
  enum class Kind : u8 {
    Line,  ///< or, without debug information, a function
    Loop,  ///< the deeper rows after it are its body
    Gap,
    Untraced,
    Diverted,  ///< the kernel went on elsewhere than it was entered from
    UnmatchedReturn,
  };

  Kind kind = Kind::Line;
  NamedCode code{};
  u64 count = 1;
  unsigned depth = 0;      ///< the loops around it
  bool at_least = false;   ///< the search ended within the loop
  bool shortened = false;  ///< the first rows of the loop's body are left out
};

struct UnmatchedReturn {
  std::vector<NamedCode> stack;  ///< at the return
  NamedCode call;
  NamedCode target;
  u64 instructions_since = 0;
};

struct ThreadHistory {
  ThreadStop stop;
  std::vector<HistoryRow> rows{};  ///< the oldest first
  bool from_start = false;         ///< the thread's trace has nothing before them
  std::vector<NamedCode> stack{};
  std::optional<UnmatchedReturn> unmatched_return{};  ///< the latest of those that were passed
  std::optional<u64> unmapped_target{};               ///< of the last instruction
  std::optional<NamedCode> next{};                    ///< the instruction before which it was interrupted for good
  AddressSpace space{};
  bool in_system_call = false;
};

struct TraceHistory {
  std::vector<ThreadHistory> threads{};  ///< as `find_stops` orders them
  std::vector<ThreadStop> others{};      ///< there was no room for these
  bool rough_times = false;              ///< as in CursorOptions
};

TraceHistory find_history(const Trace& trace, const HistoryOptions& options);

}  // namespace ptdecode

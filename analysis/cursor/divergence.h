#pragma once

#include <array>

#include "analysis/cursor/named_code.h"
#include "ptdecode/divergence.h"

namespace ptdecode {

/// Two threads that parted, or that could not be compared to their ends.
struct Parting {
  /// What one run did after the last instruction that both have.
  enum class Action : u8 { Branched, FellThrough, Called, Returned, WentOn, Exited, Stopped, Lost, Absent };

  struct Side {
    CursorThread thread{};  ///< unless it is Absent
    Action action = Action::Absent;
    u64 position = 0;  ///< of that instruction
    u64 time = 0;
    std::vector<NamedCode> lines{};  ///< the first few that it ran then
    std::string call_id{};           ///< of the chosen function or else the innermost; empty if its start was not seen
  };

  /// If not, one trace does not tell what came next.
  bool is_divergence() const {
    const auto is_known = [](const Side& side) {
      return side.action != Action::Stopped && side.action != Action::Lost;
    };
    return is_known(sides[0]) && is_known(sides[1]);
  }

  std::array<Side, 2> sides{};     ///< the old run's and the new one's
  u64 common = 0;                  ///< the instructions that were alike
  std::vector<NamedCode> stack{};  ///< at the last of those
};

struct Divergence {
  std::string function;           ///< the one that was chosen
  size_t threads = 0;             ///< pairs in which something was compared
  u64 common = 0;                 ///< of all threads
  std::vector<Parting> partings;  ///< divergences first, and those by time. Only the first has its ids.
};

Divergence find_divergence(const Trace& old_run, const Trace& new_run, const DivergenceOptions& options);

}  // namespace ptdecode

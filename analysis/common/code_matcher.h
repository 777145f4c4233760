// The one way in which options name code. docs/script.md tells it to users.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "analysis/common/symbolizer.h"

namespace ptdecode {

class Session;

/// Offsets [start, end) of a binary, which a pattern selected.
struct CodeRange {
  enum class Kind : u8 {
    Function,    ///< a whole symbol, which is entered at `start`
    Inlined,     ///< a piece of a function that exists only inside others
    Line,        ///< a piece of a source line; empty if the line begins here but shares its code with the next
    Instruction  ///< SYMBOL+OFFSET or BINARY+OFFSET
  };

  const Binary* binary = nullptr;  ///< never a patched version: compare with Binary::original()
  u64 start = 0;
  u64 end = 0;
  Kind kind = Kind::Function;
};

/// The code that some patterns select in one recording. Each pattern is read in the first of these ways that finds
/// anything in the recording's binaries:
///
///   1. a symbol's name, as a NamePattern: exact, unqualified or a glob
///   2. FILE:LINE, where FILE is the end of a path; code that is inlined at that line belongs to it
///   3. SYMBOL+OFFSET, or BINARY+ADDRESS with an address as the binary was linked
///   4. the name of an inlined function of user space
///
/// As in perf, a pattern that reads as a hexadecimal number is also a run-time address.
///
/// Immutable, thread-safe and cheap to copy. It must not outlive the session.
class CodeMatcher {
 public:
  /// Loads symbols and debug information as far as it must. `address_range` is the number of bytes that an address or
  /// an offset stands for.
  CodeMatcher(Session& session, std::span<const std::string> patterns, u64 address_range = 1);

  /// Whether there are no patterns. Nothing matches then.
  bool empty() const { return selection_->names.empty(); }

  /// `location` is that of `address`, with its symbol.
  bool matches(u64 address, const Location& location) const;

  /// Whether any code of the function matches.
  bool matches_function(const Mapping& mapping, const Function& function) const;

  /// The same for the symbol at `location`.
  bool matches_function(const Location& location) const;

  /// Whether a pattern selected a symbol or an inlined function by this name.
  bool matches_name(std::string_view name) const { return selection_->names.contains(name); }

  /// By binary, and in each by start. They may overlap.
  const std::vector<CodeRange>& ranges() const { return selection_->ranges; }

  /// Run-time addresses, in any process.
  const std::vector<u64>& addresses() const { return selection_->addresses; }

  /// For each pattern that names nothing, a line that says so and suggests what was meant.
  const std::vector<std::string>& misses() const { return selection_->misses; }

 private:
  struct Selection {
    std::vector<std::string> patterns;
    std::unordered_set<std::string_view> names;  ///< the patterns too, for symbols that their binaries do not list
    std::vector<CodeRange> ranges;
    std::vector<CodeRange> parts;  ///< the ranges that are not whole symbols, joined so that none overlap
    std::vector<u64> addresses;
    std::vector<std::string> misses;
    u64 address_range = 1;
  };
  class Resolver;

  /// Whether any of `size` bytes at `address`, which is `offset` in `binary`, were selected other than by name.
  bool matches_bytes(const Binary& binary, u64 offset, u64 address, u64 size) const;

  std::shared_ptr<const Selection> selection_;
};

/// A matcher whose misses become the session's warnings.
CodeMatcher match_or_warn(Session& session, std::span<const std::string> patterns, u64 address_range = 1);

}  // namespace ptdecode

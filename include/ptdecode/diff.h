// What changed between two runs or two builds: by function, inlined function, line and stack.
//
//   const Difference difference = diff(Trace::open("old.data"), Trace::open("new.data"));
//   write_difference(difference, {}, sink);
//
// Times are nanoseconds, and 0 unless both traces have timestamps. All functions are thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/stacks.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// One for each of the two recordings.
template <class T>
struct OldAndNew {
  T before{};
  T after{};

  bool operator==(const OldAndNew&) const = default;
};

/// The column whose change, up or down, orders the rows. Lines and inlined functions go by instructions in place
/// of calls, and by time in place of a latency.
enum class DiffOrder { Instructions, Time, Calls, Median, P99 };

struct DiffOptions {
  OldAndNew<DecodeOptions> decode{};
  Filter filter{};

  /// If set, only the functions of this name, with or without its scopes, or of this glob; and the code in them.
  std::string function{};
  bool inlines = false;  ///< inlined functions are frames too, and so have calls and latencies in `functions`
  bool stacks = false;   ///< fill Difference::frames

  DiffOrder order = DiffOrder::Instructions;
  std::vector<std::string> sources{};  ///< as in AnnotateOptions; for the new build
};

/// Code that ran in only one recording has zeros for the other.
struct Difference {
  using Change = OldAndNew<std::uint64_t>;

  /// The columns are those of FunctionCalls. The names are the new ones, if it ran in the new recording.
  struct FunctionRow {
    std::string function;
    std::string binary;
    Change calls{};
    Change instructions{};
    Change total_instructions{};
    Change self{};
    Change total{};
    Change whole_calls{};
    Change median{};
    Change p99{};
  };

  /// The copies of a function that are inlined into one real function, with all that is inlined into them.
  struct InlinedRow {
    std::string function;
    std::string host;
    std::string binary;
    Change instructions{};
    Change time{};
  };

  /// A line in all its inlined copies. Code from the system's headers counts for the line that it is inlined at.
  struct LineRow {
    std::string function;  ///< whose source has the line
    std::string binary;
    std::string file;
    OldAndNew<unsigned> line{};  ///< 0 in a build that is not known to have it
    Change instructions{};
    Change time{};
    std::optional<std::string> text{};  ///< if the new build has the line, and its source was found
  };

  /// A frame of the differential flame graph, with its own cost.
  struct StackRow {
    unsigned depth = 0;        ///< 0 for an outermost one
    std::size_t function = 0;  ///< in `frame_names`
    Change instructions{};
    Change time{};
  };

  bool timed = false;
  bool has_latencies = false;  ///< if neither trace has timestamps, `median` and `p99` are in instructions
  DiffOrder order = DiffOrder::Instructions;
  OldAndNew<bool> whole{};  ///< nothing of what ran is missing from the recording's counts

  /// Of all that passes the filters or, with DiffOptions::function, of those functions and their callees.
  Change instructions{};
  Change time{};

  // The largest change first.
  std::vector<FunctionRow> functions{};
  std::vector<InlinedRow> inlined{};
  std::vector<LineRow> lines{};

  std::vector<StackRow> frames{};  ///< each before its callees, which are in order of name
  std::vector<std::string> frame_names{};
  std::vector<std::string> frame_binaries{};  ///< for each of those; empty for a frame that is no function
};

/// Throws CannotAnswer if a recording has no trace of every branch, or if `options` names a function that ran in
/// neither, and std::runtime_error if it is cancelled.
PTDECODE_API Difference diff(const Trace& before, const Trace& after, const DiffOptions& options = {});

struct DifferenceLayout {
  /// `Folded` and `Svg` are the differential flame graph, and need DiffOptions::stacks.
  enum class Format { Text, Csv, Json, Folded, Svg };

  Format format = Format::Text;
  std::size_t top = 0;                             ///< the most rows of each table; 0 for all, but for 15 in text
  StackWeight weight = StackWeight::Instructions;  ///< of the flame graph
  bool colour = false;
};

/// Throws CannotAnswer for a flame graph by time of a difference that has none.
PTDECODE_API void write_difference(const Difference& difference, const DifferenceLayout& layout, const TextSink& sink);

/// The HTML page of the difference, which also holds the page of each run. Returns what `diff` does, with stacks.
PTDECODE_API Difference write_difference_page(const Trace& before, const Trace& after, const DiffOptions& options,
                                              const PageOptions& page, const TextSink& sink);

}  // namespace ptdecode

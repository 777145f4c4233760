// Call stacks and timelines of calls, in the formats of viewers.
//
// All functions are thread-safe. They throw std::runtime_error, with a line for the user, if the recording has no
// trace that shows calls. Without timestamps, an instruction stands for a nanosecond, and the trace gets a warning.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/recording_set.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

enum class StackFormat { Folded, Pprof, Html };
enum class StackWeight { Instructions, Time };

/// For StackFormat::Html alone.
struct PageOptions {
  bool source = true;                    ///< it holds the source text and disassembly of the hottest functions
  std::vector<std::string> sources{};    ///< folders in which to look for source files first
  std::vector<std::string> functions{};  ///< names or globs: it explains and annotates these too
  std::string call_id{};                 ///< of DecodeOptions::call, which the page names
};

struct StackOptions {
  DecodeOptions decode{};
  Filter filter{};
  StackFormat format = StackFormat::Folded;
  StackWeight weight = StackWeight::Instructions;  ///< pprof and HTML hold both, and show this one first
  std::string title{};                             ///< of the HTML page
  bool inlines = false;                            ///< inlined functions are frames
  unsigned max_stack = 0;  ///< if not 0, only so many innermost frames are kept, under one named `[outer frames]`
  PageOptions page{};
};

PTDECODE_API void write_stacks(const Trace& trace, const StackOptions& options, const TextSink& sink);

/// The sum, in any format but HTML. It has times only if all recordings have. Fails if none can be used.
PTDECODE_API void write_stacks(const RecordingSet& recordings, const StackOptions& options, const TextSink& sink);

enum class TimelineFormat { Perfetto, Chrome };

struct TimelineOptions {
  DecodeOptions decode{};
  Filter filter{};
  TimelineFormat format = TimelineFormat::Perfetto;
  std::uint64_t min_duration = 0;  ///< in nanoseconds; shorter calls are left out

  /// If not 0, a file ends after so many calls, markers and errors. If more follow, `next_file` is called, and the sink
  /// then gets another whole file. The calls in progress are cut in two.
  std::uint64_t split = 0;
  std::function<void()> next_file{};

  bool inlines = false;  ///< inlined functions are slices too
};

/// Writes while it decodes, in constant memory.
PTDECODE_API void write_timeline(const Trace& trace, const TimelineOptions& options, const TextSink& sink);

}  // namespace ptdecode

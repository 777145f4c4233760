// Counting samples by thread and code, as `perf report` does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/recording_set.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// What the rows of a report are, and how they are written.
struct ReportLayout {
  enum class Format { Text, Csv, Json };

  Format format = Format::Text;
  std::vector<std::string> sort{};  ///< the keys of --sort; the default ones if empty
  double percent_limit = 0;         ///< rows with a smaller share are left out
  bool full_source_path = false;

  /// These are for text only.
  bool show_samples = false;  ///< the column of -n
  bool quiet = false;         ///< no comment lines
  bool colour = false;
};

/// Members that are named after one of perf's options mean what that option means.
struct ReportOptions {
  DecodeOptions decode{};
  Filter filter{};
  std::optional<std::string> itrace{};  ///< perf's default for the recording if absent
  bool bare_itrace = false;             ///< that default is the one for --itrace without a value
  bool decode_trace = true;             ///< false for --no-itrace

  ReportLayout layout{};
  std::optional<bool> branch_stack{};       ///< by default, if samples have branch stacks
  std::optional<bool> children{};           ///< by default, if samples have call chains
  std::optional<std::string> call_graph{};  ///< the value of -g, such as "folded,0,caller"
  unsigned max_stack = 0;                   ///< 0 for 127, or more if `itrace` asks for more

  /// Throw Unsupported where perf would print more, instead of adding to the trace's warnings.
  bool all_or_nothing = false;

  bool header = false;   ///< begin with how the recording was made
  bool inlines = false;  ///< inlined functions are symbols, and frames of call chains

  /// Arm SPE: one table of all sampled operations, weighed by latency, with columns for latency, where loads were
  /// served, and mispredictions. A sort key of data implies it.
  bool operations = false;
};

/// Writes a table for each event that has samples; if none has, the trace's warnings say why. The text does not depend
/// on the number of threads. Throws std::runtime_error, with a line for the user, on a bad option. Thread-safe.
PTDECODE_API void write_report(const Trace& trace, const ReportOptions& options, const TextSink& sink);

/// The sum, with a table for each name of an event. Fails too if no recording can be used, or if only some would be
/// reported with call chains or by branch.
PTDECODE_API void write_report(const RecordingSet& recordings, const ReportOptions& options, const TextSink& sink);

/// Reports on program counters that a debug probe sampled. `samples_path` names lines of "ADDRESS COUNT" or a gmon.out,
/// and is "-" for standard input; `binary_path` names the ELF file that ran. Returns warnings, a line each. Throws
/// std::runtime_error, with a line for the user, if either file cannot be used. Thread-safe.
PTDECODE_API std::vector<std::string> write_pc_report(const std::string& samples_path, const std::string& binary_path,
                                                      const ReportLayout& layout, const TextSink& sink);

}  // namespace ptdecode

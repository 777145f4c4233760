// Groups of options that several subcommands have.
#pragma once

#include "output/dump.h"
#include "ptdecode/filter.h"
#include "ptdecode/recording_set.h"
#include "ptdecode/trace.h"
#include "tools/command.h"

namespace ptdecode::tools {

/// The recording, and where its binaries are.
class InputOptions {
 public:
  /// The file as an argument or after -i, and -f.
  void declare_file(Options& options, const char* help = nullptr);

  /// Those, and --symfs, --binaries, --vmlinux, --kallsyms, --buildid-dir and those for guests.
  void declare(Options& options, const char* file_help = nullptr);

  /// At least one.
  std::vector<std::string> paths() const;
  bool has_several() const { return paths_.size() > 1; }
  const OpenOptions& open_options() const { return open_; }

  /// Opens the only recording. Its warnings are printed when the subcommand has run.
  Trace open() const { return open(open_); }
  Trace open(const OpenOptions& options) const;

  /// The same for one of `paths`, whose warnings then name it.
  static Trace open_one_of_several(const std::string& path, const OpenOptions& options);

  /// All of them. Warnings are printed as they come. Among several, a file of no use is reported and skipped.
  RecordingSet recordings(const std::string& times) const;

 private:
  std::vector<std::string> paths_;
  OpenOptions open_;
};

/// Adds a line to the warnings, after those of the recordings.
void warn_after_run(std::string line);

/// The warnings of every recording that InputOptions opened, which it then lets go of.
std::vector<std::string> take_warnings();

/// Whether a recording was read from standard input, which cannot be read again.
bool consumed_standard_input();

/// What to decode, and on how many threads.
class DecodeChoice {
 public:
  /// --jobs.
  void declare_jobs(Options& options);

  /// That, and --time, --call, --cpu, --pid, --tid, --comms, --dsos and --symbols. In perf, only `report` has -d for
  /// --dsos.
  void declare(Options& options, bool short_dsos = false);

  /// With a progress bar. With `relative_times`, --time counts from the start of the recording.
  DecodeOptions decode_options(const Trace& trace, bool relative_times = false) const;

  /// The same for a set of recordings, each of which gives `times` its own meaning.
  DecodeOptions options_without_times() const;
  const std::string& times() const { return times_; }

  /// If so, only `decode_options` can be used.
  bool has_call() const { return !call_.empty(); }
  const std::string& call_id() const { return call_; }

  /// Whether `filter` has any list.
  bool filters_samples() const;

  /// Whether any option leaves some of the trace out.
  bool chooses_part() const;

  Filter filter;

 private:
  DecodeOptions common_options() const;

  unsigned jobs_ = 0;
  std::string call_;
  std::string times_;
  std::vector<int> cpus_;
};

/// --itrace and --no-itrace.
struct ItraceChoice {
  void declare(Options& options);

  /// If the value has the letter `d`.
  void write_log(const Trace& trace, const DecodeOptions& decode, const TextSink& sink) const {
    if (text) write_debug_log(trace, *text, decode, sink);
  }

  bool given = false;               ///< --itrace was, with or without a value
  bool decode_trace = true;         ///< false after --no-itrace
  std::optional<std::string> text;  ///< the value
};

}  // namespace ptdecode::tools

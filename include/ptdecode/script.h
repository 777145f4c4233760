// Printing a recording's samples, as `perf script` does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// Members that are named after one of perf's options mean what that option means.
struct ScriptOptions {
  enum class Format { Text, JsonLines };
  enum class Times { Absolute, Relative, Delta };

  /// Records to print among the samples, as with --show-NAME-events.
  struct Events {
    bool task = false;
    bool mmap = false;
    bool context_switch = false;
    bool namespaces = false;
    bool cgroup = false;
    bool lost = false;
    bool bpf = false;
    bool text_poke = false;
  };

  DecodeOptions decode{};
  Filter filter{};
  std::optional<std::string> itrace{};  ///< perf's default for the recording if absent
  bool decode_trace = true;             ///< false for --no-itrace
  std::uint64_t last = 0;               ///< if not 0, only each thread's last so many samples
  std::vector<std::string> graph_functions{};
  Events show{};

  Format format = Format::Text;
  std::vector<std::string> fields{};  ///< the values of -F, in order
  Times times = Times::Absolute;
  bool nanoseconds = false;
  bool disassemble = false;  ///< instructions in place of their bytes, as with --xed
  bool align_dsos = false;   ///< cut or pad the names of binaries to one width, as --call-trace does
  bool full_source_path = false;
  unsigned max_blocks = 0;

  bool call_chains = true;  ///< false for --hide-call-graph
  bool inlines = false;     ///< add inlined functions to call chains
  unsigned max_stack = 127;
  std::vector<std::string> stop_bt{};

  /// A plug-in with perf's interface. It is called on the calling thread, after the sink has had all earlier text.
  std::string dlfilter{};
  std::vector<std::string> dlargs{};

  /// Throw Unsupported where perf would print more, instead of adding to the trace's warnings.
  bool all_or_nothing = false;

  bool header = false;  ///< begin with what `write_header` writes
};

/// Writes the samples in order. The text does not depend on the number of threads. Throws std::runtime_error, with a
/// line for the user, on a bad option. Any number of threads may call this at once.
PTDECODE_API void write_script(const Trace& trace, const ScriptOptions& options, const TextSink& sink);

/// Writes how and where the recording was made, as `perf script --header-only` does. Thread-safe.
PTDECODE_API void write_header(const Trace& trace, const TextSink& sink);

/// Writes the build id and path of each binary that the recording lists, as `perf buildid-list` does. Thread-safe.
PTDECODE_API void write_build_ids(const Trace& trace, const TextSink& sink);

}  // namespace ptdecode

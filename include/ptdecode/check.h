// Finding out whether a recording decodes and, if not, why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

struct CheckOptions {
  unsigned jobs = 0;    ///< as in DecodeOptions
  bool verify = false;  ///< decode again with libipt or OpenCSD, and compare
  std::function<void(std::uint64_t done, std::uint64_t total)> progress{};
};

/// Names and paths are the recording's own bytes: pass them through `printable` before they reach a terminal.
struct CheckResult {
  struct Recording {
    std::string format;  ///< "intel_pt", "intel_bts", "cs_etm" or "arm_spe"; empty if no trace can be decoded
    std::string event;   ///< as it was given to perf record
    std::string arch;
    std::string cpuid;
    std::string os_release;
    std::uint64_t queues = 0;  ///< separate traces: one for each cpu or thread
    bool per_cpu = false;
    bool timed = false;
    bool user = false;
    bool kernel = false;
  };

  /// All errors of one kind.
  struct Error {
    int code = 0;  ///< as `script --itrace=e` prints it
    std::string message;
    std::uint64_t count = 0;
    std::uint64_t lost_bytes = 0;
  };

  /// A binary that is missing, of another build, or does not fit the trace.
  struct Binary {
    std::string name;
    std::string wanted_build_id;  ///< hex; empty if the recording has none
    std::string found_build_id;   ///< of the file that was refused or does not fit
    std::vector<std::string> tried;
    std::uint64_t lost_bytes = 0;
    std::string cause;
    std::string remedy;
  };

  struct Disagreement {
    std::uint64_t queue = 0;
    int cpu = -1;
    int tid = -1;
    std::uint64_t offset = 0;             ///< near which it is, in the queue's trace
    std::optional<std::uint64_t> ours;    ///< the next instruction's address; absent if there is none
    std::optional<std::uint64_t> theirs;  ///< likewise
    std::string detail;                   ///< why one is absent
  };

  struct Verification {
    std::string decoder;  ///< "libipt" or "OpenCSD"; empty if none can decode this trace
    std::uint64_t agreed_instructions = 0;
    std::vector<std::string> unverified;       ///< what was not compared, a line each
    std::optional<Disagreement> disagreement;  ///< the first; the comparison ends there
  };

  /// There is a trace, and nothing below tells of a loss or a disagreement.
  PTDECODE_API bool ok() const;

  Recording recording;
  std::uint64_t trace_bytes = 0;
  std::uint64_t lost_bytes = 0;  ///< of those, skipped after errors
  std::uint64_t instructions = 0;
  std::uint64_t lost_records = 0;   ///< other than trace, that the kernel dropped
  std::vector<std::string> damage;  ///< what reading skipped, repaired or cannot decode, a line each
  std::vector<Error> errors;        ///< overflows and lost trace data among them
  std::vector<Binary> binaries;
  std::optional<Verification> verification;
  std::vector<std::string> notes{};  ///< what was guessed or is amiss without costing trace, a line each
  std::uint64_t operations = 0;      ///< that Arm SPE sampled
};

/// Decodes the whole trace. Throws only if that exceeds a limit or reading fails. Thread-safe.
/// Afterwards, `ok()` equals `is_whole(trace.troubles())`, if there is a trace and no disagreement.
PTDECODE_API CheckResult check(const Trace& trace, const CheckOptions& options = {});

/// For people. The wording may change.
PTDECODE_API void write_check_text(const CheckResult& result, const TextSink& sink);

/// One line of JSON, with a version.
PTDECODE_API void write_check_json(const CheckResult& result, const TextSink& sink);

}  // namespace ptdecode

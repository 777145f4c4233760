// Opening a recording, looking up its code, and choosing what to decode of it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptdecode/api.h"
#include "ptdecode/errors.h"
#include "ptdecode/trouble.h"

namespace ptdecode {

class Session;
struct RawTrace;

/// The views are valid during the call.
struct CodeRequest {
  std::string_view binary;    ///< as `script` prints it
  std::string_view build_id;  ///< in hex; empty if the recording has none
  std::uint64_t offset = 0;   ///< in the file; the address for the kernel, anonymous memory and a raw trace's memory
};

/// Copies code into the buffer and returns how many bytes that was: 0 if it has none there. It is called on any thread,
/// but for one Trace never twice at once. Equal requests must get equal answers. What it throws ends the decode and
/// reaches the caller.
using CodeReader = std::function<std::size_t(const CodeRequest&, std::span<std::byte> into)>;

/// Where the code of KVM guests is, as in perf's options of the same names. See docs/guests.md.
struct GuestOptions {
  std::string kallsyms{};  ///< a copy of the guest's /proc/kallsyms; a kcore beside it gives the code
  std::string vmlinux{};
  std::string mount{};  ///< has each guest's root in a folder that is named by the pid of its hypervisor
  bool code = false;    ///< guests run the hypervisor's own code, at the same addresses
};

/// Where to look for the traced programs. Empty members take perf's defaults.
struct OpenOptions {
  std::string symfs{};                  ///< a folder that stands for the traced machine's root
  std::vector<std::string> binaries{};  ///< more folders, searched by path and by file name
  std::string build_id_cache{};
  std::string vmlinux{};
  std::string kallsyms{};
  CodeReader read_code{};  ///< asked for code that no file has; the Trace keeps a copy
  GuestOptions guests{};
};

/// Both ends are included, in nanoseconds of perf's clock.
struct TimeRange {
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;
};

/// Where one call lies in its recording. `find_call` in ptdecode/calls.h makes it of the call's id.
struct CallExtent {
  std::string function;
  bool inlined = false;
  int pid = -1;
  int tid = -1;
  std::int64_t thread = 0;         ///< unlike `tid`, it tells the idle threads of the cpus apart
  std::uint64_t first = 0;         ///< the instructions that the thread ran before the call
  std::uint64_t instructions = 0;  ///< those that it ran until the call's end
  bool timed = false;              ///< if so, `times` holds the times of all its samples
  TimeRange times{};
};

/// How to run one decode. Results never depend on `jobs`.
struct DecodeOptions {
  unsigned jobs = 0;               ///< threads; 0 for as many as the process may use
  std::vector<int> cpus{};         ///< only these; empty for all. What has no cpu passes.
  std::vector<TimeRange> times{};  ///< only these, in rising order; empty for all. What has no time passes.

  /// Decoding ends early, without an error, soon after any thread sets this. It must outlive the decode.
  const std::atomic<bool>* cancel = nullptr;

  /// Told the trace bytes done and their total, on the calling thread. What it throws ends the decode.
  std::function<void(std::uint64_t done, std::uint64_t total)> progress{};

  /// Only this call: its instructions, and its branches from the one that made it to the one that returned.
  std::optional<CallExtent> call{};
};

/// The mappings of one process at one moment. It has a meaning only to the Trace that it came from.
enum class AddressSpace : std::uint64_t {};

/// What is at an address. The views are valid as long as the Trace, and each is followed by a NUL.
struct CodeLocation {
  std::string_view binary = "";     ///< as `script` prints it; empty if nothing is mapped there
  std::uint64_t link_address = 0;   ///< the address in the binary's own headers
  std::string_view symbol = "";     ///< demangled; empty if there is none
  std::uint64_t symbol_offset = 0;  ///< from the symbol's start
};

struct SourceLocation {
  std::string file;  ///< empty if unknown
  unsigned line = 0;
  std::string function;
};

/// An open recording. Copies share it. All members are thread-safe, any number of threads may decode it at once, and
/// any number of recordings may be open. Names are the recording's own bytes, and need not be UTF-8 or printable.
///
/// The functions that open one throw BadInput or LimitExceeded if it cannot be read at all. Lesser damage ends up in
/// `troubles()` and in error samples.
class PTDECODE_API Trace {
 public:
  /// `path` names a perf.data file or directory or a bundle, or is "-" for standard input.
  static Trace open(const std::string& path, const OpenOptions& options = {});

  /// The contents of a perf.data. They must outlive the Trace, its copies, and all that reads from it.
  static Trace from_memory(std::span<const std::byte> contents, const OpenOptions& options = {});

  /// Bare trace, as one thread with the id 1: see ptdecode/raw.h. The bytes are copied.
  static Trace from_raw(std::span<const std::byte> bytes, const RawTrace& raw, const OpenOptions& options = {});

  /// Symbols load on first use.
  CodeLocation locate(AddressSpace space, std::uint64_t address) const;

  /// The innermost inlined function first, the real function last; empty without debug information.
  std::vector<SourceLocation> lines(AddressSpace space, std::uint64_t address) const;

  /// The bytes from `address` on, valid as long as the Trace: at least one whole instruction, or none.
  std::span<const std::byte> code(AddressSpace space, std::uint64_t address) const;

  /// What was skipped, lost or guessed so far, each thing once: ask after decoding.
  std::vector<Trouble> troubles() const;

  /// The same, a line each.
  std::vector<std::string> warnings() const;

 private:
  friend Session& session_of(const Trace& trace);
  explicit Trace(std::shared_ptr<Session> session) : session_(std::move(session)) {}

  std::shared_ptr<Session> session_;
};

}  // namespace ptdecode

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "auxtrace/time_conversion.h"
#include "ptdecode/trace.h"
#include "session/binaries/binary.h"

namespace ptdecode {

class PerfData;
struct Features;

/// Stands for the pid of every hypervisor that has no guest of its own in the options or the records.
inline constexpr i32 kAnyGuest = 0;

struct SearchPaths {
  std::string symfs;
  std::vector<std::string> directories;  ///< --binaries
  std::string build_id_cache;            ///< empty for perf's default
  std::string vmlinux;
  std::string kallsyms;
  std::string recording;  ///< the recording's own path, beside or in which kcore_dir and jitdump files may be
  CodeReader read_code;
  GuestOptions guests;
  std::string host;  ///< the folder with the running system's proc and sys; only tests and guests set it

  /// For the binaries of a guest: the pid of its hypervisor, or kAnyGuest. A file that has no build id is then never
  /// taken from the host.
  std::optional<i32> guest;
};

/// The name of a mapping that has no file, and whose code only `read_code` can give.
inline constexpr std::string_view kRawMemory = "[memory]";

/// Whether a kernel MMAP record of this name is that of the kernel itself, of the host or of a guest.
inline bool names_kernel_image(std::string_view path) {
  return path.starts_with("[kernel.kallsyms") || path.starts_with("[guest.kernel.kallsyms");
}

/// Why a binary's code cannot be used.
struct BinaryProblem {
  std::string name;
  std::string wanted_build_id;  ///< hex; empty if the recording has none
  std::string found_build_id;   ///< of a file that was refused
  std::vector<std::string> tried;
  std::string cause;
  std::string remedy;  ///< empty if none is known
  Trouble::Kind kind = Trouble::Kind::Binary;

  static BinaryProblem of_changed_file(const std::string& path) {
    return {.name = path,
            .cause = path + " changed while it was read, so the results may be wrong",
            .remedy = "run again with the file that ran",
            .kind = Trouble::Kind::Damage};
  }

  Trouble trouble() const { return {kind, cause, remedy, name}; }
};

/// All binaries of a recording. Thread-safe. Nothing is opened until its bytes or symbols are asked for.
class Binaries {
 public:
  Binaries(const PerfData& data, SearchPaths paths);

  /// For binaries without a recording. It is taken to trace the kernel, and to fit the clock of any jitdump file.
  Binaries(const Features& features, TimeConversion conversion, SearchPaths paths);
  ~Binaries();

  /// Those of a guest, which the lists below include from then on.
  Binaries& guest(i32 machine_pid);

  /// For a guest whose kernel no record maps: the whole kernel half, placed by its kallsyms.
  std::pair<std::string, Mapping> unrecorded_kernel() const;

  const GuestOptions& guest_options() const;

  /// What a user-space MMAP or MMAP2 record of process `pid` maps: a file, the vdso or anonymous memory. `recorded`
  /// has the record's range and offset, and `build_id` is the record's own, if any. The result has the code set, and
  /// the offset adjusted where the binary goes by address.
  Mapping user_mapping(i32 pid, std::string_view path, Bytes build_id, Mapping recorded);

  /// The same for a kernel MMAP record: the kernel itself (`[kernel.kallsyms]_text`, relocated) or a module.
  Mapping kernel_mapping(std::string_view path, Bytes build_id, Mapping recorded);

  /// All that the kernel's kcore holds, which includes code that no record announces, such as seccomp filters. Empty
  /// without a kcore, and before the kernel is mapped.
  std::vector<Mapping> kcore_mappings() const;

  /// Whether `mapping` has its code from kcore, which holds something other than `bytes` at `address`.
  bool kcore_differs(const Mapping& mapping, u64 address, Bytes bytes) const;

  /// The code that a KSYMBOL record registers. It has a name, and bytes if the header, kcore or pokes give them.
  Mapping ksymbol_mapping(std::string_view name, u64 address, u64 size);

  /// `mapping` with the same names and symbols, but `bytes` at `address`. Cut `mapping` to the pages concerned first.
  Mapping patched(const Mapping& mapping, u64 address, Bytes bytes);

  struct JitLoad {
    u64 time = 0;  ///< perf's nanoseconds; 0 if it is there from the start
    Mapping mapping;
    bool replaces = false;  ///< it may land on the code of an earlier load
  };

  /// If `path`, mapped by process `pid`, is a jitdump file: the code that it loads and moves, in that order.
  /// `address` and `time` are those of the record that maps the file.
  std::vector<JitLoad> jit_loads(i32 pid, std::string_view path, u64 address = 0, u64 time = 0);

  /// What had to be assumed about the code of JIT compilers.
  std::vector<Trouble> guesses() const;

  /// The run-time address of a function of the kernel; 0 if unknown.
  u64 kernel_symbol(std::string_view name) const;

  /// The binaries whose bytes or symbols were asked for and could not be had, by name.
  std::vector<BinaryProblem> problems() const;

  /// Every binary that was mapped, in order of first mapping. Patched versions are left out.
  std::vector<const Binary*> all() const;

  /// The files of all binaries, each once. It searches for them, but adds nothing to `problems()`.
  std::vector<UsedFile> files() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode

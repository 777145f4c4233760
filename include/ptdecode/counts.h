// Exact counts of the code that ran, and the profiles and coverage that are made of them.
//
//   Counts counts(Trace::open("first.data"));
//   counts.merge(Counts(Trace::open("second.data")));
//   write_bolt(counts, "server", sink);
//
// Everything here throws std::runtime_error, with a line for the user, when it fails. Different objects, and const
// ones, can be used by any number of threads at once.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/recording_set.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// The instructions from `first` to `last`, both included, ran one after another with no taken branch but the last.
/// Unless the trace or a filter cut it, a range goes from a branch's target to the next taken branch. System calls
/// and interrupts only pause it.
struct RangeCount {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  bool thumb = false;
  std::uint64_t count = 0;

  bool operator==(const RangeCount&) const = default;
};

/// A taken branch. One between two binaries is counted in each, with the other end outside. Sampled counts also have
/// the branches that were not taken, which go to the next instruction, and their ranges end at any branch.
struct BranchCount {
  enum class Kind : std::uint8_t { Conditional, Jump, Call, Return };

  /// In another binary, or unknown.
  static constexpr std::uint64_t kOutside = UINT64_MAX;

  std::uint64_t from = 0;
  std::uint64_t to = 0;
  Kind kind = Kind::Jump;
  std::uint64_t count = 0;
  std::uint64_t mispredicted = 0;  ///< known only in sampled counts

  bool operator==(const BranchCount&) const = default;
};

/// Addresses are those of the binary's own headers, wherever it was loaded. All lists are sorted.
struct BinaryCounts {
  std::string build_id;            ///< in hex; if it is empty, there is one path, which identifies the binary
  std::vector<std::string> paths;  ///< as recorded
  std::vector<RangeCount> ranges;
  std::vector<BranchCount> branches;

  bool operator==(const BinaryCounts&) const = default;
};

/// The sum over a set of recordings, each of which is known by a hash of its contents.
class PTDECODE_API Counts {
 public:
  Counts() = default;

  /// Decodes a recording. No symbols are loaded, unless the filter needs them. Fails if it has neither a trace of
  /// every branch nor sampled branches, and if it is cancelled.
  explicit Counts(const Trace& trace, const DecodeOptions& decode = {}, const Filter& filter = {});

  /// Whether a file, "-" or a shell's pipe starts as `save` does. It consumes nothing, but waits for a pipe's writer.
  static bool is_saved(const std::string& path);

  /// Reads what `save` wrote.
  static Counts load(const std::string& path);
  static Counts from_bytes(std::string_view saved);

  /// Merges saved counts, with one file in memory at a time. Their order makes no difference. `skip` is told why a
  /// file cannot be loaded. Fails as `merge` does, unless other files make up for those that overlap.
  static Counts load(const std::vector<std::string>& paths, const std::function<void(const std::string&)>& skip);

  /// Equal counts give equal bytes.
  void save(const TextSink& sink) const;

  /// Adds the recordings that only `other` has. Fails, and changes nothing, if the two have some recordings in common
  /// but neither has all of the other's, or if they counted one recording differently.
  void merge(const Counts& other);

  /// Decodes and merges one recording after another. If that fails, those before it stay merged.
  void add(const RecordingSet& recordings, const DecodeOptions& decode = {}, const Filter& filter = {});

  /// Whether they are of Arm SPE's samples, and so only in proportion to what ran. Those serve BOLT, llvm-profgen and
  /// AutoFDO. Saving them fails, and so do merging them with exact counts, `write_gmon` and `write_lcov`.
  bool sampled() const { return sampled_; }

  std::size_t recording_count() const { return recordings_.size(); }

  /// The hash of each recording, in hex, sorted.
  std::vector<std::string> recordings() const;

  /// Those that ran, by build id and then by path.
  const std::vector<BinaryCounts>& binaries() const { return binaries_; }

  bool operator==(const Counts&) const = default;

 private:
  std::map<std::string, std::string> recordings_;  ///< the hash of each, and the hash of its own counts
  std::vector<BinaryCounts> binaries_;
  bool sampled_ = false;
};

// `binary` is the path of an ELF file. The writers fail before any output if it never ran or is another build.

/// For `perf2bolt --pa`.
PTDECODE_API void write_bolt(const Counts& counts, const std::string& binary, const TextSink& sink);

/// For `llvm-profgen --unsymbolized-profile`.
PTDECODE_API void write_llvm(const Counts& counts, const std::string& binary, const TextSink& sink);

/// For `create_gcov` and `create_llvm_prof` with `--profiler=text`.
PTDECODE_API void write_autofdo(const Counts& counts, const std::string& binary, const TextSink& sink);

/// For gprof. Returns how many instructions one unit of the histogram is: 1, unless gprof could not hold the counts.
PTDECODE_API std::uint64_t write_gmon(const Counts& counts, const std::string& binary, const TextSink& sink);

/// An lcov tracefile of these binaries or, if none is given, of all that ran, can be found and have source lines.
PTDECODE_API void write_lcov(const Counts& counts, const std::vector<std::string>& binaries, const OpenOptions& search,
                             const TextSink& sink);

}  // namespace ptdecode

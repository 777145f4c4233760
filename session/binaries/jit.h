// Code that user-space programs generate. All offsets here are addresses.
#pragma once

#include <deque>

#include "session/binaries/finder.h"
#include "session/binaries/jitdump.h"
#include "session/binaries/named_binary.h"
#include "session/binaries/symbol_table.h"

namespace ptdecode {

/// Whether a mapping of this name is plain memory, for which perf reads a perf-PID.map.
bool is_anonymous(std::string_view path);

/// A process's anonymous memory. It has no bytes, and the names in its perf-PID.map.
class AnonymousBinary final : public NamedBinary {
 public:
  AnonymousBinary(const Finder& finder, i32 pid);

  Bytes peek(u64 /*offset*/) const override { return {}; }
  Symbol symbol(u64 offset) const override;
  std::vector<Symbol> all_symbols() const override {
    return map_.get([&] { return map_path(); }).symbols.all();
  }
  std::vector<UsedFile> files() const override;

  /// Empty if the process has no perf map.
  const std::string& map_path() const;

 private:
  struct PerfMap {
    explicit PerfMap(const std::string& path);
    std::string text;
    SymbolTable symbols;
  };

  std::optional<BinaryProblem> lack() const override;

  const Finder& finder_;
  i32 pid_;
  Lazy<std::string> map_path_;
  Lazy<PerfMap> map_;
};

/// One function of a jitdump file. It keeps the offsets of its first address when it moves.
class JitBinary final : public NamedBinary {
 public:
  JitBinary(const std::string& name, const Jitdump::Body& body);

  Bytes peek(u64 offset) const override { return bytes_from(body_.code, offset - body_.address); }
  Symbol symbol(u64 offset) const override;
  std::vector<SourceLine> lines(u64 offset) const override;
  std::vector<Function> functions() const override { return {function(body_.address)}; }
  std::vector<LineRow> line_table() const override;
  std::vector<CodeSegment> code_segments() const override {
    return {{body_.address, body_.address, body_.code.size()}};
  }

 private:
  std::optional<BinaryProblem> lack() const override { return std::nullopt; }
  std::string_view function_name() const;

  const Jitdump::Body& body_;
  Lazy<std::string> function_name_;
};

/// Which of the two clocks of jitdump files a recording's times can be had from.
struct RecordingClock {
  std::optional<TimeConversion> from_tsc;
  bool is_monotonic = false;  ///< perf record -k mono
  bool has_trace = false;     ///< perf refuses -k with Intel PT and CoreSight
  bool has_times = true;
};

/// A jitdump file and its functions.
class JitFile {
 public:
  /// The name of a jitdump file is jit-PID.dump.
  static bool is_named(std::string_view path);

  /// `mapped_at` is the time of the record that maps the file; 0 if that happened before the recording.
  JitFile(const Finder& finder, const std::string& path, i32 pid, const RecordingClock& clock, u64 mapped_at);

  const std::deque<JitBinary>& binaries() const { return binaries_; }
  const std::vector<Binaries::JitLoad>& loads() const { return loads_; }
  std::optional<BinaryProblem> problem() const {
    // Growing is no change to worry about: the runtime may still be writing.
    return file_ && image_->has_shrunk() ? BinaryProblem::of_changed_file(file_->path) : problem_;
  }
  const std::optional<UsedFile>& file() const { return file_; }

  /// Set if the file's times are on another clock than the recording's.
  const std::optional<Trouble>& guess() const { return guess_; }

 private:
  void time_loads(const std::string& path, const RecordingClock& clock, u64 mapped_at);

  std::unique_ptr<FileImage> image_;
  Jitdump dump_;
  std::deque<JitBinary> binaries_;
  std::vector<Binaries::JitLoad> loads_;
  std::optional<BinaryProblem> problem_;
  std::optional<UsedFile> file_;
  std::optional<Trouble> guess_;
};

}  // namespace ptdecode

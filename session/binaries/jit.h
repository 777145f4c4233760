// Code that user-space programs generate. All offsets here are addresses.
#pragma once

#include <deque>

#include "session/binaries/finder.h"
#include "session/binaries/jitdump.h"
#include "session/binaries/named_binary.h"
#include "session/binaries/symbol_table.h"

namespace ptdecode {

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

 private:
  struct PerfMap {
    explicit PerfMap(const std::string& path);
    std::string text;
    SymbolTable symbols;
  };

  std::optional<BinaryProblem> lack() const override;
  std::string map_path() const;

  const Finder& finder_;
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

  const Jitdump::Body& body_;
};

/// A jitdump file and its functions.
class JitFile {
 public:
  /// The name of a jitdump file is jit-PID.dump.
  static bool is_named(std::string_view path);

  JitFile(const Finder& finder, const std::string& path, i32 pid, TimeConversion conversion);

  const std::deque<JitBinary>& binaries() const { return binaries_; }
  const std::vector<Binaries::JitLoad>& loads() const { return loads_; }
  const std::optional<BinaryProblem>& problem() const { return problem_; }
  const std::optional<UsedFile>& file() const { return file_; }

 private:
  std::unique_ptr<FileImage> image_;
  Jitdump dump_;
  std::deque<JitBinary> binaries_;
  std::vector<Binaries::JitLoad> loads_;
  std::optional<BinaryProblem> problem_;
  std::optional<UsedFile> file_;
};

}  // namespace ptdecode

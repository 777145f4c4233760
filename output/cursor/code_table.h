// Lines of code and stacks as text, for `history` and `diff --first`.
#pragma once

#include "analysis/cursor/named_code.h"
#include "output/text/source_files.h"

namespace ptdecode {

/// Such as "parse (crash.c:10)" or "memcpy (libc.so.6)", or the bare address of what is not mapped.
std::string code_in_prose(const NamedCode& code);

/// Such as "Thread 4242 (server)".
std::string thread_in_prose(const CursorThread& thread);

/// Rows in aligned columns: a margin, the function, its file and line, and the source.
class CodeTable {
 public:
  explicit CodeTable(SourceFiles& sources) : sources_(sources) {}

  void add(std::string margin, const NamedCode& code);

  /// A row that is not aligned.
  void add_note(std::string text) { rows_.push_back({std::move(text)}); }

  /// Numbers the frames. Past `most`, those in the middle are left out.
  void add_stack(const std::vector<NamedCode>& stack, size_t most);

  /// Each row starts with two spaces.
  std::string text() const;

 private:
  struct Row {
    std::string start;
    std::string place{};  ///< empty in a note
    std::string source{};
  };

  SourceFiles& sources_;
  std::vector<Row> rows_;
};

}  // namespace ptdecode

// The text of the source lines that debug information names.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ptdecode {

/// Reads each file once. Not thread-safe.
class SourceFiles {
 public:
  /// A file is looked for in each of `folders`, by ever shorter ends of its path, then under `symfs`, then at its path.
  explicit SourceFiles(std::vector<std::string> folders = {}, std::string symfs = {})
      : folders_(std::move(folders)), symfs_(std::move(symfs)) {}

  /// The line's own bytes without its end, valid as long as this object; null if it cannot be had. Numbers start at 1.
  const std::string* line(std::string_view file, unsigned number);

  /// Where the file was found; empty if nowhere.
  const std::string& path_of(std::string_view file) { return open(file).path; }

 private:
  struct File {
    std::string path;
    std::vector<std::string> lines;
  };

  const File& open(std::string_view file);
  std::string find(std::string_view file) const;

  std::vector<std::string> folders_;
  std::string symfs_;
  std::map<std::string, File, std::less<>> files_;
};

/// A line of source for a column of text: without its indentation, with spaces for tabs, and printable.
std::string source_excerpt(std::string_view line);

}  // namespace ptdecode

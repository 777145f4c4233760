#include "output/text/source_files.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "ptdecode/text.h"
#include "session/text_file.h"

namespace ptdecode {
namespace {

constexpr uintmax_t kLargestSource = 64 << 20;

bool can_be_source(const std::string& path) {
  std::error_code error;  // devices and pipes have no size
  return std::filesystem::file_size(path, error) <= kLargestSource && access(path.c_str(), R_OK) == 0;
}

}  // namespace

std::string SourceFiles::find(std::string_view file) const {
  if (file.empty()) return {};
  const auto under = [](std::string folder, std::string_view path) { return folder.append("/").append(path); };
  for (const std::string& folder : folders_) {
    for (std::string_view end = file;; end.remove_prefix(end.find('/') + 1)) {
      if (can_be_source(under(folder, end))) return under(folder, end);
      if (end.find('/') == std::string_view::npos) break;
    }
  }
  if (!symfs_.empty() && can_be_source(under(symfs_, file))) return under(symfs_, file);
  return can_be_source(std::string(file)) ? std::string(file) : "";
}

const SourceFiles::File& SourceFiles::open(std::string_view file) {
  if (const auto known = files_.find(file); known != files_.end()) return known->second;
  File& opened = files_[std::string(file)];
  opened.path = find(file);
  if (opened.path.empty()) return opened;
  for_each_line(read_to_end(opened.path), [&](std::string_view text, size_t number) {
    opened.lines.resize(number);
    opened.lines.back() = text;
  });
  return opened;
}

const std::string* SourceFiles::line(std::string_view file, unsigned number) {
  const std::vector<std::string>& lines = open(file).lines;
  return number != 0 && number <= lines.size() ? &lines[number - 1] : nullptr;
}

std::string source_excerpt(std::string_view line) {
  std::string text(trimmed(line));
  std::ranges::replace(text, '\t', ' ');
  return printable(text);
}

}  // namespace ptdecode

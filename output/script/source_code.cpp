#include "output/script/source_code.h"

#include <filesystem>
#include <fstream>
#include <utility>

#include "output/text/escape.h"

namespace ptdecode::script {
namespace {

constexpr uintmax_t kLargestSource = 64 << 20;

/// Like `printable`, but source code keeps its tabs.
std::string printable_source(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::string result;
  for (size_t tab = 0; (tab = line.find('\t')) != std::string_view::npos; line.remove_prefix(tab + 1)) {
    result.append(printable(line.substr(0, tab))).push_back('\t');
  }
  return result + printable(line);
}

}  // namespace

SourceCode::Line SourceCode::find(const Location& location) {
  const std::vector<SourceLine> places = location.binary()->lines(location.offset);
  if (places.empty() || places[0].file.empty()) return {};
  const SourceLine& place = places[0];
  const auto [file, added] = files_.try_emplace(place.file);
  if (added) {
    std::error_code error;  // devices and pipes have no size
    if (std::filesystem::file_size(place.file, error) <= kLargestSource) {
      std::ifstream source{std::string(place.file)};
      for (std::string text; std::getline(source, text);) file->second.push_back(printable_source(text));
    }
  }
  if (place.line == 0 || place.line > file->second.size()) return {};
  return {place.line, &file->second[place.line - 1]};
}

void SourceCode::put(TextBuffer& out, const Task& task, const Location& location) {
  if (location.mapping == nullptr) return;
  const auto [entry, added] = lines_[location.binary()].try_emplace(location.offset);
  if (added) entry->second = find(location);
  const Line& line = entry->second;
  if (line.text != nullptr && std::exchange(shown_[task.tid], line.text) != line.text) {
    out.format("|{:<8} {}\n", line.number, *line.text);
  }
}

}  // namespace ptdecode::script

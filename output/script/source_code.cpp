#include "output/script/source_code.h"

#include <utility>

#include "output/text/escape.h"

namespace ptdecode::script {
namespace {

/// Like `printable`, but source code keeps its tabs.
std::string printable_source(std::string_view line) {
  std::string result;
  for (size_t tab = 0; (tab = line.find('\t')) != std::string_view::npos; line.remove_prefix(tab + 1)) {
    result.append(printable(line.substr(0, tab))).push_back('\t');
  }
  return result + printable(line);
}

}  // namespace

SourceCode::Line SourceCode::find(const Location& location) {
  const std::vector<SourceLine> places = location.binary()->lines(location.offset);
  return places.empty() ? Line{} : Line{places[0].line, files_.line(places[0].file, places[0].line)};
}

void SourceCode::put(TextBuffer& out, const Task& task, const Location& location) {
  if (location.mapping == nullptr) return;
  const auto [entry, added] = lines_[location.binary()].try_emplace(location.offset);
  if (added) entry->second = find(location);
  const Line& line = entry->second;
  if (line.text != nullptr && std::exchange(shown_[task.tid], line.text) != line.text) {
    out.format("|{:<8} {}\n", line.number, printable_source(*line.text));
  }
}

}  // namespace ptdecode::script

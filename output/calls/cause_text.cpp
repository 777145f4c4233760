#include <fmt/core.h>

#include <algorithm>

#include "analysis/common/function_name.h"
#include "output/calls/writers.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

constexpr size_t kPathWidth = 136;

/// The program's own frames tell what to change. Of the library frames after them, a few tell enough: the first; the
/// last real function in the program's binary, which is a template's; the first in another binary; and the last that
/// has a name.
std::vector<size_t> telling_frames(const std::vector<Cause::Frame>& path) {
  std::vector<size_t> telling{0};
  for (size_t index = 1; index < path.size(); ++index) {
    if (!path[index].library) telling.push_back(index);
  }
  const size_t own = telling.back();
  size_t last_inside = own;
  size_t first_outside = own;
  size_t last_named = own;
  for (size_t index = own + 1; index < path.size(); ++index) {
    const Cause::Frame& frame = path[index];
    if (frame.inlined) continue;
    if (first_outside == own) (frame.binary == path[own].binary ? last_inside : first_outside) = index;
    if (!frame.function.starts_with(frame.binary + '+')) last_named = index;
  }
  telling.insert(telling.end(), {std::min(own + 1, path.size() - 1), last_inside, first_outside, last_named});
  std::ranges::sort(telling);
  telling.erase(std::unique(telling.begin(), telling.end()), telling.end());
  return telling;
}

std::string frame_text(const Cause::Frame& frame, bool with_line) {
  std::string text = short_name(frame.function, 0);
  if (frame.function == "[unknown]") text += " (" + frame.binary + ")";
  if (!with_line || frame.file.empty()) return text;
  return fmt::format("{} {}:{}", text, file_name_of(frame.file), frame.line);
}

std::string path_text(const std::vector<Cause::Frame>& path) {
  std::vector<size_t> shown = telling_frames(path);
  for (;;) {
    std::string text;
    size_t next = 0;
    for (const size_t index : shown) {
      text += index == 0 ? "" : index == next ? " > " : " > ... > ";
      text += frame_text(path[index], !path[index].library || path[0].library);
      next = index + 1;
    }
    if (text.size() <= kPathWidth || shown.size() <= 2) return text;
    // The last of the program's frames stays, because its line is the one to look at.
    const bool second_is_last_own = !path[shown[1]].library && path[shown[2]].library;
    if (second_is_last_own && shown.size() == 3) return text;
    shown.erase(shown.begin() + (second_is_last_own ? 2 : 1));
  }
}

const char* kind_text(Cause::Kind kind) {
  switch (kind) {
    case Cause::Kind::Running: break;
    case Cause::Kind::Blocked: return "blocked";
    case Cause::Kind::SystemCall: return "system call";
    case Cause::Kind::Preempted: return "preempted";
    case Cause::Kind::Untraced: return "untraced (interrupt, fault or filter)";
    case Cause::Kind::Lost: return "lost trace";
  }
  return "running";
}

}  // namespace

std::string cause_text(const Cause& cause) {
  if (cause.path.empty()) return kind_text(cause.kind);
  const std::string path = printable(path_text(cause.path));
  return cause.kind == Cause::Kind::Running ? path : fmt::format("{} in {}", kind_text(cause.kind), path);
}

}  // namespace ptdecode

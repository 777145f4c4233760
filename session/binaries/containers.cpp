#include "session/binaries/containers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "session/binaries/file_image.h"

namespace ptdecode {
namespace {

bool is_contained(const std::string& process) {
  return std::ranges::any_of(std::array{"/root", "/ns/mnt", "/ns/pid"}, [&](const std::string& link) {
    std::error_code error;
    return !std::filesystem::equivalent(process + link, "/proc/self" + link, error) && !error;
  });
}

/// The rest of the line of `text` that begins with `start`. Each line must follow a newline.
std::optional<std::string_view> rest_of_line(std::string_view text, const std::string& start) {
  const size_t found = text.find("\n" + start);
  if (found == std::string_view::npos) return std::nullopt;
  text.remove_prefix(found + 1 + start.size());
  return text.substr(0, text.find('\n'));
}

/// The line lists the process's number in each namespace, the innermost last.
i32 inner_pid_of(const std::string& process, i32 pid) {
  const std::string status = "\n" + read_whole_file(process + "/status");
  const std::string_view numbers = rest_of_line(status, "NStgid:").value_or("");
  const std::string_view last = numbers.substr(numbers.rfind('\t') + 1);
  std::from_chars(last.data(), last.data() + last.size(), pid);
  return pid;
}

}  // namespace

void Containers::notice(i32 pid, std::string_view path, u64 address) {
  if (pid <= 0 || !path.starts_with('/')) return;
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = candidates_.try_emplace(pid);
  Candidate& candidate = entry->second;
  if (!added && candidate.maps.empty()) return;
  const std::string process = fmt::format("{}/{}", proc_, pid);
  if (added && is_file(process + "/maps") && is_contained(process)) {
    candidate.maps = "\n" + read_whole_file(process + "/maps");
  }
  const std::optional<std::string_view> line = rest_of_line(candidate.maps, fmt::format("{:08x}-", address));
  if (!line || !line->ends_with(path)) return;  // under a chroot, the line has the root's path too
  candidate = {"", Container{process + "/root", inner_pid_of(process, pid)}};
  roots_.push_back(process + "/root");
}

std::optional<Container> Containers::of(i32 pid) const {
  const std::lock_guard lock(mutex_);
  const auto found = candidates_.find(pid);
  return found == candidates_.end() ? std::nullopt : found->second.container;
}

std::vector<std::string> Containers::roots() const {
  const std::lock_guard lock(mutex_);
  return roots_;
}

}  // namespace ptdecode

#include "record/live_process.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "record/host.h"
#include "session/binaries/file_image.h"

namespace ptdecode::recorder {
namespace {

std::vector<i32> numbers_in(const std::string& folder) {
  std::vector<i32> numbers;
  for (const std::string& name : Host().entries(folder)) {
    if (const i32 number = std::atoi(name.c_str()); number > 0) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

std::vector<i32> all_processes() { return numbers_in("/proc"); }

std::vector<i32> threads_of(i32 pid) { return numbers_in(fmt::format("/proc/{}/task", pid)); }

std::vector<LiveMapping> mappings_of(i32 pid) {
  std::string maps = read_whole_file(fmt::format("/proc/{}/maps", pid));
  // A main thread that has ended before the others shows none.
  for (const i32 tid : maps.empty() ? threads_of(pid) : std::vector<i32>{}) {
    if (maps.empty()) maps = read_whole_file(fmt::format("/proc/{}/task/{}/maps", pid, tid));
  }
  std::vector<LiveMapping> mappings;
  std::istringstream lines(maps);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    LiveMapping mapping;
    std::string rights;
    char separator = 0;
    fields >> std::hex >> mapping.start >> separator >> mapping.end >> rights >> mapping.offset >> mapping.major >>
        separator >> mapping.minor >> std::dec >> mapping.inode;
    if (!fields || rights.size() != 4 || rights[2] != 'x') continue;
    std::getline(fields >> std::ws, mapping.path);
    if (mapping.path.empty() || mapping.path.starts_with("[anon:")) mapping.path = "//anon";
    mapping.protection = PROT_EXEC | (rights[0] == 'r' ? PROT_READ : 0) | (rights[1] == 'w' ? PROT_WRITE : 0);
    mapping.flags = rights[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

LiveThread describe_thread(i32 tid) {
  const std::string status = read_whole_file(fmt::format("/proc/{}/status", tid));
  const auto field = [&](std::string_view label) {
    const size_t at = status.find(label);
    return at == std::string::npos ? -1 : std::atoi(&status[at + label.size()]);
  };
  std::string name = read_whole_file(fmt::format("/proc/{}/comm", tid));
  if (name.ends_with('\n')) name.pop_back();
  return {field("\nTgid:"), field("\nPPid:"), name};
}

std::string reachable_path(i32 pid, const LiveMapping& mapping) {
  if (mapping.inode == 0) return {};
  for (const std::string& path : {mapping.path, fmt::format("/proc/{}/root{}", pid, mapping.path),
                                  fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end),
                                  fmt::format("/proc/{}/exe", pid)}) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == mapping.inode) return path;
  }
  return {};
}

}  // namespace ptdecode::recorder

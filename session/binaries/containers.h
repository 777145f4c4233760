#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// How to reach the files of a process that has namespaces or a root folder of its own.
struct Container {
  std::string root;   ///< /proc/PID/root
  i32 inner_pid = 0;  ///< the number by which the process knows itself
};

/// The recorded processes that still run on this machine, in containers. Thread-safe.
class Containers {
 public:
  explicit Containers(std::string proc) : proc_(std::move(proc)) {}

  /// Tells that the recorded process mapped `path` at `address`. A pid may have been reused, or be another machine's,
  /// so a running process counts as the recorded one only from when it is seen to have the same mapping.
  void notice(i32 pid, std::string_view path, u64 address);

  std::optional<Container> of(i32 pid) const;

  /// Of all that were recognised, in that order.
  std::vector<std::string> roots() const;

 private:
  struct Candidate {
    std::string maps;  ///< empty unless it runs in a container and is not recognised yet
    std::optional<Container> container;
  };

  std::string proc_;
  mutable std::mutex mutex_;
  std::unordered_map<i32, Candidate> candidates_;
  std::vector<std::string> roots_;
};

}  // namespace ptdecode

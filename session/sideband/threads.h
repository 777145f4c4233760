// Who existed when, under which name, and in which address space.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "session/sideband/history.h"
#include "session/sideband/mapping_trees.h"

namespace ptdecode {

/// Changes must come in order of their moments.
class Threads {
 public:
  /// Names an address space through all its versions. 0 is none.
  using Process = u32;

  struct Thread {
    i32 pid = -1;
    const char* comm = nullptr;
    Process process = 0;
    u32 life = 0;

    bool operator==(const Thread&) const = default;
  };

  struct Fork {
    i32 pid = -1;
    i32 parent_pid = -1;
    i32 tid = -1;
    i32 parent_tid = -1;
  };

  Threads();

  /// The thread as it is now. It and its leader come to exist if they did not.
  Thread meet(i32 pid, i32 tid, Moment moment);

  void rename(i32 pid, i32 tid, std::string_view comm, bool exec, Moment moment);
  void fork(const Fork& fork, bool copy_mappings, Moment moment);

  History<MappingTrees::Tree>& mappings(Process process) { return processes_[process]; }
  const History<MappingTrees::Tree>& mappings(Process process) const { return processes_[process]; }

  /// Lowers `until` to the moment of the next change.
  Thread at(i32 tid, Moment moment, Moment& until) const;

 private:
  /// A thread with no name, in a new process or in that of its leader.
  Thread newborn(i32 pid, i32 tid, Moment moment);

  std::unordered_map<i32, History<Thread>> threads_;
  std::vector<History<MappingTrees::Tree>> processes_{1};
  std::unordered_set<std::string> names_;
};

}  // namespace ptdecode

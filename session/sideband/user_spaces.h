// The processes' own halves of their address spaces: files, anonymous memory and the code of JIT compilers.
#pragma once

#include <map>
#include <set>

#include "ptdecode/trouble.h"
#include "session/perfdata/perf_data.h"
#include "session/sideband/threads.h"

namespace ptdecode {

/// An MMAP or MMAP2 record.
struct Mmap {
  i32 pid = -1;
  i32 tid = -1;
  Mapping range;
  Bytes build_id;
  std::string_view path;
  bool is_data = false;  ///< not executable, and recorded only on request
};

std::optional<Mmap> parse_mmap(const Record& record);

/// Changes the mappings in `threads`. Changes must come in order of their moments.
class UserSpaces {
 public:
  UserSpaces(Binaries& binaries, MappingTrees& trees, Threads& threads)
      : binaries_(binaries), trees_(trees), threads_(threads) {}

  void map(const Mmap& mmap, u64 time, Moment moment);
  void exec(Threads::Process process) { processes_.erase(process); }
  void fork(Threads::Process parent, Threads::Process child);

  bool awaits_jit_code() const { return !jit_loads_.empty(); }

  /// Maps the code that jitdump files load before `time`.
  void load_jit_code(u64 time, Moment moment);

  /// One for each file whose code was taken to have been copied onto other memory.
  std::vector<Trouble> guesses() const;

 private:
  /// A mapping of memory that is in no file that can be named.
  struct Fileless {
    Mapping range;
    bool is_anonymous = false;
    bool is_huge = false;
  };

  /// What is known of a process since its last exec.
  struct ProcessState {
    Mapping program;  ///< the first file that it mapped, which it never unmaps
    Fileless last_fileless;
    std::map<u64, u64> jit_code;  ///< the start and end of each load so far
  };

  struct PendingLoad {
    Threads::Process process;
    Mapping mapping;
  };

  const Mapping* find(Threads::Process process, u64 address) const;
  void insert(Threads::Process process, const Mapping& mapping, Moment moment);
  void map_file(Threads::Process process, const Mapping& mapping, Moment moment);
  void map_fileless(Threads::Process process, const Fileless& memory, Moment moment);
  std::optional<Mapping> copied_text(const ProcessState& state, const Fileless& memory, const Mapping& file);

  Binaries& binaries_;
  MappingTrees& trees_;
  Threads& threads_;
  std::unordered_map<Threads::Process, ProcessState> processes_;
  std::unordered_set<const Code*> files_;
  std::set<std::string> copied_files_;
  std::multimap<u64, PendingLoad> jit_loads_;  ///< by time
  std::set<std::pair<Threads::Process, std::string_view>> jit_dumps_;
};

}  // namespace ptdecode

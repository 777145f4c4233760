// The build ids of all that a recording maps, for its header.
#pragma once

#include <map>
#include <set>

#include "record/live_process.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode::recorder {

class BuildIdList {
 public:
  /// It starts with the kernel and the vdso.
  BuildIdList();

  /// Reads the id from the mapped file, and lists it. Empty if the file has none, or is not to be had.
  const std::vector<u8>& read(i32 pid, const LiveMapping& mapping);

  /// Lists the file of an MMAP2 record.
  void add(const Record& mmap);

  /// A path that stood for several builds is left out, as the records tell those apart.
  std::vector<BuildIdEntry> entries() const;

 private:
  std::vector<u8> kernel_;
  std::map<std::string, std::set<std::vector<u8>>> by_path_;
  std::map<std::pair<std::string, u64>, std::vector<u8>> by_file_;  ///< by path and inode
};

/// Puts the running kernel's vdso into perf's cache, where perf looks for it. A cache that cannot be written is left.
void cache_vdso();

}  // namespace ptdecode::recorder

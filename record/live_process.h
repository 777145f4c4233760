// Running processes, as /proc shows them.
#pragma once

#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode::recorder {

/// An executable mapping.
struct LiveMapping {
  u64 start = 0;
  u64 end = 0;
  u64 offset = 0;
  u32 protection = 0;  ///< PROT_*
  u32 flags = 0;       ///< MAP_SHARED or MAP_PRIVATE
  u32 major = 0;
  u32 minor = 0;
  u64 inode = 0;
  std::string path;  ///< as the kernel's records name it
};

// For a process that has gone, these lists are empty.
std::vector<i32> all_processes();
std::vector<i32> threads_of(i32 pid);
std::vector<LiveMapping> mappings_of(i32 pid);

struct LiveThread {
  i32 pid = -1;  ///< -1 if there is no such thread
  i32 parent = -1;
  std::string name;
};

LiveThread describe_thread(i32 tid);

/// A path by which this process can open the very file that `pid` has mapped, even if that is deleted or in a
/// container. Empty if there is none.
std::string reachable_path(i32 pid, const LiveMapping& mapping);

}  // namespace ptdecode::recorder

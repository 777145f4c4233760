// Where named functions lie in a running process, or in the kernel.
#pragma once

#include "decoder/bytes.h"
#include "record/recorder.h"

namespace ptdecode::recorder {

struct LiveFunction {
  std::string name;
  u64 address = 0;
  u64 size = 0;
  std::string path;  ///< of its file; empty for the kernel
  u64 offset = 0;    ///< in that file; for the kernel, the address
};

/// What the patterns mean among the binaries that `pid` has mapped, if it is not -1, and the kernel, if asked for.
/// Each address comes once.
std::vector<LiveFunction> find_live_functions(const std::vector<std::string>& patterns, i32 pid, bool in_kernel,
                                              const FunctionChooser& choose);

}  // namespace ptdecode::recorder

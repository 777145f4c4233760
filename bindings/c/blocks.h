// The flow's values in their C form.
#pragma once

#include "ptdecode/c_api.h"
#include "ptdecode/flow.h"

namespace ptdecode::c {

inline ptdecode_run to_c(const BlockRun& r) {
  return {r.cpu,         r.pid,          r.tid,   r.after_gap, r.time, static_cast<uint64_t>(r.space),
          r.block_count, r.instructions, r.target};
}

inline ptdecode_block to_c(const BasicBlock& b) {
  return {b.address, b.starts, b.size, b.instructions, b.flags, b.taken};
}

}  // namespace ptdecode::c

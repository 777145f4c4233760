// Where a stack's time goes, block by block. A virtual call for each block would cost more than following the stack.
#pragma once

#include <vector>

#include "decoder/code/block_cache.h"

namespace ptdecode {

/// Time spent in instructions [first, first + count) of a block.
struct Charge {
  u32 label = 0;
  BlockId block = 0;
  u64 first : 6 = 0;
  u64 count : 7 = 0;
  u64 kind : 3 = 0;   ///< 0, except in those that the observer adds itself
  u64 time : 48 = 0;  ///< enough for three days

  bool is_at(const Charge& other) const {
    return label == other.label && block == other.block && first == other.first && count == other.count &&
           kind == other.kind;
  }
};

/// With StackDetail::trails, the tracker adds to a stack's trail while it is `wanted`. One observer sets that and the
/// label, and takes the charges away.
struct Trail {
  void add(BlockId block, unsigned first, unsigned count, u64 time) {
    last_block = block;
    if (time != 0) charges.push_back({label, block, first, count, 0, time});
  }

  bool wanted = false;
  u32 label = 0;
  BlockId last_block = 0;
  std::vector<Charge> charges;
};

}  // namespace ptdecode

#pragma once

#include <map>
#include <tuple>

#include "ptdecode/counts.h"
#include "session/binaries/binary.h"

namespace ptdecode::counts {

/// A place in a binary. Without one, it is nowhere known.
struct CodeOffset {
  const Binary* binary = nullptr;
  u64 offset = 0;

  u64 link_address() const { return binary->link_address(offset); }

  bool operator<(const CodeOffset& other) const {
    return std::tie(binary, offset) < std::tie(other.binary, other.offset);
  }
};

/// Turns counts of places into the counts of each binary.
class Resolver {
 public:
  void add_range(CodeOffset first, CodeOffset last, bool thumb, u64 count);

  /// `flags` are those of its sample. `to` may be nowhere.
  void add_branch(CodeOffset from, CodeOffset to, u16 flags, u64 count, u64 mispredicted = 0);

  /// Normalized.
  std::vector<BinaryCounts> finish();

 private:
  std::map<const Binary*, BinaryCounts> counts_;
};

}  // namespace ptdecode::counts

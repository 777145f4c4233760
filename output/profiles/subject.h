#pragma once

#include "ptdecode/counts.h"
#include "session/binaries/binary.h"

namespace ptdecode::counts {

/// An instruction that ran.
struct Executed {
  u64 offset = 0;
  u64 count = 0;
  bool conditional = false;
};

/// A binary's file together with its counts. Both must outlive it.
struct Subject {
  const Binary& binary;
  const BinaryCounts& counts;

  /// Finds the counts of `binary`. Throws std::runtime_error if it never ran, or is another build.
  static Subject of(const Binary& binary, const Counts& all);

  /// Nothing for BranchCount::kOutside.
  std::optional<u64> offset_of(u64 address) const {
    return address != BranchCount::kOutside ? binary.offset_of(address) : std::nullopt;
  }

  /// By offset.
  std::vector<Executed> instructions() const;
};

/// Whether it is the rarely run part of another function, which a compiler has moved away.
bool is_cold_part(const Function& function);

}  // namespace ptdecode::counts

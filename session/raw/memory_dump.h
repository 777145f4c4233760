#pragma once

#include <map>
#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// What is known of a target's memory. It holds views, whose bytes must outlive it.
class MemoryDump {
 public:
  /// Adjacent pieces, by address.
  struct Region {
    u64 address = 0;
    u64 size = 0;
    std::vector<Bytes> pieces;
  };

  /// Replaces what was known there, and returns whether that differed. The end must be below 2^64.
  bool put(u64 address, Bytes bytes);

  /// The parts that lie in a range, by address.
  std::vector<std::pair<u64, Bytes>> within(u64 address, u64 size) const;

  /// Whether it has other bytes anywhere in the place of these.
  bool contradicts(u64 address, Bytes bytes) const;

  std::vector<Region> regions() const;

 private:
  std::map<u64, Bytes> pieces_;  ///< by address; none is empty, and they do not overlap
};

/// What goes before a region's bytes to make an ELF file with one segment of code.
std::string elf_head_of(const MemoryDump::Region& region, u16 machine, bool thumb);

}  // namespace ptdecode

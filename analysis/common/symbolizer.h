#pragma once

#include <string>
#include <vector>

#include "session/binaries/binary.h"
#include "session/sideband/timeline.h"

namespace ptdecode {

/// What is at an address. Its pointers live as long as the session.
struct Location {
  const Mapping* mapping = nullptr;  ///< null if nothing is mapped there
  u64 offset = 0;                    ///< in the binary; without one, the address
  Symbol symbol;

  const Binary* binary() const { return mapping != nullptr ? &binary_of(*mapping) : nullptr; }
  u64 symbol_offset() const { return offset - symbol.start; }

  /// The code from here to the end of the mapping; empty if it cannot be had.
  Bytes code() const { return mapping != nullptr ? mapping->bytes(offset) : Bytes{}; }
};

/// Resolves addresses, and remembers recent answers. Not thread-safe: give each worker its own.
class Symbolizer {
 public:
  explicit Symbolizer(const Timeline& timeline) : timeline_(&timeline), entries_(size_t{1} << kBits) {}

  /// The result is valid until the next call.
  const Location& resolve(const Task& task, u64 address) {
    Entry& entry = entries_[(address + (task.space << 20)) * 0x9e3779b97f4a7c15 >> (64 - kBits)];
    if (entry.address != address || entry.space != task.space) fill(entry, task, address);
    return entry.location;
  }

  /// Leaves the symbol out, so that no symbol table is loaded.
  Location locate(const Task& task, u64 address);

 private:
  static constexpr unsigned kBits = 11;

  struct Entry {
    u64 address = 0;
    SpaceId space = kNever;
    Location location;
  };

  void fill(Entry& entry, const Task& task, u64 address);

  const Timeline* timeline_;
  std::vector<Entry> entries_;
  SpaceId recent_space_ = kNever;
  const Mapping* recent_mapping_ = nullptr;
};

/// The thread's name as perf shows it: ":TID" if it has none.
std::string comm_of(const Task& task);

}  // namespace ptdecode

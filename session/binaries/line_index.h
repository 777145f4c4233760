#pragma once

#include <memory>

#include "session/binaries/binary.h"

namespace ptdecode {

/// The source lines of a file with DWARF, by link address; those of a module by offset in its .text. Thread-safe.
/// A compilation unit is read when it is first needed, and later lookups in it take no lock.
class LineIndex {
 public:
  /// It is empty if the file cannot be read.
  explicit LineIndex(const std::string& path);
  ~LineIndex();

  /// The innermost inlined function first. Code from assembly may have no function name.
  std::vector<SourceLine> find(u64 address) const;

  /// In order of address.
  std::vector<LineRow> rows() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode

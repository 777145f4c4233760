#pragma once

#include <functional>
#include <memory>

#include "session/binaries/binary.h"

namespace ptdecode {

class ElfFile;

/// The files that hold a binary's DWARF, or where they may be.
struct DwarfSources {
  std::shared_ptr<const ElfFile> file;    ///< null if there is none
  std::shared_ptr<const ElfFile> common;  ///< what dwz moved out of `file` and others; may be null

  /// With -gsplit-dwarf, a binary keeps the lines and a skeleton of each compilation unit. The unit's functions are in
  /// a .dwo file, or in the .dwp package that was made of all of them.
  std::vector<std::string> package_places;
  std::function<std::vector<std::string>(const std::string& written_to)> dwo_places;
};

/// A .dwo or .dwp file that is in use.
struct SplitFile {
  std::string path;
  std::string written_to;  ///< the path that the skeleton gives; empty for a package
};

/// The source lines of a file with DWARF, by link address. Thread-safe.
/// Of a compilation unit, the lines and then the functions are read when first needed. Later lookups take no lock.
class LineIndex {
 public:
  /// What cannot be loaded is left out, and `problem` says so.
  explicit LineIndex(DwarfSources sources);
  ~LineIndex();

  /// The innermost inlined function first. Code from assembly may have no function name.
  std::vector<SourceLine> find(u64 address) const;

  /// The line of the innermost function.
  std::optional<LineRow> row_at(u64 address) const;

  /// In order of address. These two read every unit.
  std::vector<LineRow> rows() const;
  std::vector<SplitFile> split_files() const;

  /// What lookups so far have lacked, and why; empty if nothing.
  std::string problem() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode

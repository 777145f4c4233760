// Finding the other half of a unit that was compiled with -gsplit-dwarf.
#pragma once

#include "session/binaries/debug_sections.h"
#include "session/binaries/line_index.h"

namespace ptdecode {

/// The half of a unit that was split off.
struct SplitUnit {
  Dwarf_Die die{};
  SplitFile file;

  /// These two keep `die` and its strings alive.
  std::vector<u8> stand_in;
  std::unique_ptr<SectionSet> sections;
};

/// The path to which the compiler wrote the other half of a skeleton.
std::string dwo_path(Dwarf_Die* skeleton);

/// Not thread-safe.
class SplitDwarf {
 public:
  SplitDwarf(DebugSections& binary, const DwarfSources& sources) : binary_(binary), sources_(sources) {}

  /// Nothing if no file has the unit with this skeleton's id. Throws std::runtime_error if one cannot be loaded.
  std::optional<SplitUnit> open(Dwarf_Die* die);

 private:
  struct Skeleton;
  struct Parts;

  static std::optional<Parts> parts_in_package(DebugSections& package, const Skeleton& skeleton);
  std::optional<SplitUnit> join(const Skeleton& skeleton, const Parts& parts, SplitFile file);

  DebugSections& binary_;
  const DwarfSources& sources_;
  std::optional<std::deque<DebugSections>> packages_;
  std::string package_error_;
};

}  // namespace ptdecode

#include "session/binaries/dwarf_sources.h"

#include <algorithm>
#include <filesystem>

namespace ptdecode {
namespace {

/// Below a symfs. The id keeps the packages of several builds of one path apart.
std::string package_place(const WantedFile& wanted, const ElfFile& file) {
  if (!file.build_id()) return rooted(wanted.path) + ".dwp";
  return "/usr/lib/debug/.build-id/" + build_id_path(file.build_id().hex()) + ".dwp";
}

/// .gnu_debugaltlink has a path, which may be relative to the file's real folder, and then a build id.
std::shared_ptr<const ElfFile> common_file(const Finder& finder, const ElfFile& file) {
  const ElfSection* link = file.section(".gnu_debugaltlink");
  if (link == nullptr) return nullptr;
  const std::string_view name = ByteReader(link->bytes).text(link->bytes.size());
  const BuildId id(bytes_from(link->bytes, name.size() + 1));
  std::error_code ignored;
  const std::string path = std::filesystem::weakly_canonical(file.path(), ignored).parent_path() / name;
  std::string error;
  std::shared_ptr<const ElfFile> named = ElfFile::open(path, error);
  if (named && id.matches(named->build_id())) return named;
  return finder.debug_file({WantedFile::Kind::User, path, id}, {}, Finder::Need::Lines).elf;
}

}  // namespace

DwarfSources dwarf_sources(const Finder& finder, const WantedFile& wanted, const FoundCode& code,
                           const std::shared_ptr<const ElfFile>& file) {
  std::vector<std::string> packages{code.path + ".dwp", file->path() + ".dwp"};
  for (const std::string& path : {package_place(wanted, *file), wanted.path + ".dwp"}) {
    std::ranges::copy(finder.side_file_places(path, ""), std::back_inserter(packages));
  }
  packages.push_back(finder.paths().symfs + "/usr/lib/debug" + rooted(wanted.path) + ".dwp");
  const auto dwo_places = [&finder, folder = folder_of(file->path())](const std::string& written_to) {
    std::vector<std::string> places = finder.side_file_places(written_to, "");
    // A build that was moved has them beside the binary, or in the same folders below it.
    for (size_t slash = written_to.find('/'); slash != std::string::npos; slash = written_to.find('/', slash + 1)) {
      places.push_back(folder + written_to.substr(slash));
    }
    return places;
  };
  return {file, common_file(finder, *file), packages, dwo_places};
}

std::vector<UsedFile> further_dwarf_files(const Finder& finder, const WantedFile& wanted, const FoundCode& code,
                                          const std::shared_ptr<const ElfFile>& file) {
  const DwarfSources sources = dwarf_sources(finder, wanted, code, file);
  std::vector<UsedFile> files;
  if (sources.common) {
    const std::string id = sources.common->build_id().hex();
    files.push_back({sources.common->path(), "usr/lib/debug/.build-id/" + build_id_path(id) + ".debug"});
  }
  // Skeletons need this section, and looking for it saves unpacking the DWARF of most other files.
  if (!file->section(".debug_addr") && !file->section(".zdebug_addr")) return files;
  for (const SplitFile& split : LineIndex(sources).split_files()) {
    const std::string place = split.written_to.empty() ? package_place(wanted, *file) : rooted(split.written_to);
    files.push_back({split.path, place.substr(1)});
  }
  return files;
}

}  // namespace ptdecode

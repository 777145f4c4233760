#pragma once

#include "session/binaries/binaries.h"
#include "session/binaries/containers.h"
#include "session/binaries/elf_file.h"

namespace ptdecode {

/// What a recording says of a binary.
struct WantedFile {
  enum class Kind : u8 { User, Vdso, Kernel, Module };

  Kind kind = Kind::User;
  std::string path;
  BuildId id;
  std::string root;  ///< of the container whose file it is, if only that tells it from the host's
  BuildId kernel;    ///< of the kernel whose vdso it is
};

/// The kernel adds this to the path of a mapped file that no longer has one.
inline constexpr std::string_view kDeleted = " (deleted)";

/// Memory from memfd_create, which has a path but never was a file.
inline bool is_memfd(std::string_view path) { return path.starts_with("/memfd:"); }

struct FoundCode {
  std::shared_ptr<const ElfFile> elf;
  std::unique_ptr<FileImage> foreign;  ///< instead of `elf`: an APK or a PE file, which gives bytes only
  std::string path;
  Bytes bytes;            ///< empty if nothing usable was found
  BinaryProblem problem;  ///< then this says why, all but the name
};

struct FoundDebugFile {
  std::shared_ptr<const ElfFile> elf;
  std::string error;  ///< without `elf`: the path of a candidate that could not be opened, and why
};

/// Knows where files may be, and refuses those of another build. Thread-safe.
class Finder {
 public:
  enum class Need : u8 { Symbols, Lines };

  /// `arch` and `os_release` are the recording's, and may be empty.
  Finder(SearchPaths paths, std::string arch, std::string os_release);

  const SearchPaths& paths() const { return paths_; }
  std::string proc() const { return paths_.host + "/proc"; }

  /// Must have noticed a process's mappings before its files are looked for.
  Containers& containers() const { return containers_; }

  /// The vdso that the recording holds. Call it before any search.
  void set_recorded_vdso(Bytes image) { recorded_vdso_.assign(image.begin(), image.end()); }

  FoundCode code(const WantedFile& wanted) const;

  /// The first file that has a symbol table, or DWARF. It may be `code.elf` itself, or null.
  FoundDebugFile debug_file(const WantedFile& wanted, const FoundCode& code, Need need) const;

  /// Where a file may be that a process wrote for the profiler at `path`. `live_path` reaches it while the process's
  /// container runs, and is empty without one.
  std::vector<std::string> side_file_places(const std::string& path, const std::string& live_path) const;

  /// Folders that may hold kcore, with the kallsyms that goes with it. The last may be `proc()`.
  std::vector<std::string> kcore_places(const BuildId& kernel) const;
  std::vector<std::string> kallsyms_places(const BuildId& kernel) const;

 private:
  class Places;

  std::vector<std::string> code_places(const WantedFile& wanted) const;
  std::vector<std::string> debug_places(const WantedFile& wanted, const BuildId& id, const FoundCode& code) const;
  void add_named(Places& places, const WantedFile& wanted) const;
  std::vector<std::string> caches(bool with_hosts) const;
  std::string refusal(const ElfFile& file, const BuildId& id) const;
  std::vector<std::string> container_roots() const;
  std::string cached_vdso(const std::string& name) const;
  bool is_running_kernel(const BuildId& id) const;

  SearchPaths paths_;
  std::string arch_;
  std::string os_release_;
  std::vector<u8> recorded_vdso_;
  mutable Containers containers_;
};

/// `path` with one leading slash and no "..", so that it stays below any folder that it is appended to.
std::string rooted(const std::string& path);

std::string folder_of(const std::string& path);

}  // namespace ptdecode

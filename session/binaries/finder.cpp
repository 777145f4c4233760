#include "session/binaries/finder.h"

#include <sys/utsname.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>

#include "session/binaries/debuginfod.h"
#include "session/binaries/vdso.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

namespace fs = std::filesystem;
using Kind = WantedFile::Kind;

constexpr char kDebugFolder[] = "/usr/lib/debug";

/// In order of name. None if there is no such folder.
std::vector<std::string> entries_of(const std::string& folder) {
  std::vector<std::string> all;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    all.push_back(entry->path());
  }
  std::ranges::sort(all);
  return all;
}

struct DebugLink {
  std::string name;
  u32 checksum = 0;
};

DebugLink debug_link_of(const ElfFile* file) {
  const ElfSection* section = file ? file->section(".gnu_debuglink") : nullptr;
  if (!section || section->bytes.size() < 8) return {};
  ByteReader reader(section->bytes);
  const std::string name(reader.text(reader.left() - 4));
  return {file_name_of(name), reader.read<u32>()};
}

std::string undeleted(const std::string& path) {
  return path.substr(0, path.size() - (path.ends_with(kDeleted) ? kDeleted.size() : 0));
}

/// The name under which a file may still be. A deleted file may have been replaced, which only a build id shows.
std::string stored_path(const WantedFile& wanted) { return rooted(wanted.id ? undeleted(wanted.path) : wanted.path); }

/// The other names under which a user may hand over a copy of the file that was at `path`.
std::vector<std::string> names_of_copies(const WantedFile& wanted, const std::string& path) {
  std::string name = file_name_of(undeleted(path));
  if (wanted.kind != Kind::Module) return {name};
  name = name.substr(0, name.rfind(".ko")) + ".ko";  // unpacked
  std::string dashed = name;
  std::ranges::replace(dashed, '_', '-');  // the kernel tells a module's name with underscores
  return {name, dashed};
}

std::string remedy_for_user_file(const std::string& path) {
  if (path.starts_with('[')) return "";  // such as [uprobes]: the kernel made the code, and nothing holds it
  if (is_memfd(path)) return "have the JIT compiler write a jitdump file, or put a copy of the code in --binaries DIR";
  if (path.ends_with(kDeleted)) return "supply the file that ran with --binaries DIR";
  return "supply the file that ran with --symfs DIR or --binaries DIR";
}

std::string remedy_for(const WantedFile& wanted) {
  switch (wanted.kind) {
    case Kind::User: return remedy_for_user_file(wanted.path);
    case Kind::Vdso:
      return "run ptdecode bundle under the kernel that was recorded, or put a copy named " + wanted.path +
             " in --binaries DIR";
    // A file lacks the changes that the kernel makes to its code, so it is the second choice.
    case Kind::Kernel: return fmt::format("{}, or supply it with --vmlinux FILE", kRecordKernelCode);
    case Kind::Module: return fmt::format("{}, or supply it with --symfs DIR or --binaries DIR", kRecordKernelCode);
  }
  return {};
}

std::string remedy_in_guest(const WantedFile& wanted) {
  if (wanted.kind != Kind::Kernel) return "supply the guest's file with --guestmount DIR";
  return "supply the guest's kernel with --guestkallsyms FILE (kcore beside it), --guestvmlinux FILE or --guestmount "
         "DIR";
}

}  // namespace

std::string rooted(const std::string& path) {
  return (fs::path("/") / fs::path(path).relative_path()).lexically_normal();
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

/// Paths in order, each once.
class Finder::Places {
 public:
  void add(const std::string& path) {
    if (std::find(all_.begin(), all_.end(), path) == all_.end()) all_.push_back(path);
  }

  void add_by_id(const std::string& folder, const BuildId& id, std::initializer_list<const char*> endings) {
    for (const std::string& hex : id.spellings()) {
      for (const char* ending : endings) add(folder + "/.build-id/" + build_id_path(hex) + ending);
    }
  }

  std::vector<std::string> take() { return std::move(all_); }

 private:
  std::vector<std::string> all_;
};

Finder::Finder(SearchPaths paths, std::string arch, std::string os_release)
    : paths_(std::move(paths)), arch_(std::move(arch)), os_release_(std::move(os_release)), containers_(proc()) {
  while (paths_.symfs.ends_with('/')) paths_.symfs.pop_back();
}

std::vector<std::string> Finder::caches(bool with_hosts) const {
  std::vector<std::string> all;
  if (!paths_.build_id_cache.empty()) all.push_back(paths_.build_id_cache);
  if (!paths_.symfs.empty()) all.push_back(paths_.symfs + "/.debug");
  if (paths_.build_id_cache.empty() && with_hosts) {
    if (const char* cache = std::getenv("PERF_BUILDID_DIR")) {
      all.emplace_back(cache);
    } else if (const char* home = std::getenv("HOME")) {
      all.push_back(std::string(home) + "/.debug");
    }
  }
  return all;
}

bool Finder::is_running_kernel(const BuildId& id) const {
  if (id) return id.matches(BuildId::from_notes(bytes_of(read_whole_file(paths_.host + "/sys/kernel/notes"))));
  utsname host{};
  return uname(&host) == 0 && os_release_ == host.release;
}

std::vector<std::string> Finder::container_roots() const {
  return paths_.symfs.empty() ? containers_.roots() : std::vector<std::string>{};
}

/// A cache names its files by build id, which the recording does not give here. So the vdso must be the only one that
/// names the recorded release, or the only one at all in a cache that the user supplied.
std::string Finder::cached_vdso(const std::string& name) const {
  const std::vector<std::string> supplied = caches(false);
  for (const std::string& cache : caches(paths_.symfs.empty())) {
    std::vector<std::string> all;
    std::vector<std::string> of_release;
    for (const std::string& entry : entries_of(fs::path(cache) / name)) {
      std::string error;
      const auto vdso = ElfFile::open(entry + "/vdso", error);
      if (!vdso) continue;
      all.push_back(vdso->path());
      if (!os_release_.empty() && build_salt_of(*vdso) == os_release_) of_release.push_back(vdso->path());
    }
    if (of_release.size() == 1) return of_release[0];
    if (all.size() == 1 && std::ranges::count(supplied, cache) != 0) return all[0];
  }
  return {};
}

void Finder::add_named(Places& places, const WantedFile& wanted) const {
  const std::string& root = paths_.symfs;
  const bool only_in_root = paths_.guest && !wanted.id;
  if (only_in_root && root.empty()) return;
  std::string path = stored_path(wanted);
  if (wanted.kind == Kind::Kernel) {
    if (wanted.path.starts_with('/')) places.add(root + path);
    path = "/vmlinux";
    // These names do not say which kernel they hold.
    if (!root.empty() || wanted.id) {
      places.add(root.empty() ? "vmlinux" : root + path);
      places.add(root + "/boot/vmlinux");
    }
    if (!os_release_.empty()) {
      const std::string debug = kDebugFolder;
      for (const std::string& place :
           {"/boot/vmlinux-" + os_release_, debug + "/boot/vmlinux-" + os_release_,
            "/lib/modules/" + os_release_ + "/build/vmlinux", debug + "/lib/modules/" + os_release_ + "/vmlinux",
            debug + "/boot/vmlinux-" + os_release_ + ".debug"}) {
        places.add(root + rooted(place));
      }
    }
  } else if (wanted.kind == Kind::Module && wanted.path.starts_with('[')) {
    path = rooted(wanted.path.substr(1, wanted.path.size() - 2) + ".ko");
    if (!root.empty()) places.add(root + path);
  } else if (!root.empty() || wanted.path.starts_with('/')) {
    places.add(root + wanted.root + path);
  }
  if (only_in_root) return;
  for (const std::string& folder : paths_.directories) {
    places.add(folder + path);
    places.add(folder + "/" + file_name_of(path));
    for (const std::string& name : names_of_copies(wanted, path)) places.add(folder + rooted(name));
    places.add_by_id(folder, wanted.id, {"", "/elf"});
  }
}

std::vector<std::string> Finder::code_places(const WantedFile& wanted) const {
  if (wanted.kind == Kind::Kernel && !paths_.vmlinux.empty()) {
    if (paths_.symfs.empty() || paths_.vmlinux.starts_with('/')) return {paths_.vmlinux};
    return {paths_.symfs + "/" + paths_.vmlinux, paths_.vmlinux};
  }
  Places places;
  add_named(places, wanted);
  if (wanted.kind == Kind::User && wanted.id) {  // any container will do, as the process that mapped it may have ended
    for (const std::string& root : container_roots()) places.add(root + stored_path(wanted));
  }
  for (const std::string& cache : caches(true)) {
    places.add_by_id(cache, wanted.id, {wanted.kind == Kind::Vdso ? "/vdso" : "/elf", ""});
  }
  for (const std::string& root : {paths_.symfs, std::string()}) {
    places.add_by_id(root + kDebugFolder, wanted.id, {"", ".debug"});  // some debug files are whole
  }
  std::vector<std::string> all = places.take();
  // Without an id nothing tells files apart, so those that the user pointed to go before the host's.
  if (!wanted.id && paths_.symfs.empty() && !all.empty() && all[0] == wanted.root + stored_path(wanted)) {
    std::rotate(all.begin(), all.begin() + 1, all.end());
  }
  return all;
}

std::string Finder::refusal(const ElfFile& file, const BuildId& id) const {
  if (id && !id.matches(file.build_id())) {
    const std::string found = file.build_id() ? "build id " + file.build_id().hex() : "no build id";
    return "has " + found + ", but the recording wants " + id.hex();
  }
  const bool x86 = file.machine() == EM_X86_64 || file.machine() == EM_386;
  const bool arm = file.machine() == EM_AARCH64 || file.machine() == EM_ARM;
  const bool wants_x86 = arch_.starts_with("x86") || arch_.ends_with("86");
  const bool wants_arm = arch_.starts_with("arm") || arch_ == "aarch64";
  return (wants_x86 && !x86) || (wants_arm && !arm) ? "is not for " + arch_ : "";
}

FoundCode Finder::code(const WantedFile& wanted) const {
  FoundCode found;
  std::string cause;
  const auto accept = [&](std::unique_ptr<ElfFile> file, const std::string& path, std::string error) {
    if (file) error = refusal(*file, wanted.id);
    if (file && wanted.path == kVdso32 && file->is_64_bit()) error = "is the 64-bit vdso";
    if (file && error.empty() && !file->has_code()) return false;
    if (!error.empty() && cause.empty()) {
      cause = path + " " + error;
      if (file) found.problem.found_build_id = file->build_id().hex();
    }
    if (!file || !error.empty()) return false;
    found.path = file->path();
    found.bytes = file->bytes();
    found.elf = std::move(file);
    return true;
  };
  const auto attempt = [&](const std::string& path) {
    found.problem.tried.push_back(path);
    std::string error;
    auto file = ElfFile::open(path, error);
    if (!file && !error.empty() && !wanted.id && wanted.kind == Kind::User) {
      auto image = FileImage::open(path, error);
      if (image && (image->starts_with("PK\3\4") || image->starts_with("MZ"))) {
        found.path = path;
        found.bytes = image->bytes();
        found.foreign = std::move(image);
        return true;
      }
    }
    return accept(std::move(file), path, error);
  };

  if (wanted.path == kVdso && !recorded_vdso_.empty()) {
    std::string error;
    if (accept(ElfFile::parse(FileImage::copy_of(recorded_vdso_), error), "the recording's vdso", "")) return found;
  }
  for (const std::string& path : code_places(wanted)) {
    if (attempt(path)) return found;
  }
  if (wanted.kind == Kind::Vdso) {
    const bool may_be_running = wanted.id || (!paths_.guest && is_running_kernel(wanted.kernel));
    if (may_be_running && accept(running_vdso(wanted.path), "this machine's vdso", "")) return found;
    const std::string cached = wanted.id || paths_.guest ? "" : cached_vdso(wanted.path);
    if (!cached.empty() && attempt(cached)) return found;
  }
  for (const std::string& hex : wanted.id.spellings()) {
    const std::string path = fetch_from_debuginfod(hex, Artifact::Executable);
    if (!path.empty() && attempt(path)) return found;
  }

  if (cause.empty()) cause = wanted.id ? "no file with build id " + wanted.id.hex() + " was found" : "not found";
  found.problem.wanted_build_id = wanted.id.hex();
  found.problem.cause = cause;
  found.problem.remedy = paths_.guest ? remedy_in_guest(wanted) : remedy_for(wanted);
  return found;
}

std::vector<std::string> Finder::debug_places(const WantedFile& wanted, const BuildId& id,
                                              const FoundCode& code) const {
  const std::string& root = paths_.symfs;
  const std::string path = stored_path(wanted);
  const std::string debug = root + kDebugFolder;
  // A symfs that has the binary decides its symbols too, or they would depend on what the host has installed.
  const bool with_hosts = root.empty() || !code.path.starts_with(root + "/");
  const std::string link = debug_link_of(code.elf.get()).name;

  Places places;
  if (wanted.kind != Kind::User) places.add(code.path);
  if (!link.empty()) {
    places.add(folder_of(code.path) + "/" + link);
    places.add(folder_of(code.path) + "/.debug/" + link);
    places.add(debug + folder_of(path) + "/" + link);
  }
  for (const std::string& cache : caches(with_hosts)) places.add_by_id(cache, id, {"/elf", "", "/debug"});
  places.add(debug + path + ".debug");
  places.add(debug + path);
  places.add_by_id(debug, id, {".debug"});
  places.add(code.path);
  places.add(root + folder_of(path) + "/.debug/" + file_name_of(path));
  if (path.starts_with("/usr/lib/")) places.add(debug + path.substr(4));
  for (const std::string& folder : paths_.directories) {
    if (!link.empty()) places.add(folder + rooted(link));
    places.add(folder + "/" + file_name_of(path) + ".debug");
    places.add_by_id(folder, id, {".debug", "/debug"});
  }
  if (with_hosts) places.add_by_id(kDebugFolder, id, {".debug"});
  for (const std::string& container : container_roots()) places.add_by_id(container + kDebugFolder, id, {".debug"});
  // An unstripped copy, or a debug file that stands in for the binary.
  for (const std::string& place : code_places({wanted.kind, wanted.path, id})) {
    if (!code.elf || (id && with_hosts)) places.add(place);
  }
  if (id) add_named(places, {wanted.kind, wanted.path, id});
  return places.take();
}

FoundDebugFile Finder::debug_file(const WantedFile& wanted, const FoundCode& code, Need need) const {
  const BuildId& id = code.elf ? code.elf->build_id() : wanted.id;
  const DebugLink link = debug_link_of(code.elf.get());
  std::string first_error;
  const auto attempt = [&](const std::string& path) -> std::shared_ptr<const ElfFile> {
    std::string error;
    std::shared_ptr<const ElfFile> file = path == code.path ? code.elf : ElfFile::open(path, error);
    if (first_error.empty() && !error.empty()) first_error = path + " " + error;
    if (!file || !(need == Need::Lines ? file->has_dwarf() : file->section_of_type(SHT_SYMTAB) != nullptr)) {
      return nullptr;
    }
    if (file == code.elf) return file;
    if (!id && !link.name.empty() && crc32_z(0, file->bytes().data(), file->bytes().size()) != link.checksum) {
      return nullptr;
    }
    return refusal(*file, id).empty() ? file : nullptr;
  };

  for (const std::string& path : debug_places(wanted, id, code)) {
    if (auto file = attempt(path)) return {file};
  }
  for (const std::string& hex : id.spellings()) {
    const std::string path = fetch_from_debuginfod(hex, Artifact::DebugInfo);
    if (auto file = path.empty() ? nullptr : attempt(path)) return {file};
  }
  return {nullptr, first_error};
}

std::vector<std::string> Finder::side_file_places(const std::string& path, const std::string& live_path) const {
  const std::string name = "/" + file_name_of(path);
  Places places;
  if (!paths_.symfs.empty()) places.add(paths_.symfs + rooted(path));
  if (paths_.guest) return places.take();
  for (const std::string& folder : paths_.directories) {
    places.add(folder + rooted(path));
    places.add(folder + name);
  }
  if (!paths_.recording.empty()) {
    places.add(paths_.recording + name);
    places.add(folder_of(paths_.recording) + name);
  }
  if (!live_path.empty()) places.add(live_path);
  places.add(path);
  return places.take();
}

std::vector<std::string> Finder::kcore_places(const BuildId& kernel) const {
  std::vector<std::string> all;
  if (!paths_.kallsyms.empty()) {
    const std::string folder = folder_of(paths_.kallsyms);
    if (folder != proc() || paths_.guest || is_running_kernel(kernel)) all.push_back(folder);
    return all;
  }
  if (!paths_.vmlinux.empty()) return all;
  const std::string recorded = paths_.guest ? "/kcore_dir__" + std::to_string(*paths_.guest) : "/kcore_dir";
  if (!paths_.recording.empty()) all.push_back(paths_.recording + recorded);
  if (file_name_of(paths_.recording) == "data") all.push_back(folder_of(paths_.recording) + recorded);
  if (!paths_.symfs.empty()) all.push_back(paths_.symfs + "/kcore_dir");
  for (const std::string& cache : kernel ? caches(paths_.symfs.empty()) : std::vector<std::string>{}) {
    const std::vector<std::string> copies = entries_of(cache + "/[kernel.kcore]/" + kernel.hex());
    all.insert(all.end(), copies.rbegin(), copies.rend());  // they are named by date
  }
  if (paths_.guest ? !paths_.symfs.empty() : paths_.symfs.empty() && is_running_kernel(kernel)) all.push_back(proc());
  return all;
}

std::vector<std::string> Finder::kallsyms_places(const BuildId& kernel) const {
  if (!paths_.kallsyms.empty()) return {paths_.kallsyms};
  std::vector<std::string> all;
  if (!paths_.symfs.empty()) {
    all.push_back(paths_.symfs + "/proc/kallsyms");
  } else if (is_running_kernel(kernel)) {
    all.push_back(proc() + "/kallsyms");
  }
  if (!kernel) return all;
  for (const std::string& cache : caches(paths_.symfs.empty())) {
    all.push_back(cache + "/[kernel.kallsyms]/" + kernel.hex() + "/kallsyms");
    all.push_back(cache + "/[kernel.kallsyms]/" + kernel.hex());
  }
  return all;
}

}  // namespace ptdecode

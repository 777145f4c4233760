#include "record/build_id_list.h"

#include <fmt/format.h>

#include <filesystem>

#include "record/recording_file.h"
#include "session/binaries/vdso.h"
#include "session/sideband/user_spaces.h"

namespace ptdecode::recorder {
namespace {

std::vector<u8> raw_id(const BuildId& id) {
  std::vector<u8> bytes;
  for (size_t at = 0; at < id.hex().size(); at += 2) bytes.push_back(std::stoi(id.hex().substr(at, 2), nullptr, 16));
  return bytes;
}

}  // namespace

BuildIdList::BuildIdList() : kernel_(raw_id(BuildId::from_notes(bytes_of(read_whole_file("/sys/kernel/notes"))))) {
  const std::unique_ptr<ElfFile> vdso = running_vdso(kVdso);
  if (vdso && vdso->build_id()) by_path_[std::string(kVdso)].insert(raw_id(vdso->build_id()));
}

const std::vector<u8>& BuildIdList::read(i32 pid, const LiveMapping& mapping) {
  const auto [file, is_new] = by_file_.try_emplace({mapping.path, mapping.inode});
  if (!is_new || mapping.inode == 0) return file->second;
  std::string error;
  const std::string path = reachable_path(pid, mapping);
  if (const auto elf = path.empty() ? nullptr : ElfFile::open(path, error)) file->second = raw_id(elf->build_id());
  by_path_[mapping.path].insert(file->second);
  return file->second;
}

void BuildIdList::add(const Record& mmap) {
  const std::optional<Mmap> parsed = parse_mmap(mmap);
  if (!parsed) return;
  const std::string path(parsed->path);
  if (!parsed->build_id.empty()) {
    by_path_[path].emplace(parsed->build_id.begin(), parsed->build_id.end());
    return;
  }
  // The kernel gives the inode instead if it is old, or the id was not in memory.
  constexpr size_t kInodeOffset = 40;
  const u64 inode = ByteReader(bytes_from(mmap.body, kInodeOffset)).read<u64>();
  read(parsed->pid, {.start = parsed->range.start, .end = parsed->range.end, .inode = inode, .path = path});
}

std::vector<BuildIdEntry> BuildIdList::entries() const {
  std::vector<BuildIdEntry> entries;
  if (!kernel_.empty()) entries.push_back({"[kernel.kallsyms]", kernel_, true});
  for (const auto& [path, ids] : by_path_) {
    if (ids.size() == 1 && !ids.begin()->empty()) entries.push_back({path, *ids.begin()});
  }
  return entries;
}

void cache_vdso() {
  namespace fs = std::filesystem;
  const char* chosen = std::getenv("PERF_BUILDID_DIR");
  const char* home = std::getenv("HOME");
  const std::unique_ptr<ElfFile> vdso = running_vdso(kVdso);
  if (!vdso || !vdso->build_id() || (chosen == nullptr && home == nullptr)) return;
  const fs::path cache = chosen != nullptr ? fs::path(chosen) : fs::path(home) / ".debug";
  const fs::path entry = fs::path(kVdso) / vdso->build_id().hex();
  const fs::path link = cache / ".build-id" / build_id_path(vdso->build_id().hex());
  try {
    if (!fs::is_directory(cache.parent_path()) || fs::exists(link / "vdso")) return;
    fs::create_directories(cache / entry);
    fs::create_directories(link.parent_path());
    if (!fs::exists(cache / entry / "vdso")) write_private_file(cache / entry / "vdso", vdso->bytes());
    fs::create_directory_symlink("../.." / entry, link);
  } catch (const std::system_error&) {
    return;  // the recording has its own copy, for ptdecode
  }
}

}  // namespace ptdecode::recorder

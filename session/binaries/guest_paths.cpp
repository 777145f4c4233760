#include "session/binaries/guest_paths.h"

#include <fmt/core.h>

#include <charconv>
#include <filesystem>
#include <set>

#include "session/binaries/file_image.h"
#include "session/binaries/text_symbols.h"

namespace ptdecode {

std::vector<i32> guests_named_by(const GuestOptions& options) {
  std::set<i32> pids;
  for (const std::string& path : {options.kallsyms, options.vmlinux}) {
    if (path.empty()) continue;
    if (!is_file(path)) throw BadOption("the guest's " + path + " is not a file");
    pids.insert(kAnyGuest);
  }
  if (options.mount.empty()) return {pids.begin(), pids.end()};

  std::error_code error;
  for (std::filesystem::directory_iterator entry(options.mount, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    i32 pid = -1;
    std::from_chars(name.data(), name.data() + name.size(), pid);
    if (pid >= 0 && name == std::to_string(pid)) pids.insert(pid);
  }
  if (error) throw BadOption(fmt::format("cannot read the guests' folder {}: {}", options.mount, error.message()));
  return {pids.begin(), pids.end()};
}

SearchPaths guest_search_paths(const SearchPaths& host, i32 machine_pid) {
  SearchPaths paths{.directories = host.directories,
                    .build_id_cache = host.build_id_cache,
                    .recording = host.recording,
                    .host = "/dev/null",  // which has no proc: that of this machine is not the guest's
                    .guest = machine_pid};
  if (!host.symfs.empty()) paths.directories.insert(paths.directories.end(), {host.symfs, host.symfs + "/.debug"});
  const std::string root = fmt::format("{}/{}", host.guests.mount, machine_pid);
  std::error_code error;
  if (!host.guests.mount.empty() && std::filesystem::is_directory(root, error)) paths.symfs = paths.host = root;

  // The other options do not say which guest they are for, so one that has a kcore of its own keeps it.
  const auto has_kcore = [](const std::string& folder) { return is_file(folder + "/kcore"); };
  if (machine_pid == kAnyGuest || std::ranges::none_of(Finder(paths, "", "").kcore_places({}), has_kcore)) {
    paths.kallsyms = host.guests.kallsyms;
    paths.vmlinux = host.guests.vmlinux;
  }
  return paths;
}

std::string guest_kernel_name(i32 machine_pid) {
  return machine_pid == kAnyGuest ? "[guest.kernel.kallsyms]" : fmt::format("[guest.kernel.kallsyms.{}]", machine_pid);
}

u64 text_address_in_kallsyms(const Finder& finder) {
  std::vector<std::string> places = finder.kallsyms_places({});
  for (const std::string& folder : finder.kcore_places({})) places.push_back(folder + "/kallsyms");
  for (const std::string& path : places) {
    if (const std::optional<u64> address = Kallsyms(read_whole_file(path)).address_of("_text")) return *address;
  }
  return 0;
}

}  // namespace ptdecode

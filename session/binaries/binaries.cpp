#include "session/binaries/binaries.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "session/binaries/bpf_code.h"
#include "session/binaries/guest_paths.h"
#include "session/binaries/jit.h"
#include "session/binaries/module.h"
#include "session/binaries/patched_binary.h"
#include "session/binaries/vdso.h"
#include "session/perfdata/format.h"
#include "session/perfdata/perf_data.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

using Kind = WantedFile::Kind;

constexpr std::string_view kKernelName = "[kernel.kallsyms]";

constexpr u32 kFeatureBpfProgInfo = 25;

RecordingClock clock_of(const PerfData& data) {
  const auto on_clock = [](const Event& event) { return event.attr.use_clockid != 0; };
  const auto chosen = std::ranges::find_if(data.events(), on_clock);
  const bool is_perfs = chosen == data.events().end();
  return {.from_tsc = is_perfs ? data.time_conversion() : std::nullopt,
          .is_monotonic = !is_perfs && chosen->attr.clockid == CLOCK_MONOTONIC,
          .has_trace = data.aux_info().has_value(),
          .has_times = data.record_count() != 0 && data.record_time(data.record_count() - 1) != 0};
}

bool traces_kernel(const PerfData& data) {
  // A tracing unit's type is a number that the kernel gave out, above its fixed ones.
  return data.aux_info() && std::ranges::any_of(data.events(), [](const Event& event) {
           return event.attr.type >= PERF_TYPE_MAX && event.attr.exclude_kernel == 0;
         });
}

/// Empty unless the recording has a copy, which comes before its first round.
Bytes recorded_vdso(const PerfData& data) {
  for (size_t number = 0; number < data.user_record_count(); ++number) {
    const Record record = data.user_record(number);
    if (record.type == perf_file::kFinishedRound) break;
    ByteReader body(record.body);
    if (record.type != perf_file::kEventUpdate || body.read<u64>() != kUpdateVdso) continue;
    body.skip(sizeof(u64));
    return body.rest();
  }
  return {};
}

/// Equal for all paths that lead to one file. Empty if there is no such file.
std::string identity_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? fmt::format("{}:{}", status.st_dev, status.st_ino) : "";
}

Mapping by_address(const Mapping& range, const Binary* binary) { return {range.start, range.end, range.start, binary}; }

class RawMemory final : public NamedBinary {
 public:
  explicit RawMemory(bool has_reader)
      : NamedBinary(std::string(kRawMemory), std::string(kRawMemory), false), has_reader_(has_reader) {}

  Bytes peek(u64 /*offset*/) const override { return {}; }
  Symbol symbol(u64 /*offset*/) const override { return {}; }

 private:
  std::optional<BinaryProblem> lack() const override {
    if (!has_reader_) {
      return BinaryProblem{.cause = "the trace ran code that was not supplied with it",
                           .remedy = "import it again with that code, at the address at which it ran"};
    }
    return BinaryProblem{.cause = "the trace ran code that is in no mapping, and that read_code did not give"};
  }

  bool has_reader_;
};

}  // namespace

struct Binaries::Impl {
  /// The binary of this key, which `make` makes if it is new.
  template <class Make>
  NamedBinary* intern(std::string key, Make make) {
    std::unique_ptr<NamedBinary>& binary = by_key[std::move(key)];
    if (!binary) {
      binary = make();
      binary->fall_back_on(supplied.get());
      all.push_back(binary.get());
    }
    return binary.get();
  }

  /// A record's own build id goes before the one in the header.
  WantedFile wanted(Kind kind, const std::string& path, Bytes own_id) const {
    WantedFile file{kind, path, BuildId(own_id)};
    const auto listed = ids.find(path);
    if (!file.id && listed != ids.end()) file.id = listed->second.back();
    return file;
  }

  const AnonymousBinary* anonymous(i32 pid);
  const NamedBinary* file_binary(const WantedFile& file, const std::string& identity = "");
  const NamedBinary* user_binary(i32 pid, const std::string& path, Bytes build_id);
  WantedFile wanted_vdso(std::string_view name, Bytes build_id) const;
  std::string_view low_vdso_name();
  Mapping module_mapping(const std::string& path, Bytes build_id, const Mapping& recorded);

  // What the recording's header tells.
  std::shared_ptr<Finder> finder;
  std::unique_ptr<SuppliedCode> supplied;
  RecordingClock clock;
  bool is_64_bit = false;
  bool kernel_traced = true;
  std::unordered_map<std::string, std::vector<BuildId>> ids;  ///< by path; containers may each have a file there
  std::unordered_map<std::string, std::string> module_paths;  ///< by "[name]", of those that have ids
  std::string kernel_path;
  std::vector<u8> bpf_section;
  Lazy<std::vector<BpfFunction>> bpf_functions;

  std::mutex mutex;
  std::unordered_map<std::string, std::unique_ptr<NamedBinary>> by_key;
  std::vector<const NamedBinary*> all;
  KernelBinary* kernel = nullptr;
  BuildId kernel_id;
  std::string_view known_low_vdso_name;
  std::unordered_map<std::string, BuildId> ids_on_disk;  ///< by identity_of
  std::deque<PatchedBinary> patched;
  std::map<std::pair<std::string, i32>, JitFile> jit_files;  ///< by path and, in a container, pid

  std::vector<BuildIdEntry> guest_ids;
  std::map<i32, Binaries> guests;  ///< by the pid of the hypervisor
};

Binaries::Binaries(const PerfData& data, SearchPaths paths)
    : Binaries(data.features(), TimeConversion{}, std::move(paths)) {
  impl_->clock = clock_of(data);
  impl_->kernel_traced = traces_kernel(data);
  impl_->finder->set_recorded_vdso(recorded_vdso(data));
  const Bytes programs = data.feature_section(kFeatureBpfProgInfo);
  impl_->bpf_section.assign(programs.begin(), programs.end());
}

Binaries::Binaries(const Features& features, TimeConversion conversion, SearchPaths paths)
    : impl_(std::make_unique<Impl>()) {
  if (paths.read_code) impl_->supplied = std::make_unique<SuppliedCode>(std::exchange(paths.read_code, {}));
  impl_->finder = std::make_shared<Finder>(std::move(paths), features.arch, features.os_release);
  impl_->clock = {.from_tsc = conversion, .is_monotonic = true};
  impl_->guest_ids = features.guest_build_ids;
  impl_->is_64_bit = features.arch.ends_with("64");
  for (const BuildIdEntry& entry : features.build_ids) {
    impl_->ids[entry.path].emplace_back(entry.id);
    if (!entry.kernel) continue;
    if (const std::string module = module_name(entry.path); !module.empty()) {
      impl_->module_paths.emplace(module, entry.path);
    } else if (impl_->kernel_path.empty()) {
      impl_->kernel_path = entry.path;
    }
  }
  impl_->kernel_id = impl_->wanted(Kind::Kernel, impl_->kernel_path, {}).id;
}

Binaries::~Binaries() = default;

Binaries& Binaries::guest(i32 machine_pid) {
  const std::lock_guard lock(impl_->mutex);
  Features features{.arch = impl_->is_64_bit ? "x86_64" : ""};
  for (const BuildIdEntry& entry : impl_->guest_ids) {
    if (entry.machine_pid == machine_pid) features.build_ids.push_back(entry);
  }
  const SearchPaths paths = guest_search_paths(impl_->finder->paths(), machine_pid);
  return impl_->guests.try_emplace(machine_pid, features, TimeConversion{}, paths).first->second;
}

std::pair<std::string, Mapping> Binaries::unrecorded_kernel() const {
  const Finder& finder = *impl_->finder;
  return {guest_kernel_name(finder.paths().guest.value_or(kAnyGuest)) + "_text",
          {.start = u64{1} << 63, .end = kNever, .offset = text_address_in_kallsyms(finder)}};
}

const GuestOptions& Binaries::guest_options() const { return impl_->finder->paths().guests; }

const AnonymousBinary* Binaries::Impl::anonymous(i32 pid) {
  const auto make = [&] { return std::make_unique<AnonymousBinary>(*finder, pid); };
  return static_cast<const AnonymousBinary*>(intern("anonymous " + std::to_string(pid), make));
}

const NamedBinary* Binaries::Impl::file_binary(const WantedFile& file, const std::string& identity) {
  return intern("file " + file.id.hex() + identity + " " + file.path,
                [&] { return std::make_unique<ElfBinary>(finder, file, file.path, file_name_of(file.path)); });
}

/// Without an id in the record, a path names one file only within a container.
const NamedBinary* Binaries::Impl::user_binary(i32 pid, const std::string& path, Bytes build_id) {
  WantedFile file = wanted(Kind::User, path, build_id);
  if (!build_id.empty() || !finder->paths().symfs.empty()) return file_binary(file);
  const std::string root = finder->containers().of(pid).value_or(Container{}).root;
  if (file.id && ids.at(path).size() > 1) {
    const auto [on_disk, added] = ids_on_disk.try_emplace(identity_of(root + path));
    std::string error;
    if (const auto elf = added ? ElfFile::open(root + path, error) : nullptr) on_disk->second = elf->build_id();
    for (const BuildId& listed : ids.at(path)) {
      if (on_disk->second && listed.matches(on_disk->second)) file.id = listed;
    }
  }
  if (file.id || root.empty()) return file_binary(file);
  const std::string identity = identity_of(root + path);
  if (identity == identity_of(path)) return file_binary(file);
  file.root = root;
  return file_binary(file, identity.empty() ? root : identity);
}

WantedFile Binaries::Impl::wanted_vdso(std::string_view name, Bytes build_id) const {
  WantedFile file = wanted(Kind::Vdso, std::string(name), build_id);
  file.kernel = kernel_id;
  return file;
}

/// A vdso below 4 GiB is a 32-bit process's. Records call it [vdso] too, and so does a recorder of 32 bits.
std::string_view Binaries::Impl::low_vdso_name() {
  if (!known_low_vdso_name.empty()) return known_low_vdso_name;
  if (ids.contains(std::string(kVdso32))) return known_low_vdso_name = kVdso32;
  if (!is_64_bit) return known_low_vdso_name = kVdso;
  const WantedFile plain = wanted_vdso(kVdso, {});
  const FoundCode found = finder->code(plain);
  const bool plain_may_fit = found.elf ? !found.elf->is_64_bit() : static_cast<bool>(plain.id);
  return known_low_vdso_name = plain_may_fit ? kVdso : kVdso32;
}

Mapping Binaries::user_mapping(i32 pid, std::string_view path, Bytes build_id, Mapping recorded) {
  const std::lock_guard lock(impl_->mutex);
  impl_->finder->containers().notice(pid, path, recorded.start);
  // A runtime that keeps its code from being writable and executable at once, as .NET does, maps a memfd twice.
  const bool is_jit_memfd = is_memfd(path) && !impl_->wanted(Kind::User, std::string(path), build_id).id &&
                            !impl_->anonymous(pid)->map_path().empty();
  if (is_anonymous(path) || is_jit_memfd) return by_address(recorded, impl_->anonymous(pid));
  if (path == kRawMemory)
    return by_address(recorded,
                      impl_->intern("memory", [&] { return std::make_unique<RawMemory>(!!impl_->supplied); }));
  if (path == kVdso) {
    const std::string_view name = recorded.end <= u64{1} << 32 ? impl_->low_vdso_name() : kVdso;
    return {recorded.start, recorded.end, 0, impl_->file_binary(impl_->wanted_vdso(name, build_id))};
  }
  recorded.code = impl_->user_binary(pid, std::string(path), build_id);
  return recorded;
}

Mapping Binaries::Impl::module_mapping(const std::string& path, Bytes build_id, const Mapping& recorded) {
  const std::string module = module_name(path);
  if (kernel && kernel->kcore_holds_module(module, recorded.start)) {
    kernel->announce(recorded.start, recorded.end);
    return by_address(recorded, kernel);
  }
  // perf calls a module by its path only if the header lists it.
  const auto listed = module_paths.find(module);
  const bool is_listed = listed != module_paths.end();
  const std::string name = is_listed ? listed->second : module.empty() ? file_name_of(path) : module;
  WantedFile file = wanted(Kind::Module, is_listed ? name : path, build_id);
  if (path.starts_with('/')) file.path = path;
  const NamedBinary* binary = intern("module " + std::to_string(recorded.start) + " " + path, [&] {
    return std::make_unique<ModuleBinary>(finder, file, name, kernel, recorded.start);
  });
  return {recorded.start, recorded.end, 0, binary};
}

Mapping Binaries::kernel_mapping(std::string_view path, Bytes build_id, Mapping recorded) {
  const std::lock_guard lock(impl_->mutex);
  const bool is_kernel = names_kernel_image(path);
  if (!is_kernel && (path.starts_with('/') || path.starts_with('['))) {
    return impl_->module_mapping(std::string(path), build_id, recorded);
  }
  if (!is_kernel && impl_->kernel) {  // an alias of some of the kernel's text, such as an entry trampoline
    recorded.code = impl_->kernel;
    return recorded;
  }
  impl_->kernel = static_cast<KernelBinary*>(impl_->intern("kernel", [&] {
    const size_t name_size = is_kernel ? std::min(path.find(']'), path.size() - 1) + 1 : kKernelName.size();
    if (impl_->kernel_path.empty())
      impl_->kernel_path = path.starts_with("[guest") ? path.substr(0, name_size) : kKernelName;
    KernelAnchor anchor{std::string(path.substr(std::min(path.size(), name_size))), recorded.offset};
    if (anchor.symbol.empty()) anchor.address = 0;
    const WantedFile wanted = impl_->wanted(Kind::Kernel, impl_->kernel_path, build_id);
    impl_->kernel_id = wanted.id;
    return std::make_unique<KernelBinary>(impl_->finder, wanted, std::move(anchor), impl_->kernel_traced);
  }));
  // Old recorders, and those from which addresses are hidden, give no bounds.
  if (recorded.start == 0) {
    recorded.start = recorded.offset != 0 ? recorded.offset : u64{1} << 63;
    if (recorded.end <= recorded.start) recorded.end = kNever;
  }
  impl_->kernel->announce(recorded.start, recorded.end);
  return by_address(recorded, impl_->kernel);
}

std::vector<Mapping> Binaries::kcore_mappings() const {
  const std::lock_guard lock(impl_->mutex);
  std::vector<Mapping> all;
  if (!impl_->kernel || !impl_->kernel->kcore()) return all;
  for (const ElfSegment& segment : impl_->kernel->kcore()->segments()) {
    const u64 end = segment.address + std::min(segment.file_size, kNever - segment.address);
    all.push_back(by_address({segment.address, end}, impl_->kernel));
  }
  return all;
}

bool Binaries::kcore_differs(const Mapping& mapping, u64 address, Bytes bytes) const {
  const std::lock_guard lock(impl_->mutex);
  if (mapping.code != impl_->kernel || !impl_->kernel->kcore()) return false;
  const Bytes held = impl_->kernel->peek(mapping.offset_of(address));
  return held.size() >= bytes.size() && !std::ranges::equal(held.first(bytes.size()), bytes);
}

Mapping Binaries::ksymbol_mapping(std::string_view name, u64 address, u64 size) {
  const std::lock_guard lock(impl_->mutex);
  const u64 end = address + std::min(size, kNever - address);
  if (impl_->kernel) impl_->kernel->announce(address, end);
  const std::string key = "ksymbol " + std::to_string(address) + " " + std::to_string(size) + " " + std::string(name);
  return by_address({address, end}, impl_->intern(key, [&] {
    const auto& functions = impl_->bpf_functions.get([&] { return parse_bpf_functions(impl_->bpf_section); });
    const auto recorded = std::ranges::find_if(functions, [&](const BpfFunction& function) {
      return function.address == address && name.starts_with(function.name_prefix);
    });
    return std::make_unique<KsymbolBinary>(std::string(name), address, end,
                                           recorded == functions.end() ? Bytes{} : recorded->code, impl_->kernel);
  }));
}

Mapping Binaries::patched(const Mapping& mapping, u64 address, Bytes bytes) {
  const std::lock_guard lock(impl_->mutex);
  return {mapping.start, mapping.end, mapping.offset, &impl_->patched.emplace_back(mapping, address, bytes)};
}

std::vector<Binaries::JitLoad> Binaries::jit_loads(i32 pid, std::string_view path, u64 address, u64 time) {
  if (!JitFile::is_named(path)) return {};
  const std::lock_guard lock(impl_->mutex);
  const std::string name(path);
  impl_->finder->containers().notice(pid, path, address);
  // Containers number their processes alike, so each may have a file of this path.
  const i32 owner = impl_->finder->containers().of(pid) ? pid : 0;
  const auto [entry, added] =
      impl_->jit_files.try_emplace({name, owner}, *impl_->finder, name, pid, impl_->clock, time);
  if (added) {
    for (const JitBinary& binary : entry->second.binaries()) impl_->all.push_back(&binary);
  }
  return entry->second.loads();
}

std::vector<Trouble> Binaries::guesses() const {
  const std::lock_guard lock(impl_->mutex);
  std::vector<Trouble> all;
  for (const auto& [key, file] : impl_->jit_files) {
    if (const std::optional<Trouble>& guess = file.guess()) all.push_back(*guess);
  }
  for (const auto& [pid, guest] : impl_->guests) std::ranges::move(guest.guesses(), std::back_inserter(all));
  return all;
}

u64 Binaries::kernel_symbol(std::string_view name) const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->kernel ? impl_->kernel->address_of(name) : 0;
}

std::vector<BinaryProblem> Binaries::problems() const {
  const std::lock_guard lock(impl_->mutex);
  std::map<std::pair<std::string, std::string>, BinaryProblem> found;
  const auto add = [&](const std::optional<BinaryProblem>& problem) {
    if (problem) found.try_emplace({problem->name, problem->wanted_build_id}, *problem);
  };
  for (const NamedBinary* binary : impl_->all) add(binary->problem());
  for (const auto& [key, file] : impl_->jit_files) add(file.problem());
  for (const auto& [pid, guest] : impl_->guests) std::ranges::for_each(guest.problems(), add);
  std::vector<BinaryProblem> problems;
  problems.reserve(found.size());
  for (auto& [key, problem] : found) problems.push_back(std::move(problem));
  return problems;
}

std::vector<const Binary*> Binaries::all() const {
  const std::lock_guard lock(impl_->mutex);
  std::vector<const Binary*> all(impl_->all.begin(), impl_->all.end());
  for (const auto& [pid, guest] : impl_->guests) std::ranges::copy(guest.all(), std::back_inserter(all));
  return all;
}

std::vector<UsedFile> Binaries::files() const {
  const std::lock_guard lock(impl_->mutex);
  std::vector<UsedFile> files;
  std::unordered_set<std::string> taken;
  const auto add = [&](const UsedFile& file) {
    if (taken.insert(file.symfs_path).second) files.push_back(file);
  };
  for (const NamedBinary* binary : impl_->all) {
    for (const UsedFile& file : binary->files()) add(file);
  }
  for (const auto& [key, jit] : impl_->jit_files) {
    if (const std::optional<UsedFile>& file = jit.file()) add(*file);
  }
  for (const auto& [pid, guest] : impl_->guests) {
    for (UsedFile& file : guest.files()) {
      file.symfs_path = fmt::format("{}/{}/{}", kGuestsInSymfs, pid, file.symfs_path);
      add(file);
    }
  }
  return files;
}

}  // namespace ptdecode

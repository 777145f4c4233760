#include "session/binaries/binaries.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "session/binaries/jit.h"
#include "session/binaries/kernel.h"
#include "session/binaries/patched_binary.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {
namespace {

using Kind = WantedFile::Kind;

constexpr std::string_view kKernelName = "[kernel.kallsyms]";

bool is_anonymous(std::string_view path) {
  return path == "//anon" || path == "[heap]" || path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") ||
         path.starts_with("[stack") || path.starts_with("/SYSV") || path.starts_with("[anon:");
}

Mapping by_address(const Mapping& range, const Binary* binary) { return {range.start, range.end, range.start, binary}; }

class RawMemory final : public NamedBinary {
 public:
  RawMemory() : NamedBinary(std::string(kRawMemory), std::string(kRawMemory), false) {}

  Bytes peek(u64 /*offset*/) const override { return {}; }
  Symbol symbol(u64 /*offset*/) const override { return {}; }

 private:
  std::optional<BinaryProblem> lack() const override {
    return BinaryProblem{.cause = "the trace ran code that is in no mapping, and that read_code did not give"};
  }
};

}  // namespace

struct Binaries::Impl {
  /// The binary of this key, which `make` makes if it is new.
  template <class Make>
  const NamedBinary* intern(std::string key, Make make) {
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
    if (!file.id && listed != ids.end()) file.id = listed->second;
    return file;
  }

  Mapping module_mapping(const std::string& path, Bytes build_id, const Mapping& recorded);

  std::shared_ptr<const Finder> finder;
  std::unique_ptr<SuppliedCode> supplied;
  TimeConversion conversion;
  std::unordered_map<std::string, BuildId> ids;               ///< by path
  std::unordered_map<std::string, std::string> module_paths;  ///< by "[name]", of those that have ids
  std::string kernel_path;

  std::mutex mutex;
  std::unordered_map<std::string, std::unique_ptr<NamedBinary>> by_key;
  std::vector<const NamedBinary*> all;
  const KernelBinary* kernel = nullptr;
  std::deque<PatchedBinary> patched;
  std::map<std::string, JitFile> jit_files;
};

Binaries::Binaries(const PerfData& data, SearchPaths paths)
    : Binaries(data.features(), data.time_conversion().value_or(TimeConversion{}), std::move(paths)) {}

Binaries::Binaries(const Features& features, TimeConversion conversion, SearchPaths paths)
    : impl_(std::make_unique<Impl>()) {
  if (paths.read_code) impl_->supplied = std::make_unique<SuppliedCode>(std::exchange(paths.read_code, {}));
  impl_->finder = std::make_shared<Finder>(std::move(paths), features.arch, features.os_release);
  impl_->conversion = conversion;
  for (const BuildIdEntry& entry : features.build_ids) {
    impl_->ids[entry.path] = BuildId(entry.id);
    if (!entry.kernel) continue;
    if (const std::string module = module_name(entry.path); !module.empty()) {
      impl_->module_paths.emplace(module, entry.path);
    } else if (impl_->kernel_path.empty()) {
      impl_->kernel_path = entry.path;
    }
  }
  if (impl_->kernel_path.empty()) impl_->kernel_path = kKernelName;
}

Binaries::~Binaries() = default;

Mapping Binaries::user_mapping(i32 pid, std::string_view path, Bytes build_id, Mapping recorded) {
  const std::lock_guard lock(impl_->mutex);
  if (is_anonymous(path)) {
    return by_address(recorded, impl_->intern("anonymous " + std::to_string(pid),
                                              [&] { return std::make_unique<AnonymousBinary>(*impl_->finder, pid); }));
  }
  if (path == kRawMemory)
    return by_address(recorded, impl_->intern("memory", [] { return std::make_unique<RawMemory>(); }));
  std::string name(path);
  const bool vdso = path == "[vdso]";
  if (vdso) {
    recorded.offset = 0;
    if (recorded.end <= u64{1} << 32 && impl_->ids.contains("[vdso32]")) name = "[vdso32]";
  }
  const WantedFile wanted = impl_->wanted(vdso ? Kind::Vdso : Kind::User, name, build_id);
  recorded.code = impl_->intern("file " + wanted.id.hex() + " " + name, [&] {
    return std::make_unique<ElfBinary>(impl_->finder, wanted, name, file_name_of(name));
  });
  return recorded;
}

Mapping Binaries::Impl::module_mapping(const std::string& path, Bytes build_id, const Mapping& recorded) {
  if (kernel && kernel->has_kcore()) return by_address(recorded, kernel);
  // perf calls a module by its path only if the header lists it.
  const std::string module = module_name(path);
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
  const bool is_kernel = path.starts_with(kKernelName.substr(0, kKernelName.size() - 1));
  if (!is_kernel && (path.starts_with('/') || path.starts_with('['))) {
    return impl_->module_mapping(std::string(path), build_id, recorded);
  }
  if (!is_kernel && impl_->kernel) {  // an alias of some of the kernel's text, such as an entry trampoline
    recorded.code = impl_->kernel;
    return recorded;
  }
  impl_->kernel = static_cast<const KernelBinary*>(impl_->intern("kernel", [&] {
    KernelAnchor anchor{std::string(path.substr(std::min(path.size(), kKernelName.size()))), recorded.offset};
    if (anchor.symbol.empty()) anchor.address = 0;
    return std::make_unique<KernelBinary>(impl_->finder, impl_->wanted(Kind::Kernel, impl_->kernel_path, build_id),
                                          std::move(anchor));
  }));
  // Old recorders, and those from which addresses are hidden, give no bounds.
  if (recorded.start == 0) {
    recorded.start = recorded.offset != 0 ? recorded.offset : u64{1} << 63;
    if (recorded.end <= recorded.start) recorded.end = kNever;
  }
  return by_address(recorded, impl_->kernel);
}

Mapping Binaries::ksymbol_mapping(std::string_view name, u64 address, u64 size) {
  const std::lock_guard lock(impl_->mutex);
  const u64 end = address + std::min(size, kNever - address);
  const std::string key = "ksymbol " + std::to_string(address) + " " + std::to_string(size) + " " + std::string(name);
  return by_address({address, end}, impl_->intern(key, [&] {
    return std::make_unique<KsymbolBinary>(std::string(name), address, end, impl_->kernel);
  }));
}

Mapping Binaries::patched(const Mapping& mapping, u64 address, Bytes bytes) {
  const std::lock_guard lock(impl_->mutex);
  return {mapping.start, mapping.end, mapping.offset, &impl_->patched.emplace_back(mapping, address, bytes)};
}

std::vector<Binaries::JitLoad> Binaries::jit_loads(i32 pid, std::string_view path) {
  if (!JitFile::is_named(path)) return {};
  const std::lock_guard lock(impl_->mutex);
  const std::string name(path);
  const auto [entry, added] = impl_->jit_files.try_emplace(name, *impl_->finder, name, pid, impl_->conversion);
  if (added) {
    for (const JitBinary& binary : entry->second.binaries()) impl_->all.push_back(&binary);
  }
  return entry->second.loads();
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
  for (const auto& [path, file] : impl_->jit_files) add(file.problem());
  std::vector<BinaryProblem> problems;
  problems.reserve(found.size());
  for (auto& [key, problem] : found) problems.push_back(std::move(problem));
  return problems;
}

std::vector<const Binary*> Binaries::all() const {
  const std::lock_guard lock(impl_->mutex);
  return {impl_->all.begin(), impl_->all.end()};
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
  for (const auto& [path, jit] : impl_->jit_files) {
    if (const std::optional<UsedFile>& file = jit.file()) add(*file);
  }
  return files;
}

}  // namespace ptdecode

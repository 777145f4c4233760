#include "session/binaries/kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "session/binaries/bpf_code.h"
#include "session/binaries/elf_symbols.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

std::string kernel_short_name(const std::string& path) {
  return path.find("vmlinux") == std::string::npos ? file_name_of(path) : "[kernel.vmlinux]";
}

}  // namespace

KernelBinary::KernelBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, KernelAnchor anchor,
                           bool traced)
    : ElfBinary(std::move(finder), wanted, wanted.path, kernel_short_name(wanted.path)),
      anchor_(std::move(anchor)),
      traced_(traced) {}

u64 KernelBinary::shift_of(const Kallsyms& kallsyms) const {
  return anchor_.address == 0 ? 0 : anchor_.address - kallsyms.address_of(anchor_.symbol).value_or(anchor_.address);
}

u64 KernelBinary::shift() const {
  return shift_.get([&]() -> u64 {
    if (anchor_.address == 0 || !layout()) return 0;
    std::optional<u64> linked = symbol_file() ? symbol_value(*symbol_file(), anchor_.symbol) : std::nullopt;
    if (!linked) {  // stripped: arm64 has a section before .text, where _text is
      const ElfSection* first = anchor_.symbol == "_text" ? layout()->section(".head.text") : nullptr;
      if (!first) first = layout()->section(".text");
      if (first) linked = first->address;
    }
    return anchor_.address - linked.value_or(anchor_.address);
  });
}

const KernelBinary::Source& KernelBinary::kcore_source() const {
  return kcore_source_.get([&]() -> Source {
    for (const std::string& folder : finder().kcore_places(wanted().id)) {
      const bool live = folder == finder().proc();
      if (live && (!traced_ || anchor_.address == 0)) continue;
      auto kcore = live ? Kcore::open_live(folder + "/kcore") : Kcore::open_copy(folder + "/kcore");
      if (!kcore) continue;
      auto names = std::make_unique<Kallsyms>(read_whole_file(folder + "/kallsyms"));
      if (names->empty() || shift_of(*names) != 0) continue;  // another boot has its code elsewhere
      const std::string modules = is_file(folder + "/modules") ? folder + "/modules" : "";
      return {folder + "/kallsyms", std::move(names), std::move(kcore), modules, "\n" + read_whole_file(modules)};
    }
    return {};
  });
}

// A line of /proc/modules is "NAME SIZE USES USERS STATE 0xADDRESS", and then perhaps flags.
bool KernelBinary::kcore_holds_module(std::string_view module, u64 start) const {
  const Source& source = kcore_source();
  if (source.modules_path.empty() || module.size() < 2) return source.kcore != nullptr;
  const size_t line = source.modules.find(fmt::format("\n{} ", module.substr(1, module.size() - 2)));
  const size_t address = source.modules.find(" 0x", line);
  return address != std::string::npos && std::strtoull(&source.modules[address], nullptr, 16) == start;
}

bool KernelBinary::kcore_may_hold(std::string_view name, u64 start) const {
  if (!name.starts_with(kBpfPrefix)) return true;
  // perf makes the names of programs that were loaded before it started, so only their tags are the kernel's.
  const std::string_view tagged = name.substr(0, name.find('_', kBpfPrefix.size()));
  const Symbol listed = symbol(start);
  if (listed.start == start && listed.name.starts_with(tagged)) return true;
  // With net.core.bpf_jit_kallsyms=0 no program is listed.
  return !lists_bpf_.get([&] { return !module_symbols("[bpf]", 0).empty(); });
}

const KernelBinary::Source& KernelBinary::kallsyms() const {
  if (kcore()) return kcore_source();
  return kallsyms_.get([&]() -> Source {
    for (const std::string& path : finder().kallsyms_places(wanted().id)) {
      auto names = std::make_unique<Kallsyms>(read_whole_file(path));
      if (!names->empty()) return {path, std::move(names)};
    }
    return {};
  });
}

bool KernelBinary::names_from_vmlinux() const { return !kcore() && finder().paths().kallsyms.empty() && symbol_file(); }

SymbolList KernelBinary::load_symbols() const {
  if (names_from_vmlinux()) return kernel_symbols(*symbol_file(), shift(), true);
  const Kallsyms* names = kallsyms().kallsyms.get();
  if (!names) return {};
  return kcore() ? names->symbols(std::nullopt, 0) : names->symbols("", shift_of(*names));
}

SymbolList KernelBinary::module_symbols(std::string_view module, u64 start) const {
  const Kallsyms* names = kallsyms().kallsyms.get();
  return names && shift_of(*names) == 0 ? names->symbols(module, -start) : SymbolList();
}

/// kallsyms has no sizes, so a symbol reaches up to the next. In kcore, that would give its name to code that has none,
/// such as a seccomp filter. So it ends with what it is part of or, if no record tells that, soon after its page.
u64 KernelBinary::end_of(u64 start, u64 listed_end, std::string_view name) const {
  if (!kcore()) return listed_end;
  const auto after = announced_.upper_bound(start);
  if (after != announced_.begin() && start < std::prev(after)->second) {
    return std::min(listed_end, std::prev(after)->second);
  }
  return name.starts_with(kBpfPrefix) ? listed_end : std::min(listed_end, start / kPage * kPage + 2 * kPage);
}

Symbol KernelBinary::symbol(u64 offset) const {
  if (names_from_vmlinux()) {
    const ElfSection* text = symbol_file()->section(".text");
    if (!text || link_address(offset) - text->address >= text->size) {
      return outside_text_.get([&] { return kernel_symbols(*symbol_file(), shift(), false); }).find(offset);
    }
  }
  Symbol found = ElfBinary::symbol(offset);
  found.end = end_of(found.start, found.end, found.name);
  return offset < found.end || offset == found.start ? found : Symbol{};
}

Function KernelBinary::function(u64 offset) const {
  if (Function found = ElfBinary::function(offset)) {
    found.end = end_of(found.start, found.end, found.name);
    return offset < found.end ? found : Function{};
  }
  const Symbol outside = symbol(offset);  // not in .text: start-up code, or a module in kcore
  return {outside.start, outside.end, outside.name};
}

u64 KernelBinary::address_of(std::string_view name) const {
  if (names_from_vmlinux()) {
    if (const std::optional<u64> value = symbol_value(*symbol_file(), name)) return *value + shift();
  }
  const Kallsyms* names = kallsyms().kallsyms.get();
  const std::optional<u64> address = names ? names->address_of(name) : std::nullopt;
  if (!address) return 0;
  const u64 moved = shift_of(*names);
  if (moved == 0) return *address;
  // From boot to boot the image moves as a whole, but modules do not move with it.
  const bool in_image = *address >= anchor_.address - moved && *address < names->address_of("_etext").value_or(kNever);
  return in_image ? *address + moved : 0;
}

Bytes KernelBinary::peek(u64 offset) const {
  if (kcore()) return kcore()->code_at(offset);
  return code().elf ? code().elf->bytes_at(link_address(offset)) : Bytes{};
}

std::optional<u64> KernelBinary::offset_of(u64 address) const {
  return !layout() || layout()->offset_of(address) ? std::optional(address + shift()) : std::nullopt;
}

std::string KernelBinary::path() const { return kcore() ? kcore()->path() : ElfBinary::path(); }

std::optional<BinaryProblem> KernelBinary::flaw() const {
  const Source* source = kcore_source_.if_made();
  const bool changed = source && source->kcore && source->kcore->has_changed();
  return changed ? BinaryProblem::of_changed_file(source->kcore->path()) : ElfBinary::flaw();
}

std::optional<BinaryProblem> KernelBinary::lack() const {
  if (!kcore()) return ElfBinary::lack();
  return BinaryProblem{
      .tried = {path()},
      .cause = "it ran code, such as a module or a seccomp filter, that was not loaded when kcore was read",
      .remedy = fmt::format("{}, after that code has been loaded", kRecordKernelCode)};
}

std::vector<UsedFile> KernelBinary::files() const {
  std::vector<UsedFile> all = ElfBinary::files();
  if (kcore() && kcore()->is_live()) {
    all.push_back({"", "kcore_dir/kcore", kcore()->excerpt()});
  } else if (kcore()) {
    all.push_back({kcore()->path(), "kcore_dir/kcore"});
  }
  if (!kcore_source().modules_path.empty()) all.push_back({kcore_source().modules_path, "kcore_dir/modules"});
  if (kallsyms().kallsyms) all.push_back({kallsyms().path, kcore() ? "kcore_dir/kallsyms" : "proc/kallsyms"});
  return all;
}

Bytes KsymbolBinary::peek(u64 offset) const {
  if (!recorded_code_.empty()) return bytes_from(recorded_code_, offset - start_);
  return kernel_ && kernel_->kcore() && kernel_->kcore_may_hold(name(), start_) ? kernel_->peek(offset) : Bytes{};
}

Symbol KsymbolBinary::symbol(u64 offset) const {
  return offset >= start_ && offset < end_ ? Symbol{start_, end_, name()} : Symbol{};
}

std::optional<BinaryProblem> KsymbolBinary::lack() const {
  return BinaryProblem{.cause = "the kernel generated this code",
                       .remedy = fmt::format("{}, after that code has been loaded", kRecordKernelCode)};
}

}  // namespace ptdecode

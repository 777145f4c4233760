#include "session/binaries/elf_binary.h"

#include <algorithm>
#include <filesystem>

#include "ptdecode/errors.h"
#include "session/binaries/dwarf_sources.h"
#include "session/binaries/elf_symbols.h"
#include "session/phrases.h"

namespace ptdecode {

using Kind = WantedFile::Kind;

ElfBinary::ElfBinary(std::shared_ptr<const Finder> finder, WantedFile wanted, std::string name, std::string short_name)
    : NamedBinary(std::move(name), std::move(short_name), wanted.kind == Kind::Kernel || wanted.kind == Kind::Module),
      finder_(std::move(finder)),
      wanted_(std::move(wanted)) {}

const FoundCode& ElfBinary::code() const {
  return code_.get([&] { return finder_->code(wanted_); });
}

Bytes ElfBinary::peek(u64 offset) const {
  const FoundCode& found = code();
  if (found.elf) found.elf->image().require_whole();
  if (found.foreign) found.foreign->require_whole();
  return bytes_from(found.bytes, offset);
}

const ElfFile* ElfBinary::symbol_file() const {
  return symbol_file_.get([&] { return finder_->debug_file(wanted_, code(), Finder::Need::Symbols); }).elf.get();
}

const FoundDebugFile& ElfBinary::found_dwarf() const {
  return dwarf_file_.get([&] { return finder_->debug_file(wanted_, code(), Finder::Need::Lines); });
}

const ElfFile* ElfBinary::dwarf_file() const { return found_dwarf().elf.get(); }

const ElfFile* ElfBinary::mini_debug_info() const {
  const auto unpack = [&] {
    FoundDebugFile found;
    if (code().elf && !symbol_file()) found.elf = code().elf->mini_debug_info(found.error);
    if (!found.error.empty()) found.error = code().path + " " + found.error;
    return found;
  };
  return mini_debug_info_.get(unpack).elf.get();
}

const GoTable& ElfBinary::go_table() const {
  return go_table_.get([&] { return code().elf.get(); });
}

const Plt& ElfBinary::plt() const {
  return plt_.get([&] {
    const ElfFile* file = is_kernel() ? nullptr : code().elf.get();
    const ElfFile* names = !file ? nullptr : symbol_file() ? symbol_file() : mini_debug_info();
    return Plt(file, names ? names : file);
  });
}

const SymbolTable& ElfBinary::symbols() const {
  return symbols_.get([&] { return load_symbols(); });
}

SymbolList ElfBinary::load_symbols() const {
  if (!layout()) return {};
  if (symbol_file()) return user_symbols(*symbol_file(), *layout(), false);
  const ElfFile* mini = mini_debug_info();
  SymbolList list = user_symbols(mini ? *mini : *layout(), *layout(), mini != nullptr);
  for (const GoTable::Entry& function : go_table().functions()) {
    const std::optional<u64> start = offset_of(function.start);
    if (!start) continue;
    const u64 end = *start + (function.end - function.start);
    list.add({.start = *start, .end = end, .name = function.name, .binding = STB_GLOBAL, .sized = true});
  }
  if (!go_table().functions().empty()) list.settle();
  return list;
}

Symbol ElfBinary::symbol(u64 offset) const {
  if (symbols().size() == 0) miss();
  return plt().correct(offset, symbols());
}

const FunctionTable& ElfBinary::function_table() const {
  return functions_.get([&] {
    if (symbols().size() == 0) miss();
    return FunctionTable::Sources{*this, symbols(), layout(), plt()};
  });
}

const LineIndex& ElfBinary::line_index() const {
  return lines_.get(
      [&] { return dwarf_file() ? dwarf_sources(*finder_, wanted_, code(), found_dwarf().elf) : DwarfSources{}; });
}

SourceLine ElfBinary::line(u64 offset) const {
  const u64 address = link_address(offset);
  std::optional<LineRow> row = line_index().row_at(address);
  if (!row) row = go_table().row_at(address);
  return row ? SourceLine{row->file, row->line} : SourceLine{};
}

std::vector<SourceLine> ElfBinary::lines(u64 offset) const {
  std::vector<SourceLine> found = line_index().find(link_address(offset));
  if (const auto row = found.empty() ? go_table().row_at(link_address(offset)) : std::nullopt) {
    found.push_back({row->file, row->line});
  }
  if (!found.empty() && found.back().function.empty()) found.back().function = symbol(offset).name;
  return found;
}

std::vector<LineRow> ElfBinary::line_table() const {
  std::vector<LineRow> linked = line_index().rows();
  if (linked.empty()) {
    for (const GoTable::Entry& function : go_table().functions()) {
      std::ranges::copy(go_table().rows(function), std::back_inserter(linked));
    }
  }
  const std::vector<CodeSegment> segments = code_segments();
  std::vector<LineRow> rows;
  for (const LineRow& row : linked) {
    for (const CodeSegment& segment : segments) {
      if (row.start - segment.address >= segment.size) continue;
      const u64 shift = segment.offset - segment.address;
      const u64 end = std::min(row.end, segment.address + segment.size);
      rows.push_back({row.start + shift, end + shift, row.file, row.line, row.is_statement});
    }
  }
  std::stable_sort(rows.begin(), rows.end(), [](auto& a, auto& b) { return a.start < b.start; });
  return rows;
}

std::optional<BinaryProblem> ElfBinary::lack() const {
  return code().bytes.empty() ? std::optional(code().problem) : std::nullopt;
}

std::optional<BinaryProblem> ElfBinary::flaw() const {
  const FoundCode* found = code_.if_made();
  if (!found) return std::nullopt;
  const auto changed = BinaryProblem::of_changed_file;
  const FileImage* image = found->elf ? &found->elf->image() : found->foreign.get();
  if (image && image->has_changed()) return changed(found->path);

  std::string cause = lines_.if_made() ? lines_.if_made()->problem() : "";
  for (const FoundDebugFile* file : {dwarf_file_.if_made(), symbol_file_.if_made(), mini_debug_info_.if_made()}) {
    if (file && file->elf && file->elf != found->elf && file->elf->image().has_changed())
      return changed(file->elf->path());
    if (file && image && !file->error.empty()) cause = "names or source lines may be missing, because " + file->error;
  }
  return cause.empty() ? std::nullopt : std::optional(BinaryProblem{.cause = cause});
}

u64 ElfBinary::link_address(u64 offset) const {
  return layout() ? layout()->address_of(offset).value_or(offset) : offset;
}

std::optional<u64> ElfBinary::offset_of(u64 address) const {
  return layout() ? layout()->offset_of(address) : std::nullopt;
}

std::vector<CodeSegment> ElfBinary::code_segments() const {
  std::vector<CodeSegment> all;
  if (!layout()) return all;
  for (const ElfSegment& segment : layout()->segments()) {
    const std::optional<u64> offset = offset_of(segment.address);
    if (segment.executable && offset) all.push_back({*offset, segment.address, segment.file_size});
  }
  std::sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.offset < b.offset; });
  return all;
}

std::string ElfBinary::build_id() const { return (code().elf ? code().elf->build_id() : wanted_.id).hex(); }

std::string ElfBinary::debug_path() const { return dwarf_file() ? dwarf_file()->path() : ""; }

std::optional<Isa> ElfBinary::isa() const {
  switch (layout() ? layout()->machine() : EM_NONE) {
    case EM_X86_64: return Isa::X64;
    case EM_386: return Isa::X32;
    case EM_AARCH64: return Isa::A64;
    case EM_ARM: return (layout()->entry() & 1) != 0 ? Isa::T32 : Isa::A32;
    default: return std::nullopt;
  }
}

std::vector<UsedFile> ElfBinary::files() const {
  const std::string id = build_id();
  const std::string by_id = id.empty() ? "" : ".build-id/" + build_id_path(id);
  std::string by_name = rooted(wanted_.path).substr(1);
  if (wanted_.kind == Kind::Kernel) by_name = "vmlinux";
  if (wanted_.kind == Kind::Module && by_name.starts_with('[')) by_name = by_name.substr(1, by_name.size() - 2) + ".ko";

  std::vector<UsedFile> all;
  if (!code().bytes.empty()) {
    // A recording may have several builds of one path, which only their ids keep apart.
    const char* member = wanted_.kind == Kind::Vdso ? "/vdso" : "/elf";
    all.push_back({code().path, wanted_.id ? ".debug/.build-id/" + build_id_path(wanted_.id.hex()) + member : by_name,
                   code().path.empty() ? code().bytes : Bytes{}});
  }
  const auto add = [&](const ElfFile* file, const std::string& place) {
    if (file && file->path() != code().path && (all.empty() || file->path() != all.back().path)) {
      all.push_back({file->path(), place});
    }
  };
  const std::string debug = "usr/lib/debug/";
  const std::string named = debug + rooted(wanted_.path).substr(1);
  add(symbol_file(), id.empty() ? named + ".debug" : ".debug/" + by_id + "/debug");
  add(dwarf_file(), id.empty() ? named : debug + by_id + ".debug");
  if (dwarf_file()) {
    std::ranges::copy(further_dwarf_files(*finder_, wanted_, code(), found_dwarf().elf), std::back_inserter(all));
  }
  return all;
}

std::unique_ptr<Binary> open_binary(const std::string& path) {
  std::string error;
  const auto file = ElfFile::open(path, error);
  if (!file) throw BadInput(path + " " + (error.empty() ? "is not a file" : error));
  WantedFile wanted{Kind::User, std::filesystem::canonical(path), file->build_id()};
  return std::make_unique<ElfBinary>(std::make_shared<Finder>(SearchPaths{}, "", ""), std::move(wanted), path,
                                     file_name_of(path));
}

}  // namespace ptdecode

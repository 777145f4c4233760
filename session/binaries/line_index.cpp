#include "session/binaries/line_index.h"

#include <dwarf.h>

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "ptdecode/errors.h"
#include "session/binaries/demangle.h"
#include "session/binaries/lazy.h"
#include "session/binaries/split_dwarf.h"

namespace ptdecode {
namespace {

constexpr size_t kNone = ~size_t{0};

/// Address ranges that may nest, each with a number.
class RangeIndex {
 public:
  void add(u64 start, u64 end, size_t number) { ranges_.push_back({start, end, number}); }

  void finish() {
    std::stable_sort(ranges_.begin(), ranges_.end(), [](auto& a, auto& b) { return a.start < b.start; });
    u64 reach = 0;
    for (Range& range : ranges_) range.reach = reach = std::max(reach, range.end);
  }

  /// Of those that hold `address`, the one that starts last, and then the one added last; or kNone.
  size_t find(u64 address) const {
    auto at = std::partition_point(ranges_.begin(), ranges_.end(), [&](auto& r) { return r.start <= address; });
    for (; at != ranges_.begin() && address < at[-1].reach; --at) {
      if (address < at[-1].end) return at[-1].number;
    }
    return kNone;
  }

 private:
  struct Range {
    u64 start;
    u64 end;
    size_t number;
    u64 reach = 0;  ///< the highest end so far
  };

  std::vector<Range> ranges_;
};

/// A function, or one inlined copy of it.
struct Scope {
  std::string_view function;
  size_t caller = kNone;  ///< the scope that it is inlined into, at this line
  std::string_view call_file;
  u32 call_line = 0;
};

struct Scopes {
  std::vector<Scope> all;
  RangeIndex index;
};

struct CompilationUnit {
  Dwarf_Die die{};
  bool is_skeleton = false;
  Lazy<std::vector<LineRow>> rows;
  Lazy<Scopes> scopes;
};

/// What libdw needs for lines and functions. Locations and macros, which are often larger, stay untouched.
std::vector<NamedBytes> sections_for_lines(DebugSections& sections) {
  std::vector<NamedBytes> all;
  for (const char* name : {".debug_info", ".debug_abbrev", ".debug_line", ".debug_line_str", ".debug_str",
                           ".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists"}) {
    all.push_back({name, sections.get(name)});
  }
  return all;
}

/// A file with DWARF, open in libdw.
struct DwarfFile {
  explicit DwarfFile(const std::shared_ptr<const ElfFile>& file)
      : sections(file), for_libdw(*file, sections_for_lines(sections)) {}

  DebugSections sections;
  SectionSet for_libdw;
};

}  // namespace

class LineIndex::Impl {
 public:
  explicit Impl(DwarfSources sources) : sources_(std::move(sources)) {
    if (!sources_.file) return;
    base_ = sources_.file->is_relocatable() ? DebugSections::kModuleShift : 0;
    attempt("source lines", [&] {
      main_ = std::make_unique<DwarfFile>(sources_.file);
      split_ = std::make_unique<SplitDwarf>(main_->sections, sources_);
      link_common_file();
      index_units();
    });
    index_.finish();
  }

  std::optional<LineRow> row_at(u64 address) {
    const size_t number = index_.find(address);
    if (number == kNone) return std::nullopt;
    const std::vector<LineRow>& rows = rows_of(units_[number]);
    const auto after = std::partition_point(rows.begin(), rows.end(), [&](auto& r) { return r.start <= address; });
    return after == rows.begin() || address >= after[-1].end ? std::nullopt : std::optional(after[-1]);
  }

  std::vector<SourceLine> find(u64 address) {
    const std::optional<LineRow> row = row_at(address);
    if (!row) return {};
    std::vector<SourceLine> lines{{row->file, row->line}};
    const Scopes& scopes = scopes_of(units_[index_.find(address)]);
    for (size_t at = scopes.index.find(address); at != kNone; at = scopes.all[at].caller) {
      const Scope& scope = scopes.all[at];
      lines.back().function = scope.function;
      if (scope.caller != kNone) lines.push_back({scope.call_file, scope.call_line});
    }
    return lines;
  }

  std::vector<LineRow> rows() {
    std::vector<LineRow> all;
    for (size_t number = 0; number < units_.size(); ++number) {
      // Several units may describe the one copy of a template that the linker kept.
      const std::vector<LineRow>& own = rows_of(units_[number]);
      std::copy_if(own.begin(), own.end(), std::back_inserter(all),
                   [&](const LineRow& row) { return index_.find(row.start) == number; });
    }
    std::stable_sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.start < b.start; });
    return all;
  }

  std::vector<SplitFile> split_files() {
    const std::lock_guard lock(mutex_);
    std::vector<SplitFile> files;
    std::set<std::string> seen;
    for (CompilationUnit& unit : units_) {
      if (!unit.is_skeleton) continue;
      attempt("inlined functions", [&] {
        const std::optional<SplitUnit> half = other_half(unit);
        if (half && seen.insert(half->file.path).second) files.push_back(half->file);
      });
    }
    return files;
  }

  std::string problem() {
    const std::lock_guard lock(mutex_);
    return problem_;
  }

 private:
  /// Keeps one problem, and the same one in whatever order threads meet them.
  void note(std::string problem) {
    if (problem_.empty() || problem < problem_) problem_ = std::move(problem);
  }

  void note_unloaded(const std::string& what, const std::string& cause) {
    note("the " + what + " in " + sources_.file->path() + " cannot be loaded (" + cause + ")");
  }

  /// Runs `load`, and notes why if it fails.
  template <class Load>
  void attempt(const char* what, const Load& load) {
    try {
      load();
    } catch (const std::bad_alloc&) {
      note_unloaded(what, "out of memory");
    } catch (const std::runtime_error& error) {
      note_unloaded(what, error.what());
    }
  }

  void link_common_file() {
    if (sources_.common) {
      common_ = std::make_unique<DwarfFile>(sources_.common);
      dwarf_setalt(main_->for_libdw.dwarf(), common_->for_libdw.dwarf());
    } else if (const ElfSection* link = sources_.file->section(".gnu_debugaltlink")) {
      const std::string name(ByteReader(link->bytes).text(link->bytes.size()));
      note("inlined functions may lack their names, because " + name + " was not found");
    }
  }

  /// By the units' own ranges, because .debug_aranges is often missing or incomplete.
  void index_units() {
    constexpr size_t kUnitsBetweenReleases = 64;  // reading a unit's first entry brings in the pages around it
    Dwarf* dwarf = main_->for_libdw.dwarf();
    Dwarf_CU* at = nullptr;
    u8 type = 0;
    Dwarf_Die die;
    int status = 0;
    while ((status = dwarf_get_units(dwarf, at, &at, nullptr, &type, &die, nullptr)) == 0) {
      if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
      CompilationUnit& unit = units_.emplace_back();
      unit.die = die;
      unit.is_skeleton = type == DW_UT_skeleton;
      if (units_.size() % kUnitsBetweenReleases == 0) FileMapping::release_pages(main_->sections.get(".debug_info"));
      if (add_ranges(index_, &die, units_.size() - 1) || dwarf_hasattr(&die, DW_AT_ranges) != 0) continue;
      for (const LineRow& row : rows_of(unit)) index_.add(row.start, row.end, units_.size() - 1);
    }
    if (status < 0) note_unloaded("source lines", dwarf_errmsg(-1));
  }

  /// False if it has no ranges. Linkers move those of discarded code to address 0 or 1.
  bool add_ranges(RangeIndex& index, Dwarf_Die* die, size_t number) const {
    bool any = false;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0; any = true) {
      if (start > 1 && start >= base_ && start < end) index.add(start - base_, end - base_, number);
    }
    return any;
  }

  const std::vector<LineRow>& rows_of(CompilationUnit& unit) {
    return unit.rows.get([&] {
      const std::lock_guard lock(mutex_);
      std::vector<LineRow> rows;
      attempt("source lines", [&] { rows = read_rows(unit); });
      return rows;
    });
  }

  const Scopes& scopes_of(CompilationUnit& unit) {
    return unit.scopes.get([&] {
      const std::lock_guard lock(mutex_);
      Scopes scopes;
      attempt("inlined functions", [&] {
        if (!unit.is_skeleton) {
          scopes = read_scopes(unit, unit.die);
        } else if (const std::optional<SplitUnit> half = other_half(unit)) {
          scopes = read_scopes(unit, half->die);
        }
      });
      return scopes;
    });
  }

  std::optional<SplitUnit> other_half(CompilationUnit& unit) {
    std::optional<SplitUnit> half = split_->open(&unit.die);
    if (!half) note("inlined functions are not shown, because " + dwo_path(&unit.die) + " was not found or is stale");
    return half;
  }

  std::vector<LineRow> read_rows(CompilationUnit& unit) {
    std::vector<LineRow> rows;
    Dwarf_Lines* lines = nullptr;
    size_t count = 0;
    if (dwarf_hasattr(&unit.die, DW_AT_stmt_list) == 0) return rows;
    if (dwarf_getsrclines(&unit.die, &lines, &count) != 0) throw BadInput(dwarf_errmsg(-1));
    rows.reserve(count);
    for (size_t i = 0; i + 1 < count; ++i) {
      Dwarf_Line* line = dwarf_onesrcline(lines, i);
      Dwarf_Addr start = 0;
      Dwarf_Addr end = 0;
      int number = 0;
      bool is_end = false;
      bool is_statement = false;
      dwarf_lineendsequence(line, &is_end);
      dwarf_lineaddr(line, &start);
      dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end);
      dwarf_lineno(line, &number);
      dwarf_linebeginstatement(line, &is_statement);
      if (is_end || start == 0 || start < base_) continue;
      rows.push_back({start - base_, end - base_, full_path(unit, dwarf_linesrc(line, nullptr, nullptr)),
                      static_cast<u32>(number), is_statement});
    }
    return rows;
  }

  /// `contents` is the unit's entry, or that of its other half. The names of files are the unit's either way.
  Scopes read_scopes(CompilationUnit& unit, Dwarf_Die contents) {
    Dwarf_Files* files = nullptr;
    if (dwarf_getsrcfiles(&unit.die, &files, nullptr) != 0) files = nullptr;

    struct Visit {
      Dwarf_Die die;
      size_t scope;  ///< that it is in
    };
    Scopes scopes;
    std::vector<Visit> pending{{contents, kNone}};
    while (!pending.empty()) {
      auto [parent, scope] = pending.back();
      pending.pop_back();
      Dwarf_Die die;
      for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        const bool inlined = tag == DW_TAG_inlined_subroutine;
        size_t inner = scope;
        if ((inlined || tag == DW_TAG_subprogram) && add_ranges(scopes.index, &die, scopes.all.size())) {
          inner = scopes.all.size();
          Scope& added = scopes.all.emplace_back(Scope{function_name(&die)});
          if (inlined) {
            added.caller = scope;
            added.call_file =
                full_path(unit, dwarf_filesrc(files, dwarf_number(&die, DW_AT_call_file), nullptr, nullptr));
            added.call_line = dwarf_number(&die, DW_AT_call_line);
          }
        }
        if (tag != DW_TAG_enumeration_type && dwarf_haschildren(&die) > 0) pending.push_back({die, inner});
      }
    }
    scopes.index.finish();
    return scopes;
  }

  /// A copy, since the other half of a split unit is closed after it has been read.
  std::string_view function_name(Dwarf_Die* die) {
    for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
      Dwarf_Attribute attribute;
      const char* name = dwarf_formstring(dwarf_attr_integrate(die, kind, &attribute));
      if (name == nullptr) continue;
      const auto [known, added] = demangled_.try_emplace(name);
      if (added) known->second = demangle(name);
      return known->second;
    }
    return {};
  }

  std::string_view full_path(CompilationUnit& unit, const char* file) {
    if (!file || file[0] == '/') return file ? file : "";
    const auto [known, added] = full_paths_.try_emplace(file);
    if (added) {
      // libdw has put the unit's folder first only where the file is directly in it.
      const std::string folder = dwarf_text(&unit.die, DW_AT_comp_dir);
      const std::string prefix = folder.empty() ? "" : folder + "/";
      known->second = *paths_.insert(std::string_view(file).starts_with(prefix) ? file : prefix + file).first;
    }
    return known->second;
  }

  DwarfSources sources_;
  std::unique_ptr<DwarfFile> common_;
  std::unique_ptr<DwarfFile> main_;
  u64 base_ = 0;
  std::deque<CompilationUnit> units_;
  RangeIndex index_;

  std::mutex mutex_;  ///< for libdw and for what follows
  std::unique_ptr<SplitDwarf> split_;
  std::string problem_;
  std::unordered_map<std::string, std::string> demangled_;
  std::unordered_map<const char*, std::string_view> full_paths_;
  std::unordered_set<std::string> paths_;
};

LineIndex::LineIndex(DwarfSources sources) : impl_(std::make_unique<Impl>(std::move(sources))) {}

LineIndex::~LineIndex() = default;

std::vector<SourceLine> LineIndex::find(u64 address) const { return impl_->find(address); }

std::optional<LineRow> LineIndex::row_at(u64 address) const { return impl_->row_at(address); }

std::vector<LineRow> LineIndex::rows() const { return impl_->rows(); }

std::vector<SplitFile> LineIndex::split_files() const { return impl_->split_files(); }

std::string LineIndex::problem() const { return impl_->problem(); }

}  // namespace ptdecode

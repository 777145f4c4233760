#include "session/binaries/line_index.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "session/binaries/demangle.h"
#include "session/binaries/lazy.h"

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
    while (at != ranges_.begin() && address < (--at)->reach) {
      if (address < at->end) return at->number;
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

struct Unit {
  Dwarf_Die die{};
  Dwarf_Die contents{};  ///< `die`, or its other half in a .dwo file
  Lazy<std::vector<LineRow>> rows;
  Lazy<Scopes> scopes;
};

const char* text_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

u64 number_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

/// Where libdwfl placed the .text of a relocatable file; 0 for any other file.
u64 text_base(Elf* elf) {
  GElf_Ehdr header;
  size_t names = 0;
  if (!gelf_getehdr(elf, &header) || header.e_type != ET_REL || elf_getshdrstrndx(elf, &names) != 0) return 0;
  for (Elf_Scn* at = elf_nextscn(elf, nullptr); at; at = elf_nextscn(elf, at)) {
    GElf_Shdr section;
    const char* name = gelf_getshdr(at, &section) ? elf_strptr(elf, names, section.sh_name) : nullptr;
    if (name && std::string_view(name) == ".text") return section.sh_addr;
  }
  return 0;
}

/// The file has been chosen already, so libdwfl is not to search or download.
int find_nothing(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) {
  return -1;
}

constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = find_nothing, .section_address = dwfl_offline_section_address};

}  // namespace

class LineIndex::Impl {
 public:
  /// Indexes the units by their own ranges, because .debug_aranges is often missing or incomplete.
  explicit Impl(const std::string& path) {
    // Unlike plain libdw, libdwfl unpacks and relocates modules.
    Dwfl_Module* module = dwfl_ && !path.empty() ? dwfl_report_offline(dwfl_.get(), "", path.c_str(), -1) : nullptr;
    Dwarf_Addr bias = 0;
    Dwarf* dwarf =
        module && dwfl_report_end(dwfl_.get(), nullptr, nullptr) == 0 ? dwfl_module_getdwarf(module, &bias) : nullptr;
    if (!dwarf) return;
    base_ = text_base(dwarf_getelf(dwarf));

    Dwarf_CU* at = nullptr;
    u8 type = 0;
    Dwarf_Die die;
    Dwarf_Die split;
    while (dwarf_get_units(dwarf, at, &at, nullptr, &type, &die, &split) == 0) {
      if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
      Unit& unit = units_.emplace_back();
      unit.die = die;
      unit.contents = type == DW_UT_skeleton && split.addr ? split : die;
      if (add_ranges(index_, &die, units_.size() - 1) || dwarf_hasattr(&die, DW_AT_ranges) != 0) continue;
      for (const LineRow& row : rows_of(unit)) index_.add(row.start, row.end, units_.size() - 1);
    }
    index_.finish();
  }

  std::vector<SourceLine> find(u64 address) {
    const size_t number = index_.find(address);
    if (number == kNone) return {};
    Unit& unit = units_[number];
    const std::vector<LineRow>& rows = rows_of(unit);
    const auto after = std::partition_point(rows.begin(), rows.end(), [&](auto& r) { return r.start <= address; });
    if (after == rows.begin() || address >= after[-1].end) return {};

    std::vector<SourceLine> lines{{after[-1].file, after[-1].line}};
    const Scopes& scopes = unit.scopes.get([&] { return read_scopes(unit); });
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

 private:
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

  const std::vector<LineRow>& rows_of(Unit& unit) {
    return unit.rows.get([&] { return read_rows(unit); });
  }

  std::vector<LineRow> read_rows(Unit& unit) {
    const std::lock_guard lock(mutex_);
    std::vector<LineRow> rows;
    Dwarf_Lines* lines = nullptr;
    size_t count = 0;
    if (dwarf_getsrclines(&unit.die, &lines, &count) != 0) return rows;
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

  Scopes read_scopes(Unit& unit) {
    const std::lock_guard lock(mutex_);
    Dwarf_Files* files = nullptr;
    if (dwarf_getsrcfiles(&unit.contents, &files, nullptr) != 0) files = nullptr;

    struct Visit {
      Dwarf_Die die;
      size_t scope;  ///< that it is in
    };
    Scopes scopes;
    std::vector<Visit> pending{{unit.contents, kNone}};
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
            added.call_file = full_path(unit, dwarf_filesrc(files, number_of(&die, DW_AT_call_file), nullptr, nullptr));
            added.call_line = number_of(&die, DW_AT_call_line);
          }
        }
        if (tag != DW_TAG_enumeration_type && dwarf_haschildren(&die) > 0) pending.push_back({die, inner});
      }
    }
    scopes.index.finish();
    return scopes;
  }

  std::string_view function_name(Dwarf_Die* die) {
    const char* name = text_of(die, DW_AT_linkage_name);
    if (!name) name = text_of(die, DW_AT_MIPS_linkage_name);
    if (!name) name = text_of(die, DW_AT_name);
    if (!name || !may_be_mangled(name)) return name ? name : "";
    const auto [known, added] = demangled_.try_emplace(name);
    if (added) known->second = demangle(name);
    return known->second;
  }

  std::string_view full_path(Unit& unit, const char* file) {
    if (!file || file[0] == '/') return file ? file : "";
    const auto [known, added] = full_paths_.try_emplace(file);
    if (added) {
      // libdw has put the unit's folder first only where the file is directly in it.
      const char* folder = text_of(&unit.die, DW_AT_comp_dir);
      const std::string prefix = folder ? std::string(folder) + "/" : "";
      known->second = *paths_.insert(std::string_view(file).starts_with(prefix) ? file : prefix + file).first;
    }
    return known->second;
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl_{dwfl_begin(&kCallbacks), dwfl_end};
  u64 base_ = 0;
  std::deque<Unit> units_;
  RangeIndex index_;

  std::mutex mutex_;  ///< for libdw and for what follows
  std::unordered_map<const char*, std::string> demangled_;
  std::unordered_map<const char*, std::string_view> full_paths_;
  std::unordered_set<std::string> paths_;
};

LineIndex::LineIndex(const std::string& path) : impl_(std::make_unique<Impl>(path)) {}

LineIndex::~LineIndex() = default;

std::vector<SourceLine> LineIndex::find(u64 address) const { return impl_->find(address); }

std::vector<LineRow> LineIndex::rows() const { return impl_->rows(); }

}  // namespace ptdecode

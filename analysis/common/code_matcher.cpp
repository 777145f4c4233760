#include "analysis/common/code_matcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <set>
#include <unordered_map>

#include "analysis/common/function_name.h"
#include "analysis/common/suggestions.h"
#include "session/phrases.h"
#include "session/session.h"

namespace ptdecode {
namespace {

/// Suggestions take a pass over all names, which a long list of stale names must not repeat for each.
constexpr size_t kMostMissesWithSuggestions = 10;

/// Hexadecimal after "0x", and otherwise in `base`.
std::optional<u64> pattern_number(std::string_view text, int base) {
  const bool prefixed = text.starts_with("0x");
  u64 value = 0;
  const auto [end, error] = std::from_chars(text.begin() + (prefixed ? 2 : 0), text.end(), value, prefixed ? 16 : base);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// NAME:NUMBER or NAME+NUMBER.
struct NumberedName {
  std::string_view name;
  u64 number = 0;

  static std::optional<NumberedName> parse(std::string_view pattern, char separator) {
    const size_t at = pattern.rfind(separator);
    const auto number = at != 0 && at != pattern.npos ? pattern_number(pattern.substr(at + 1), 10) : std::nullopt;
    return number ? std::optional(NumberedName{pattern.substr(0, at), *number}) : std::nullopt;
  }
};

bool path_ends_with(std::string_view path, std::string_view tail) {
  return path.ends_with(tail) && (path.size() == tail.size() || path[path.size() - tail.size() - 1] == '/');
}

bool starts_before(const CodeRange& a, const CodeRange& b) {
  return a.binary != b.binary ? std::less()(a.binary, b.binary) : a.start < b.start;
}

std::vector<CodeRange> joined_parts(const std::vector<CodeRange>& ranges) {
  std::vector<CodeRange> parts;
  for (const CodeRange& range : ranges) {
    if (range.kind == CodeRange::Kind::Function || range.start == range.end) continue;
    if (parts.empty() || parts.back().binary != range.binary || parts.back().end < range.start) parts.push_back(range);
    parts.back().end = std::max(parts.back().end, range.end);
  }
  return parts;
}

}  // namespace

/// Looks patterns up in the binaries, and adds what they select to a Selection.
class CodeMatcher::Resolver {
 public:
  Resolver(Session& session, Selection& selection) : binaries_(session.binaries().all()), selection_(selection) {
    for (const Binary* binary : binaries_) {
      for (const Symbol& symbol : binary->all_symbols()) {
        symbols_.add(symbol.name, {binary, symbol.start, symbol.end, CodeRange::Kind::Function});
      }
    }
  }

  void resolve(std::string_view pattern) {
    const std::optional<u64> address = pattern_number(pattern, 16);
    if (address) selection_.addresses.push_back(*address);
    if (select_names(symbols_, pattern)) return;
    // A word such as "add" or "face" is more likely a name.
    if (address && (pattern.size() >= 8 || pattern.find_first_of("0123456789") != pattern.npos)) return;
    if (const auto line = NumberedName::parse(pattern, ':')) return select_line(pattern, *line);
    if (const auto offset = NumberedName::parse(pattern, '+')) return select_offset(pattern, *offset);
    if (!select_names(inlined(), pattern)) miss(pattern, [&] { return similar_functions(pattern); });
  }

 private:
  /// Code by the name of its function.
  struct NameIndex {
    std::vector<std::string_view> names;
    std::unordered_map<std::string_view, std::vector<CodeRange>> ranges;

    void add(std::string_view name, const CodeRange& range) {
      std::vector<CodeRange>& known = ranges[name];
      if (known.empty()) names.push_back(name);
      known.push_back(range);
    }

    std::vector<std::string_view> find(std::string_view pattern) const {
      if (const auto exact = ranges.find(pattern); exact != ranges.end()) return {exact->first};
      // A number is an address, even if a name ends with it.
      if (pattern.empty() || std::isdigit(static_cast<unsigned char>(pattern[0])) != 0) return {};
      return best_matches(pattern, names);
    }
  };

  bool select_names(const NameIndex& index, std::string_view pattern) {
    const std::vector<std::string_view> found = index.find(pattern);
    for (const std::string_view name : found) {
      selection_.names.insert(name);
      const std::vector<CodeRange>& ranges = index.ranges.at(name);
      selection_.ranges.insert(selection_.ranges.end(), ranges.begin(), ranges.end());
    }
    return !found.empty();
  }

  void select_offset(std::string_view pattern, const NumberedName& place) {
    const size_t before = selection_.ranges.size();
    const auto add = [&](const Binary* binary, u64 offset) {
      const u64 end = offset + std::min(selection_.address_range, kNever - offset);
      selection_.ranges.push_back({binary, offset, end, CodeRange::Kind::Instruction});
    };
    const std::vector<std::string_view> names = symbols_.find(place.name);
    for (const std::string_view name : names) {
      for (const CodeRange& symbol : symbols_.ranges.at(name)) {
        if (place.number < symbol.end - symbol.start) add(symbol.binary, symbol.start + place.number);
      }
    }
    for (const Binary* binary : binaries_) {
      if (binary->short_name() != place.name && binary->name() != place.name) continue;
      if (const std::optional<u64> offset = binary->offset_of(place.number)) add(binary, *offset);
    }
    if (selection_.ranges.size() != before) return;
    miss(pattern, [&] { return names.empty() ? similar_functions(place.name) : ": the function is shorter"; });
  }

  void select_line(std::string_view pattern, NumberedName place) {
    while (place.name.starts_with("./")) place.name.remove_prefix(2);
    const size_t before = selection_.ranges.size();
    std::set<u64> lines_with_code;
    std::set<std::string_view> files;
    for (const Binary* binary : binaries_) {
      const std::vector<LineRow> rows = binary->line_table();
      const auto in_file = [&](const auto& line) { return path_ends_with(line.file, place.name); };
      const auto is_line = [&](const auto& line) {
        if (!in_file(line)) return false;
        lines_with_code.insert(line.line);
        return line.line == place.number;
      };
      // Only a function with some code from the file can have an inlined call at the line.
      std::set<u64> functions;
      for (const LineRow& row : rows) {
        files.insert(row.file);
        if (in_file(row)) functions.insert(binary->function(row.start).start);
      }
      if (functions.empty()) continue;
      for (const LineRow& row : rows) {
        if (!functions.contains(binary->function(row.start).start)) continue;
        const bool selected = row.start == row.end ? row.is_statement && is_line(row)
                                                   : std::ranges::any_of(binary->lines(row.start), is_line);
        if (selected) selection_.ranges.push_back({binary, row.start, row.end, CodeRange::Kind::Line});
      }
    }
    if (selection_.ranges.size() != before) return;
    miss(pattern,
         [&] { return lines_with_code.empty() ? similar_files(place, files) : near_lines(place, lines_with_code); });
  }

  static std::string near_lines(const NumberedName& place, const std::set<u64>& lines) {
    const auto next = lines.lower_bound(place.number);
    return fmt::format("; did you mean {}:{}?", place.name, next != lines.end() ? *next : *lines.rbegin());
  }

  static std::string similar_files(const NumberedName& place, const std::set<std::string_view>& files) {
    if (files.empty()) return ": no binary has line numbers";
    Suggestions suggestions(file_name_of<std::string_view>(place.name));
    for (const std::string_view file : files) {
      suggestions.consider(file_name_of(file), fmt::format("{}:{}", file_name_of(file), place.number));
    }
    return ": no line numbers name that file" + suggestions.question();
  }

  std::string similar_functions(std::string_view pattern) {
    std::vector<std::string_view> names = symbols_.names;
    if (inlined_) names.insert(names.end(), inlined_->names.begin(), inlined_->names.end());
    return did_you_mean(pattern, names);
  }

  template <class Advice>
  void miss(std::string_view pattern, const Advice& advice) {
    const bool advises = selection_.misses.size() < kMostMissesWithSuggestions;
    selection_.misses.push_back(fmt::format("no code matches '{}'{}", pattern, advises ? advice() : std::string()));
  }

  /// It reads all debug information, so it is made only for a pattern that fits no symbol.
  const NameIndex& inlined() {
    if (inlined_) return *inlined_;
    inlined_.emplace();
    for (const Binary* binary : binaries_) {
      if (binary->is_kernel()) continue;
      for (const LineRow& row : binary->line_table()) {
        if (row.start == row.end) continue;
        const std::vector<SourceLine> lines = binary->lines(row.start);
        for (size_t depth = 0; depth + 1 < lines.size(); ++depth) {
          inlined_->add(lines[depth].function, {binary, row.start, row.end, CodeRange::Kind::Inlined});
        }
      }
    }
    return *inlined_;
  }

  std::vector<const Binary*> binaries_;
  Selection& selection_;
  NameIndex symbols_;
  std::optional<NameIndex> inlined_;
};

CodeMatcher::CodeMatcher(Session& session, std::span<const std::string> patterns, u64 address_range) {
  const auto selection = std::make_shared<Selection>();
  selection_ = selection;
  if (patterns.empty()) return;
  selection->patterns.assign(patterns.begin(), patterns.end());
  selection->address_range = std::max<u64>(address_range, 1);
  Resolver resolver(session, *selection);
  for (const std::string& pattern : selection->patterns) {
    selection->names.insert(pattern);
    resolver.resolve(pattern);
  }
  std::ranges::stable_sort(selection->ranges, starts_before);
  selection->parts = joined_parts(selection->ranges);
}

bool CodeMatcher::matches(u64 address, const Location& location) const {
  if (location.mapping == nullptr) return false;
  return (location.symbol && matches_name(location.symbol.name)) ||
         matches_bytes(*location.binary(), location.offset, address, 1);
}

bool CodeMatcher::matches_function(const Mapping& mapping, const Function& function) const {
  return (function && matches_name(function.name)) ||
         matches_bytes(binary_of(mapping), function.start, function.start - mapping.offset + mapping.start,
                       std::max<u64>(function.end - function.start, 1));
}

bool CodeMatcher::matches_function(const Location& location) const {
  if (location.mapping == nullptr) return false;
  const Symbol& symbol = location.symbol;
  return matches_function(*location.mapping, symbol ? Function{symbol.start, symbol.end, symbol.name}
                                                    : Function{location.offset, location.offset + 1, {}});
}

bool CodeMatcher::matches_bytes(const Binary& binary, u64 offset, u64 address, u64 size) const {
  const auto overlaps = [&](u64 first) {
    return address - first < selection_->address_range || first - address < size;
  };
  if (std::ranges::any_of(selection_->addresses, overlaps)) return true;
  const std::vector<CodeRange>& parts = selection_->parts;
  if (parts.empty()) return false;
  const CodeRange last_byte{&binary.original(), offset + size - 1};
  const auto after = std::ranges::upper_bound(parts, last_byte, starts_before);
  return after != parts.begin() && after[-1].binary == last_byte.binary && after[-1].end > offset;
}

CodeMatcher match_or_warn(Session& session, std::span<const std::string> patterns, u64 address_range) {
  CodeMatcher matcher(session, patterns, address_range);
  for (const std::string& line : matcher.misses()) session.warn(line);
  return matcher;
}

}  // namespace ptdecode

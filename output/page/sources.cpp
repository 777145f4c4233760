// The annotated source and disassembly of the functions that cost most.
#include <fmt/core.h>

#include <cmath>

#include "analysis/common/function_name.h"
#include "output/annotate/annotator.h"
#include "output/page/parts.h"

namespace ptdecode::page {
namespace {

// docs/page.md has these.
constexpr size_t kMostAnnotated = 200;
constexpr size_t kMostSourceRows = 30'000;  // lines and instructions of all functions
constexpr size_t kMostCodeRows = 500;       // of one

constexpr size_t kLongestSourceText = 200;
constexpr size_t kMostTargetsNamed = 3;

/// Those that were asked for, then those whose slow calls are explained, and then all by their cost.
std::vector<const annotating::FunctionCounts*> functions_to_annotate(Session& session,
                                                                     const annotating::CodeCounts& counts,
                                                                     const Survey& survey, const PageOptions& options) {
  std::vector<const annotating::FunctionCounts*> chosen;
  std::set<const annotating::FunctionCounts*> known;
  const auto add = [&](const annotating::FunctionCounts* function) {
    if (known.insert(function).second) chosen.push_back(function);
  };
  for (const std::string& pattern : options.functions)
    std::ranges::for_each(annotating::functions_named(session, counts, pattern), add);
  for (const annotating::FunctionCounts& function : counts.functions) {
    if (std::ranges::count(survey.slow_calls, counts.names[function.id].name, &SlowCalls::function) != 0)
      add(&function);
  }
  for (const annotating::FunctionCounts& function : counts.functions) add(&function);
  return chosen;
}

std::string remark_on(const Listing::Instruction& listed, const AnnotatedFunction::Instruction& counts) {
  using Kind = Listing::Instruction::Kind;
  const auto share = [](u64 part, u64 whole) {
    return fmt::format("{:.0f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
  };
  if (listed.kind == Kind::Conditional) return "taken " + share(counts.taken, counts.cost.instructions);
  if (listed.kind != Kind::IndirectCall && listed.kind != Kind::IndirectJump) return short_name(listed.callee);
  std::string text;
  for (const auto& target : std::span(counts.targets).first(std::min(counts.targets.size(), kMostTargetsNamed))) {
    const bool is_entry = !target.function.empty() && target.offset == 0;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", share(target.count, counts.taken),
                        is_entry ? short_name(target.function) : fmt::format("{:x}", target.address));
  }
  return counts.targets.size() > kMostTargetsNamed ? text + ", ..." : text;
}

Json source_lines_json(const AnnotatedFunction& function, const std::string& path, bool with_text, NameTable& names,
                       StringTable& files) {
  Json lines = Json::array();
  std::vector<unsigned> depths;
  for (size_t index = 0; index < function.lines.size(); ++index) {
    const Listing::Line& line = function.listing.lines[index];
    const AnnotatedFunction::Line& counts = function.lines[index];
    depths.push_back(line.caller ? depths[*line.caller] + 1 : 0);
    lines.push_back({depths.back(), names.index_of(line.function, path), files.index_of(line.file), line.number,
                     counts.runs, counts.with_inlined.instructions, std::llround(counts.with_inlined.time),
                     with_text && line.text ? Json(line.text->substr(0, kLongestSourceText)) : Json()});
  }
  return lines;
}

/// Adds `code` and `code_left_out`.
void add_hottest_code(Json& source, const AnnotatedFunction& function) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < function.instructions.size(); ++row) {
    if (function.instructions[row].cost.instructions != 0) rows.push_back(row);
  }
  const size_t ran = rows.size();
  std::ranges::stable_sort(rows, std::greater(), [&](size_t row) {
    return std::pair(function.instructions[row].cost.instructions, function.instructions[row].cost.time);
  });
  rows.resize(std::min(ran, kMostCodeRows));
  std::ranges::sort(rows);
  Json code = Json::array();
  for (const size_t row : rows) {
    const Listing::Instruction& listed = function.listing.instructions[row];
    const AnnotatedFunction::Instruction& counts = function.instructions[row];
    code.push_back({fmt::format("{:x}", listed.address), listed.line ? static_cast<i64>(*listed.line) : -1,
                    counts.cost.instructions, std::llround(counts.cost.time), listed.text, remark_on(listed, counts)});
  }
  source["code"] = std::move(code);
  source["code_left_out"] = ran - rows.size();
}

}  // namespace

Json sources_json(Session& session, const Survey& survey, const StackOptions& options, const RunSetting& setting,
                  NameTable& names, StringTable& files) {
  Json sources = Json::array();
  if (!options.page.source) return sources;
  FunctionNames count_names(options.filter);
  const annotating::CodeCounts counts = annotating::count_code(session, count_names, options.decode, options.filter);
  annotating::Annotator annotator(session, counts, options.page.sources);
  size_t rows = 0;
  for (const annotating::FunctionCounts* each : functions_to_annotate(session, counts, survey, options.page)) {
    if (sources.size() == kMostAnnotated || static_cast<double>(rows) >= setting.room * kMostSourceRows) break;
    const FunctionInfo& info = count_names[each->id];
    const AnnotatedFunction function = annotator.annotate(*each);
    const bool with_text = setting.current_builds == nullptr || setting.current_builds->contains(info.build_id);
    Json source{{"function", names.index_of(info.name, info.path)},
                {"lines", source_lines_json(function, info.path, with_text, names, files)}};
    add_hottest_code(source, function);
    rows += source["lines"].size() + source["code"].size();
    sources.push_back(std::move(source));
  }
  return sources;
}

}  // namespace ptdecode::page

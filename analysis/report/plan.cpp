#include "analysis/report/plan.h"

#include <algorithm>
#include <charconv>

#include "analysis/common/split.h"
#include "ptdecode/errors.h"

namespace ptdecode::report {
namespace {

constexpr Key kKeys[] = {
    {"comm", Field::Comm, Side::Own, "Command", "comm"},
    {"pid", Field::Thread, Side::Own, "    Pid:Command", "tid"},
    {"tid", Field::Thread, Side::Own, "    Tid:Command", "tid"},
    {"tgid", Field::Process, Side::Own, "   Tgid:Command", "pid"},
    {"cpu", Field::Cpu, Side::Own, "CPU", "cpu"},
    {"dso", Field::Dso, Side::Own, "Shared Object", "dso"},
    {"sym", Field::Symbol, Side::Own, "Symbol", "symbol"},
    {"symbol", Field::Symbol, Side::Own, "Symbol", "symbol"},
    {"srcline", Field::Srcline, Side::Own, "Source:Line", "srcline"},
    {"addr", Field::Address, Side::Own, "Address", "address"},
    {"address", Field::Address, Side::Own, "Address", "address"},
    {"dso_from", Field::Dso, Side::From, "Source Shared Object", "dso_from"},
    {"dso_to", Field::Dso, Side::To, "Target Shared Object", "dso_to"},
    {"symbol_from", Field::Symbol, Side::From, "Source Symbol", "symbol_from"},
    {"symbol_to", Field::Symbol, Side::To, "Target Symbol", "symbol_to"},
    {"srcline_from", Field::Srcline, Side::From, "From Source:Line", "srcline_from"},
    {"srcline_to", Field::Srcline, Side::To, "To Source:Line", "srcline_to"},
    {"cycles", Field::Cycles, Side::To, "Basic Block Cycles", "cycles"},
    {"mispredict", Field::Mispredict, Side::To, "Branch Mispredicted", "mispredict"},
    {"data_address", Field::DataAddress, Side::Own, "Data Address", "data_address"},
    {"data_line", Field::DataLine, Side::Own, "Data Line", "data_line"},
    {"data_page", Field::DataPage, Side::Own, "Data Page", "data_page"},
    {"source", Field::Source, Side::Own, "Source", "source"},
    {"operation", Field::OperationKind, Side::Own, "Operation", "operation"},
};

const Key& key_named(const std::string& name) {
  std::string known;
  for (const Key& key : kKeys) {
    if (key.name == name) return key;
    known.append(known.empty() ? "" : ", ").append(key.name);
  }
  throw Unsupported("cannot sort by '" + name + "'; the keys are " + known);
}

bool is_percentage(double value) { return value >= 0 && value <= 100; }

template <class T>
bool choose(std::string_view word, std::initializer_list<std::string_view> names, T& target) {
  const auto* found = std::find(names.begin(), names.end(), word);
  if (found != names.end()) target = static_cast<T>(found - names.begin());
  return found != names.end();
}

}  // namespace

bool sorts_by_operation(const std::vector<std::string>& keys) {
  return std::ranges::any_of(keys, [](const std::string& name) { return is_of_operation(key_named(name).field); });
}

GraphStyle parse_graph_style(std::string_view text) {
  GraphStyle style;
  for (const std::string_view word : split(text, ',')) {
    if (word == "function" || choose(word, {"none", "graph", "flat", "folded"}, style.shape) ||
        choose(word, {"percent", "period", "count"}, style.value)) {
      continue;
    }
    double number = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (word == "caller" || word == "callee") {
      style.callers_first = word == "caller";
    } else if (error == std::errc() && end == word.end() && is_percentage(number) && !style.threshold) {
      style.threshold = number;
    } else {
      throw Unsupported("-g does not take '" + std::string(word) +
                        "'; it takes graph, flat, folded or none, a threshold in percent, caller or callee, and "
                        "percent, period or count");
    }
  }
  return style;
}

Plan::Plan(const ReportLayout& chosen, bool by_branch) : layout(chosen), branches(by_branch) {
  if (!is_percentage(layout.percent_limit)) throw BadOption("--percent-limit must be from 0 to 100");
  std::vector<std::string> names = layout.sort;
  if (names.empty() && branches) names = {"comm", "dso_from", "symbol_from", "symbol_to", "cycles"};
  if (names.empty()) names = {"comm", "dso", "sym"};
  for (const std::string& name : names) {
    const Key& key = key_named(name);
    if (key.side != Side::Own && !branches) {
      throw CannotAnswer("sorting by " + name + " needs branch stacks, such as those of --itrace=i1usl");
    }
    const auto same = [&](const Key& other) { return other.column == key.column; };
    if (std::none_of(keys.begin(), keys.end(), same)) keys.push_back(key);
  }
}

bool Plan::has(Field field) const {
  return std::any_of(keys.begin(), keys.end(), [&](const Key& key) { return key.field == field; });
}

}  // namespace ptdecode::report

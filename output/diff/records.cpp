// CSV and JSON, which have the same columns.
#include <fmt/core.h>

#include <array>

#include "output/diff/writers.h"
#include "output/text/escape.h"

namespace ptdecode::diffing {
namespace {

constexpr std::array kMeasureNames{"instructions", "time", "total_instructions", "total_time", "calls", "whole_calls",
                                   "median",       "p99"};

/// Null for those that a row lacks.
using Measures = std::array<const Difference::Change*, kMeasureNames.size()>;

template <class Row>
Measures measures_of(const Row& row, const Difference& difference) {
  return {&row.instructions, difference.timed ? &row.time : nullptr};
}

Measures measures_of(const Difference::FunctionRow& row, const Difference& difference) {
  const auto only = [](bool known, const Difference::Change& change) { return known ? &change : nullptr; };
  const bool has_latency = difference.has_latencies && row.whole_calls != Difference::Change{};
  return {&row.instructions,
          only(difference.timed, row.self),
          &row.total_instructions,
          only(difference.timed, row.total),
          &row.calls,
          &row.whole_calls,
          only(has_latency, row.median),
          only(has_latency, row.p99)};
}

Json with_measures(Json object, const Measures& measures) {
  for (size_t index = 0; index < measures.size(); ++index) {
    const Difference::Change* const change = measures[index];
    if (change != nullptr) object[kMeasureNames[index]] = {{"old", change->before}, {"new", change->after}};
  }
  return object;
}

}  // namespace

std::string difference_csv(const Difference& difference, size_t top) {
  std::string text = "kind,function,host,binary,file,old_line,new_line";
  for (const char* name : kMeasureNames) text += fmt::format(",old_{0},new_{0}", name);
  text += '\n';
  const auto add = [&](const std::string& names, const Measures& measures) {
    text += names;
    for (const Difference::Change* change : measures)
      text += change != nullptr ? fmt::format(",{},{}", change->before, change->after) : ",,";
    text += '\n';
  };
  add("total,,,,,,", measures_of(difference, difference));
  for (const Difference::FunctionRow& row : top_rows(difference.functions, top))
    add(fmt::format("function,{},,{},,,", csv_field(row.function), csv_field(row.binary)),
        measures_of(row, difference));
  for (const Difference::InlinedRow& row : top_rows(difference.inlined, top)) {
    add(fmt::format("inlined,{},{},{},,,", csv_field(row.function), csv_field(row.host), csv_field(row.binary)),
        measures_of(row, difference));
  }
  const auto number = [](unsigned line) { return line != 0 ? std::to_string(line) : ""; };
  for (const Difference::LineRow& row : top_rows(difference.lines, top)) {
    add(fmt::format("line,{},,{},{},{},{}", csv_field(row.function), csv_field(row.binary), csv_field(row.file),
                    number(row.line.before), number(row.line.after)),
        measures_of(row, difference));
  }
  return text;
}

Json difference_json(const Difference& difference, size_t top) {
  Json functions = Json::array();
  for (const Difference::FunctionRow& row : top_rows(difference.functions, top))
    functions.push_back(
        with_measures({{"function", row.function}, {"binary", row.binary}}, measures_of(row, difference)));
  Json inlined = Json::array();
  for (const Difference::InlinedRow& row : top_rows(difference.inlined, top)) {
    inlined.push_back(with_measures({{"function", row.function}, {"host", row.host}, {"binary", row.binary}},
                                    measures_of(row, difference)));
  }
  Json lines = Json::array();
  const auto number = [](unsigned line) { return line != 0 ? Json(line) : Json(); };
  for (const Difference::LineRow& row : top_rows(difference.lines, top)) {
    lines.push_back(with_measures({{"function", row.function},
                                   {"binary", row.binary},
                                   {"file", row.file},
                                   {"line", {{"old", number(row.line.before)}, {"new", number(row.line.after)}}},
                                   {"text", row.text ? Json(*row.text) : Json()}},
                                  measures_of(row, difference)));
  }
  const char* const unit = difference.timed ? "ns" : difference.has_latencies ? "instructions" : "";
  Json document = with_measures({{"version", 1},
                                 {"unit", string_or_null(unit)},
                                 {"whole", {{"old", difference.whole.before}, {"new", difference.whole.after}}}},
                                measures_of(difference, difference));
  document["functions"] = std::move(functions);
  document["inlined"] = std::move(inlined);
  document["lines"] = std::move(lines);
  return document;
}

}  // namespace ptdecode::diffing

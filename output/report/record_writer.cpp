// The stored formats, which docs/report.md describes.
#include <fmt/core.h>

#include "output/report/call_graph.h"
#include "output/report/writers.h"
#include "output/text/escape.h"

namespace ptdecode::report {
namespace {

constexpr int kVersion = 1;

struct Value {
  std::string_view column;
  std::string text;
  bool is_number = true;
};

void add_cell(const Key& key, const Cell& cell, std::vector<Value>& values) {
  const auto number = [&] { values.push_back({key.column, std::to_string(static_cast<i64>(cell.number))}); };
  const auto text = [&](std::string_view column, const std::string& value) {
    values.push_back({column, value, false});
  };
  switch (key.field) {
    case Field::Thread:
    case Field::Process: number(); return text(key.field == Field::Thread ? "thread" : "process", cell.name);
    case Field::Cpu:
    case Field::Cycles: return number();
    case Field::Address: return text(key.column, fmt::format("{:#x}", cell.number));
    case Field::Symbol: return text(key.column, cell.name.empty() ? fmt::format("{:#x}", cell.number) : cell.name);
    default: return text(key.column, cell.name);
  }
}

/// A row without cells gives just the columns.
std::vector<Value> values_of(const Plan& plan, const Table& table, const Row& row) {
  std::vector<Value> values;
  const auto add = [&](const Count& count, const char* percent, const char* samples, const char* period) {
    values.push_back({percent, fmt::format("{:.4f}", table.percent(count.period))});
    values.push_back({samples, std::to_string(count.samples)});
    values.push_back({period, std::to_string(count.period)});
  };
  add(row.self, "percent", "samples", "period");
  if (plan.children) add(row.total, "children_percent", "children_samples", "children_period");
  for (size_t index = 0; index < plan.keys.size(); ++index) {
    add_cell(plan.keys[index], row.cells.empty() ? Cell{} : table.cells[row.cells[index]], values);
  }
  return values;
}

void drain(std::string& out, const TextSink& sink) {
  if (out.size() < kPieceBytes) return;
  sink(out);
  out.clear();
}

void write_csv(const Plan& plan, std::span<const Table> tables, const TextSink& sink) {
  std::string out = "event";
  for (const Value& value : values_of(plan, {}, {})) out.append(",").append(value.column);
  out += ",version\n";
  for (const Table& table : tables) {
    for (const Row& row : table.shown_rows(plan)) {
      out += csv_field(table.event);
      for (const Value& value : values_of(plan, table, row)) {
        out.append(",").append(value.is_number ? value.text : csv_field(value.text));
      }
      out += fmt::format(",{}\n", kVersion);
      drain(out, sink);
    }
  }
  sink(out);
}

void put_chains(const CallGraphs& graphs, const Table& table, const Row& row, std::string& out) {
  const std::vector<Limb> tree = graphs.tree(row);
  out += ",\"chains\":[";
  for (const Limb* end : graphs.ends(tree)) {
    if (out.back() != '[') out += ',';
    out += fmt::format(R"({{"samples":{},"period":{},"frames":[)", end->self.samples, end->self.period);
    for (const CellId frame : end->path) {
      if (out.back() != '[') out += ',';
      out += json_string(table.symbol_name(frame));
    }
    out += "]}";
  }
  out += ']';
}

void write_json(const Plan& plan, std::span<const Table> tables, const TextSink& sink) {
  std::string out = fmt::format(R"({{"format":"ptdecode-report","version":{},)", kVersion);
  if (plan.has_graphs()) out += fmt::format(R"("chain_order":"{}",)", plan.callers_first ? "caller" : "callee");
  out += "\"events\":[";
  for (const Table& table : tables) {
    const CallGraphs graphs(plan, table);
    out += &table == tables.data() ? "\n" : ",\n";
    out += fmt::format(R"({{"event":{},"samples":{},"period":{},"rows":[)", json_string(table.event),
                       table.count.samples, table.count.period);
    for (const Row& row : table.shown_rows(plan)) {
      out += &row == table.rows.data() ? "\n{" : ",\n{";
      for (const Value& value : values_of(plan, table, row)) {
        if (out.back() != '{') out += ',';
        out += fmt::format("\"{}\":{}", value.column, value.is_number ? value.text : json_string(value.text));
      }
      if (plan.has_graphs()) put_chains(graphs, table, row, out);
      out += '}';
      drain(out, sink);
    }
    out += "]}";
  }
  sink(out + "]}\n");
}

}  // namespace

void write_records(const Plan& plan, std::span<const Table> tables, const TextSink& sink) {
  plan.layout.format == ReportLayout::Format::Csv ? write_csv(plan, tables, sink) : write_json(plan, tables, sink);
}

}  // namespace ptdecode::report

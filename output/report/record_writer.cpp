// The stored formats, which docs/report.md describes.
#include <fmt/core.h>

#include <cmath>

#include "output/report/call_graph.h"
#include "output/report/writers.h"
#include "output/text/escape.h"
#include "output/text/json.h"
#include "output/text/operation_figures.h"

namespace ptdecode::report {
namespace {

constexpr int kVersion = 1;

void add_cell(const Key& key, const Cell& cell, Json& record) {
  const auto number = [&] { record[key.column] = static_cast<i64>(cell.number); };
  const auto text = [&](std::string_view column, const std::string& value) { record[column] = value; };
  switch (key.field) {
    case Field::Thread:
    case Field::Process: number(); return text(key.field == Field::Thread ? "thread" : "process", cell.name);
    case Field::Cpu:
    case Field::Cycles: return number();
    case Field::DataAddress:
    case Field::DataLine:
    case Field::DataPage:
    case Field::Address: return text(key.column, fmt::format("{:#x}", cell.number));
    case Field::Symbol: return text(key.column, cell.name.empty() ? fmt::format("{:#x}", cell.number) : cell.name);
    default: return text(key.column, cell.name);
  }
}

/// The row's values by column. A row without cells serves to name the columns.
Json record_of(const Plan& plan, const Table& table, const Row& row) {
  Json record;
  const auto add = [&](const Count& count, const char* percent, const char* samples, const char* period) {
    record[percent] = std::nearbyint(table.percent(count.period) * 1e4) / 1e4;
    record[samples] = count.samples;
    record[period] = count.period;
  };
  add(row.self, "percent", "samples", "period");
  if (plan.children) add(row.total, "children_percent", "children_samples", "children_period");
  if (plan.operations) {
    for (const auto& [name, value] : figure_values(row.figures ? *row.figures : OperationFigures()))
      record[name] = value;
  }
  for (size_t index = 0; index < plan.keys.size(); ++index) {
    add_cell(plan.keys[index], row.cells.empty() ? Cell{} : table.cells[row.cells[index]], record);
  }
  return record;
}

std::string csv_value(const Json& value) {
  if (value.is_string()) return csv_field(value.get_ref<const std::string&>());
  if (value.is_number_float()) return fmt::format("{:.4f}", value.get<double>());
  return value.is_number_unsigned() ? std::to_string(value.get<u64>()) : std::to_string(value.get<i64>());
}

void drain(std::string& out, const TextSink& sink) {
  if (out.size() < kPieceBytes) return;
  sink(out);
  out.clear();
}

void write_csv(const Plan& plan, std::span<const Table> tables, const TextSink& sink) {
  std::string out = "event";
  const Json columns = record_of(plan, {}, {});
  for (const auto& column : columns.items()) out.append(",").append(column.key());
  out += ",version\n";
  for (const Table& table : tables) {
    for (const Row& row : table.shown_rows(plan)) {
      out += csv_field(table.event);
      for (const Json& value : record_of(plan, table, row)) out.append(",").append(csv_value(value));
      out += fmt::format(",{}\n", kVersion);
      drain(out, sink);
    }
  }
  sink(out);
}

Json chains_of(const CallGraphs& graphs, const Table& table, const Row& row) {
  const std::vector<Limb> tree = graphs.tree(row);
  Json chains = Json::array();
  for (const Limb* end : graphs.ends(tree)) {
    Json frames = Json::array();
    for (const CellId frame : end->path) frames.push_back(table.symbol_name(frame));
    chains.push_back({{"samples", end->self.samples}, {"period", end->self.period}, {"frames", std::move(frames)}});
  }
  return chains;
}

/// One row at a time, each on its own line.
void write_json(const Plan& plan, std::span<const Table> tables, const TextSink& sink) {
  Json head{{"format", "ptdecode-report"}, {"version", kVersion}};
  if (plan.has_graphs()) head["chain_order"] = plan.callers_first ? "caller" : "callee";
  std::string out = json_array_start(head, "events");
  for (const Table& table : tables) {
    const CallGraphs graphs(plan, table);
    const Json event{{"event", table.event}, {"samples", table.count.samples}, {"period", table.count.period}};
    out.append(&table == tables.data() ? "\n" : ",\n").append(json_array_start(event, "rows"));
    for (const Row& row : table.shown_rows(plan)) {
      Json record = record_of(plan, table, row);
      if (plan.has_graphs()) record["chains"] = chains_of(graphs, table, row);
      out.append(&row == table.rows.data() ? "\n" : ",\n").append(json_text(record));
      drain(out, sink);
    }
    out += kJsonArrayEnd;
  }
  sink(out.append(kJsonArrayEnd) + "\n");
}

}  // namespace

void write_records(const Plan& plan, std::span<const Table> tables, const TextSink& sink) {
  plan.layout.format == ReportLayout::Format::Csv ? write_csv(plan, tables, sink) : write_json(plan, tables, sink);
}

}  // namespace ptdecode::report

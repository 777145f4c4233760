#include <fmt/core.h>

#include <algorithm>

#include "output/report/call_graph.h"
#include "output/report/writers.h"
#include "output/text/colour.h"
#include "output/text/operation_figures.h"

namespace ptdecode::report {
namespace {

constexpr size_t kPercentWidth = 8;
constexpr size_t kSamplesWidth = 12;
constexpr size_t kIdWidth = 8;  // with its colon
constexpr size_t kHexDigits = 16;

struct Column {
  const Key* key;
  size_t index;  ///< of its cells in a row
  size_t width;
};

std::string cell_text(Field field, const Cell& cell) {
  switch (field) {
    case Field::Thread:
    case Field::Process: return fmt::format("{:7}:{}", static_cast<i64>(cell.number), printable(cell.name));
    case Field::Cpu: return static_cast<i64>(cell.number) < 0 ? "-001" : fmt::format("{:03}", cell.number);
    case Field::DataAddress:
    case Field::DataLine:
    case Field::DataPage:
    case Field::Address: return cell.number != 0 ? fmt::format("{:#x}", cell.number) : "0";
    case Field::Cycles: return cell.number != 0 ? std::to_string(cell.number) : "-";
    case Field::Symbol:
      if (!cell.name.empty()) return std::string{'[', cell.level, ']', ' '} + printable(cell.name);
      return fmt::format("[{}] {}{:016x}", cell.level, cell.number != 0 ? "0x" : "", cell.number);
    default: return printable(cell.name);
  }
}

/// Each cell's text is made once.
class TextTable {
 public:
  TextTable(const Plan& plan, const Table& table, std::span<const Field> omitted)
      : plan_(plan), table_(table), texts_(plan.keys.size()) {
    for (size_t index = 0; index < plan.keys.size(); ++index) {
      const Key& key = plan.keys[index];
      if (key.side == Side::Own && std::find(omitted.begin(), omitted.end(), key.field) != omitted.end()) continue;
      texts_[index].resize(table.cells.size());
      columns_.push_back({&key, index, std::max(key.heading.size(), width_of(index))});
    }
  }

  void put_headings(std::string& out) const {
    std::vector<std::string> headings{"Overhead"};
    if (plan_.children) headings = {"Children", "    Self"};
    if (plan_.layout.show_samples) headings.push_back(fmt::format("{:>{}}", "Samples", kSamplesWidth));
    if (plan_.operations) std::ranges::copy(figure_headings(), std::back_inserter(headings));
    for (const Column& column : columns_) headings.push_back(fmt::format("{:{}}", column.key->heading, column.width));
    std::string dots;
    for (const std::string& heading : headings) {
      const char* before = dots.empty() ? "# " : "  ";
      out.append(before).append(heading);
      dots.append(before).append(heading.size(), '.');
    }
    out.append("\n").append(dots).append("\n#\n");
  }

  void put_row(const Row& row, std::string& out) {
    if (plan_.children) put_percent(row.total.period, out);
    put_percent(row.self.period, out);
    if (plan_.layout.show_samples) out += fmt::format("  {:{}}", row.self.samples, kSamplesWidth);
    if (row.figures) {
      for (const std::string& cell : figure_cells(*row.figures)) out.append("  ").append(cell);
    }
    for (const Column& column : columns_) {
      const Field field = column.key->field;
      std::string_view text = text_of(column.index, row);
      if (field == Field::Comm || field == Field::Dso) text = text.substr(0, column.width);
      out.append("  ").append(text);
      const bool ragged = field == Field::Symbol || (field == Field::Srcline && column.key->side == Side::Own);
      if (!ragged || &column != &columns_.back()) out.append(column.width - std::min(column.width, text.size()), ' ');
    }
    out += '\n';
  }

 private:
  const std::string& text_of(size_t index, const Row& row) {
    std::string& text = texts_[index][row.cells[index]];
    if (text.empty()) text = cell_text(plan_.keys[index].field, table_.cells[row.cells[index]]);
    return text;
  }

  /// perf's widths, which cut two things short: a command that is longer than the last name of every thread, and the
  /// binary of a branch if only branches without a symbol have one so long.
  size_t width_of(size_t index) {
    const Key& key = plan_.keys[index];
    if (key.field == Field::Comm) return table_.longest_thread_name;
    if (key.field == Field::Thread) return table_.longest_thread_name + kIdWidth;
    if (key.field == Field::Cpu) return 0;
    if (key.field == Field::Address) return kHexDigits + 2;
    const auto symbol = std::find_if(plan_.keys.begin(), plan_.keys.end(), [&](const Key& other) {
      return other.field == Field::Symbol && other.side == key.side;
    });
    size_t width = 0;
    for (const Row& row : table_.rows) {
      if (symbol != plan_.keys.end() && table_.cells[row.cells[symbol - plan_.keys.begin()]].name.empty()) {
        if (key.field == Field::Symbol) width = std::max(width, kHexDigits + 6);
        if (key.field == Field::Dso) width = std::max(width, kHexDigits);
        if (key.field == Field::Symbol || (key.field == Field::Dso && key.side != Side::Own)) continue;
      }
      width = std::max(width, text_of(index, row).size());
    }
    return width;
  }

  void put_percent(u64 period, std::string& out) const {
    const double percent = table_.percent(period);
    const Colour colour = plan_.layout.colour ? colour_of_percent(percent) : Colour::None;
    out.append("  ").append(coloured(fmt::format("{:{}.2f}%", percent, kPercentWidth - 1), colour));
  }

  const Plan& plan_;
  const Table& table_;
  std::vector<std::vector<std::string>> texts_;  ///< by key and cell
  std::vector<Column> columns_;
};

}  // namespace

void write_text(const Plan& plan, const Table& table, std::span<const Field> omitted, const TextSink& sink) {
  TextTable text(plan, table, omitted);
  const CallGraphs graphs(plan, table);
  std::string out;
  if (!plan.layout.quiet) text.put_headings(out);
  for (const Row& row : table.shown_rows(plan)) {
    text.put_row(row, out);
    graphs.print(row, out);
    if (out.size() < kPieceBytes) continue;
    sink(out);
    out.clear();
  }
  sink(out + "\n\n");
}

}  // namespace ptdecode::report

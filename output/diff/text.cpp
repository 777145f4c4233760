#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analysis/common/function_name.h"
#include "analysis/diff/compare.h"
#include "output/diff/writers.h"
#include "output/text/colour.h"
#include "output/text/duration.h"
#include "output/text/source_files.h"
#include "session/phrases.h"

namespace ptdecode::diffing {
namespace {

using Change = Difference::Change;

constexpr size_t kUsualRows = 15;

// In the order of DiffOrder.
constexpr std::array kOrderNames{"instructions", "time", "calls", "median latency", "p99 latency"};

const char* sign_of(const Change& change) {
  return change.after > change.before ? "+" : change.after < change.before ? "-" : "";
}

class DifferenceTextWriter {
 public:
  DifferenceTextWriter(const Difference& difference, const DifferenceLayout& layout)
      : difference_(difference), layout_(layout) {}

  std::string write() {
    add_summary();
    const DiffOrder order = difference_.order;
    const char* const of_source = goes_by_instructions(order) ? "instructions" : "time";
    const std::string latencies =
        difference_.has_latencies ? fmt::format(" {:>10} {:>8} {:>10} {:>8}", "Median", "", "p99", "") : "";
    const bool any = add_table("Functions", kOrderNames[static_cast<size_t>(order)], difference_.functions,
                               fmt::format(" {:>10} {:>8}{}  Function", "Calls", "", latencies));
    if (!any) text_ += fmt::format("\nNo function changed in {}\n", kOrderNames[static_cast<size_t>(order)]);
    add_table("Inlined functions", of_source, difference_.inlined, "  Function");
    add_table("Lines", of_source, difference_.lines, "  Line");
    return std::move(text_);
  }

 private:
  void add_summary() {
    const Change& instructions = difference_.instructions;
    if (instructions.before == instructions.after) {
      text_ += fmt::format("# instructions: {} in both\n", instructions.after);
    } else {
      text_ += fmt::format("# instructions: {} -> {}, {}{} ({})\n", instructions.before, instructions.after,
                           sign_of(instructions), size_of(instructions), relative_change(instructions));
    }
    if (const Change& time = difference_.time; difference_.timed) {
      text_ += fmt::format("# time: {} -> {}, {}{} ({})\n", duration_text(time.before), duration_text(time.after),
                           sign_of(time), duration_text(size_of(time)), relative_change(time));
    } else if (difference_.has_latencies) {
      text_ += "# the traces have no timestamps, so latencies are in instructions\n";
    }
    const auto& [old_is_whole, new_is_whole] = difference_.whole;
    if (old_is_whole && new_is_whole) return;
    text_ += fmt::format("# some of what ran is missing from {}, which shows as change too\n",
                         old_is_whole   ? "the new recording"
                         : new_is_whole ? "the old recording"
                                        : "both recordings");
  }

  /// Returns whether any row changed.
  template <class Row>
  bool add_table(const char* title, const char* column, const std::vector<Row>& rows,
                 const std::string& more_headings) {
    const size_t changed =
        std::ranges::count_if(rows, [&](const Row& row) { return size_of(column_of(row, difference_.order)) != 0; });
    if (changed == 0) return false;
    text_ += fmt::format("\n{}, by the change in {}\n{:>12} {:>13} {:>8}", title, column, "Change", "Instructions", "");
    if (difference_.timed) text_ += fmt::format(" {:>10} {:>8}", "Time", "");
    text_ += more_headings + '\n';
    const size_t shown = std::min(changed, layout_.top != 0 ? layout_.top : kUsualRows);
    for (const Row& row : std::span(rows).first(shown)) text_ += row_text(row) + '\n';
    if (shown != changed) text_ += fmt::format("{:>12}\n", fmt::format("and {} more", changed - shown));
    return true;
  }

  std::string tinted(const std::string& text, const Change& change) const {
    const Colour colour = change.after > change.before ? Colour::Red : Colour::Green;
    return coloured(text, layout_.colour && change.after != change.before ? colour : Colour::None);
  }

  /// The new value, and how it compares.
  std::string cell(const std::string& value, const Change& change, int width = 10) const {
    return fmt::format(" {:>{}} ", value, width) + tinted(fmt::format("{:>8}", relative_change(change)), change);
  }

  std::string cost_columns(const Change& instructions, const Change& time) const {
    return tinted(fmt::format("{:>12}", fmt::format("{}{}", sign_of(instructions), size_of(instructions))),
                  instructions) +
           cell(std::to_string(instructions.after), instructions, 13) +
           (difference_.timed ? cell(duration_cell(time.after), time) : "");
  }

  std::string row_text(const Difference::FunctionRow& row) const {
    std::string text = cost_columns(row.instructions, row.self) + cell(std::to_string(row.calls.after), row.calls);
    for (const Change& latency : {row.median, row.p99}) {
      if (!difference_.has_latencies) break;
      const std::string value = difference_.timed ? duration_cell(latency.after) : std::to_string(latency.after);
      const bool compares = row.whole_calls.before != 0 && row.whole_calls.after != 0;
      text +=
          compares ? cell(value, latency) : fmt::format(" {:>10} {:>8}", row.whole_calls.after != 0 ? value : "-", "");
    }
    return text + "  " + printable(short_name(row.function) + " (" + row.binary + ")");
  }

  std::string row_text(const Difference::InlinedRow& row) const {
    return cost_columns(row.instructions, row.time) + "  " +
           printable(short_name(row.function) + " in " + short_name(row.host));
  }

  std::string row_text(const Difference::LineRow& row) const {
    const auto& [before, after] = row.line;
    std::string place = fmt::format("{}:{}", file_name_of(row.file), after != 0 ? after : before);
    if (before != 0 && before != after) place += after != 0 ? fmt::format(" (was {})", before) : " (old)";
    std::string text =
        cost_columns(row.instructions, row.time) + "  " + printable(place + " in " + short_name(row.function, 40));
    return row.text ? text + "  " + source_excerpt(*row.text) : text;
  }

  const Difference& difference_;
  const DifferenceLayout& layout_;
  std::string text_;
};

}  // namespace

std::string relative_change(const Change& change) {
  if (change.before == change.after) return "=";
  if (change.before == 0 || change.after == 0) return change.before == 0 ? "new" : "gone";
  const double ratio = static_cast<double>(change.after) / static_cast<double>(change.before);
  if (ratio >= 10) return fmt::format("x{:.{}f}", ratio, ratio < 1000 ? 1 : 0);
  const double percent = 100 * (ratio - 1);
  return fmt::format("{:+.{}f}%", percent, percent > -1 && percent < 1 ? 2 : 1);
}

std::string difference_text(const Difference& difference, const DifferenceLayout& layout) {
  return DifferenceTextWriter(difference, layout).write();
}

}  // namespace ptdecode::diffing

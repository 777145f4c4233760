#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/common/function_name.h"
#include "decoder/bytes.h"
#include "output/annotate/writers.h"
#include "output/text/colour.h"
#include "output/text/duration.h"
#include "output/text/operation_figures.h"
#include "output/text/source_files.h"
#include "session/phrases.h"

namespace ptdecode::annotating {
namespace {

constexpr size_t kLongestIdleStretch = 3;  // of instructions that never ran, and are shown all the same
constexpr size_t kMostTargets = 8;
constexpr size_t kMostTripCounts = 5;
constexpr unsigned kMostLoopBars = 8;

double percent_of(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

std::string ipc_text(const CodeCost& cost) {
  return cost.cycles > 0 ? fmt::format("{:.2f}", static_cast<double>(cost.instructions) / cost.cycles) : "-";
}

std::string cost_in_prose(const CodeCost& cost, const OperationFigures& operations, const Annotation& annotation) {
  if (annotation.sampled)
    return fmt::format("{} with {} of latency", counted(cost.instructions, "sampled operation"),
                       counted(operations.total_latency, "cycle"));
  std::string text = counted(cost.instructions, "instruction");
  if (annotation.timed) text += " in " + duration_text(std::llround(cost.time));
  if (annotation.has_cycles) text += fmt::format(", {:.0f} cycles, IPC {}", cost.cycles, ipc_text(cost));
  return text;
}

/// The share of `whole` in time or, without any, in instructions.
double share_of(const CodeCost& part, const CodeCost& whole) {
  if (whole.time > 0) return percent_of(part.time, whole.time);
  return percent_of(static_cast<double>(part.instructions), static_cast<double>(whole.instructions));
}

/// In latency or, without any, in samples.
double share_of(const OperationFigures& part, const OperationFigures& whole) {
  const auto weight = whole.total_latency != 0 ? &OperationFigures::total_latency : &OperationFigures::operations;
  return percent_of(static_cast<double>(part.*weight), static_cast<double>(whole.*weight));
}

std::string trips_text(const AnnotatedFunction::Loop& loop) {
  u64 visits = 0;
  u64 seen = 0;
  for (const auto& [trips, count] : loop.visits) {
    visits += count;
    seen += trips * count;
  }
  if (visits == 0) return counted(loop.trips, "trip") + "; no visit was seen whole";
  std::string text = fmt::format("{} in {}:", counted(seen, "trip"), counted(visits, "visit"));
  if (loop.visits.size() <= kMostTripCounts) {
    for (const auto& [trips, count] : loop.visits) text += fmt::format(" {} of {},", count, counted(trips, "trip"));
    text.pop_back();
  } else {
    const auto quantile = [&](u64 percent) {
      auto at = loop.visits.begin();
      for (u64 below = at->count; below * 100 < visits * percent;) below += (++at)->count;
      return at->trips;
    };
    text += fmt::format(" min {}, median {}, p99 {}, max {}", loop.visits.front().trips, quantile(50), quantile(99),
                        loop.visits.back().trips);
  }
  if (seen < loop.trips) text += fmt::format("; {} more in visits not seen whole", loop.trips - seen);
  return text;
}

class FunctionTextWriter {
 public:
  FunctionTextWriter(const AnnotatedFunction& function, const Annotation& annotation, const AnnotationLayout& layout)
      : function_(function), listing_(function.listing), annotation_(annotation), layout_(layout) {
    for (const AnnotatedFunction::Loop& loop : function.loops) bars_ = std::clamp(loop.depth, bars_, kMostLoopBars);
    for (const auto& row : listing_.instructions)
      address_width_ = std::max(address_width_, fmt::formatted_size("{:x}", row.address));
  }

  std::string write() {
    text_ += fmt::format("\n{} ({}): {}; {:.1f}% of all\n", printable(short_name(listing_.function, 100)),
                         printable(file_name_of(listing_.binary)),
                         cost_in_prose(function_.cost, function_.operations, annotation_),
                         annotation_.sampled ? share_of(function_.operations, annotation_.operations)
                                             : share_of(function_.cost, annotation_.cost));
    if (!listing_.lines.empty()) add_lines();
    if (!function_.data.empty()) add_data();
    add_code();
    return std::move(text_);
  }

 private:
  std::string headings(const char* count) const {
    if (annotation_.sampled)
      return fmt::format("{:>12} {:>6} {}", "Samples", "Share", fmt::join(figure_headings(), " "));
    return fmt::format("{:>12} {:>6}", count, "Share") + (annotation_.timed ? fmt::format(" {:>10}", "Time") : "") +
           (annotation_.has_cycles ? fmt::format(" {:>11} {:>5}", "Cycles", "IPC") : "");
  }

  std::string columns(const CodeCost& cost, const OperationFigures& operations) const {
    if (cost.instructions == 0) return fmt::format("{:<{}}", fmt::format("{:>12}", 0), blank_.size());
    const double share =
        annotation_.sampled ? share_of(operations, function_.operations) : share_of(cost, function_.cost);
    std::string text =
        fmt::format("{:>12} ", cost.instructions) +
        coloured(fmt::format("{:5.1f}%", share), layout_.colour ? colour_of_percent(share) : Colour::None);
    if (annotation_.sampled) text += fmt::format(" {}", fmt::join(figure_cells(operations), " "));
    if (annotation_.timed) text += fmt::format(" {:>10}", duration_cell(std::llround(cost.time)));
    if (annotation_.has_cycles) text += fmt::format(" {:>11.0f} {:>5}", cost.cycles, ipc_text(cost));
    return text;
  }

  /// From the real function's line to this one.
  std::vector<size_t> chain_of(std::optional<size_t> line) const {
    std::vector<size_t> chain;
    for (; line; line = listing_.lines[*line].caller) chain.insert(chain.begin(), *line);
    return chain;
  }

  std::string line_text(size_t index) const {
    const Listing::Line& line = listing_.lines[index];
    std::string text(2 * (chain_of(index).size() - 1), ' ');
    text += printable(file_name_of(line.file)) + (line.number != 0 ? fmt::format(":{}", line.number) : ":?");
    if (line.caller) text += " in " + printable(short_name(line.function, 40));
    if (line.text) text += "  " + source_excerpt(*line.text);
    return text;
  }

  void add_lines() {
    const auto runs = [&](const std::string& text) { return annotation_.sampled ? "" : fmt::format(" {:>11}", text); };
    text_ += fmt::format("\n{}{}  Line, with the code that is inlined at it\n", headings("Instructions"), runs("Runs"));
    for (size_t index = 0; index < listing_.lines.size(); ++index) {
      const AnnotatedFunction::Line& line = function_.lines[index];
      if (line.with_inlined.instructions == 0 && !layout_.all) continue;
      const bool only_calls = line.runs == 0 && line.with_inlined.instructions != 0;
      text_ += fmt::format("{}{}  {}\n", columns(line.with_inlined, line.operations),
                           runs(only_calls ? "-" : std::to_string(line.runs)), line_text(index));
    }
  }

  void add_data() {
    text_ += fmt::format("\n{}  The cache lines of data that cost most\n", headings(""));
    for (const auto& [pid, address, operations] : function_.data)
      text_ += fmt::format("{}  {:#x} in pid {}\n", columns({operations.operations}, operations), address, pid);
  }

  /// A bar for each loop that the instruction is in.
  std::string bars_of(size_t row) const {
    const std::optional<size_t> loop = function_.instructions[row].loop;
    const std::string bars(loop ? std::min(function_.loops[*loop].depth, bars_) : 0, '|');
    return fmt::format("  {:<{}}", bars, bars_ != 0 ? bars_ + 1 : 0);
  }

  void add_remark(size_t row, const std::string& remark) { text_ += blank_ + bars_of(row) + remark + '\n'; }
  std::string under_code(const std::string& remark) const { return std::string(address_width_ + 4, ' ') + remark; }

  void add_code() {
    text_ += fmt::format("\n{}  Code\n", headings("Count"));
    const size_t rows = listing_.instructions.size();
    for (size_t row = 0; row < rows;) {
      size_t idle = row;
      while (idle < rows && function_.instructions[idle].cost.instructions == 0) ++idle;
      if (idle - row > kLongestIdleStretch && !layout_.all) {
        add_remark(row, under_code(fmt::format("[{} instructions {}]", idle - row,
                                               annotation_.sampled ? "without a sample" : "that never ran")));
        shown_.clear();
        row = idle;
        continue;
      }
      for (const size_t end = std::max(idle, row + 1); row < end; ++row) add_instruction(row);
    }
  }

  void add_instruction(size_t row) {
    const Listing::Instruction& listed = listing_.instructions[row];
    const AnnotatedFunction::Instruction& counts = function_.instructions[row];
    if (counts.loop && function_.loops[*counts.loop].head == row) {
      add_remark(row, "loop: " + trips_text(function_.loops[*counts.loop]));
      shown_.clear();
    }
    add_source(row);
    std::string code = listed.text;
    if (!listed.callee.empty()) code += " <" + printable(short_name(listed.callee)) + ">";
    const u64 runs = counts.cost.instructions;
    // On 32-bit Arm any branch can have a condition.
    using Kind = Listing::Instruction::Kind;
    const bool can_fail = listed.kind != Kind::Other && listed.kind != Kind::Far && counts.taken != runs;
    if (runs != 0 && (listed.kind == Kind::Conditional || can_fail))
      code = fmt::format("{:<27} taken {} ({})", code, counts.taken, share_text(counts.taken, runs));
    text_ += fmt::format("{}{}  {:>{}x}  {}\n", columns(counts.cost, counts.operations), bars_of(row), listed.address,
                         address_width_, code);
    add_targets(row);
  }

  /// The lines that differ from those of the instruction before.
  void add_source(size_t row) {
    const std::vector<size_t> chain = chain_of(listing_.instructions[row].line);
    if (chain != shown_ && chain.empty()) add_remark(row, "no source line");
    if (chain != shown_ && !chain.empty()) {
      auto first = std::min(std::ranges::mismatch(chain, shown_).in1, chain.end() - 1);
      for (; first != chain.end(); ++first) add_remark(row, line_text(*first));
    }
    shown_ = chain;
  }

  static std::string share_text(u64 part, u64 whole) {
    return fmt::format("{:.1f}%", percent_of(static_cast<double>(part), static_cast<double>(whole)));
  }

  std::string name_of(const AnnotatedFunction::Target& target) const {
    std::string name = target.function.empty() ? fmt::format("{:#x}", target.address) : short_name(target.function);
    if (target.offset != 0) name += fmt::format("+{:#x} at {:x}", target.offset, target.address);
    if (!target.binary.empty() && target.binary != listing_.binary) name += " (" + file_name_of(target.binary) + ")";
    return printable(name);
  }

  void add_targets(size_t row) {
    using Kind = Listing::Instruction::Kind;
    const Kind kind = listing_.instructions[row].kind;
    if (kind != Kind::IndirectCall && kind != Kind::IndirectJump) return;
    const AnnotatedFunction::Instruction& counts = function_.instructions[row];
    const auto add = [&](u64 count, const std::string& name) {
      if (count != 0)
        add_remark(row, under_code(fmt::format("  -> {} ({}) {}", count, share_text(count, counts.taken), name)));
    };
    const size_t shown =
        layout_.all || counts.targets.size() <= kMostTargets + 1 ? counts.targets.size() : kMostTargets;
    u64 known = 0;
    u64 others = 0;
    for (size_t index = 0; index < counts.targets.size(); ++index) {
      const AnnotatedFunction::Target& target = counts.targets[index];
      known += target.count;
      others += index < shown ? 0 : target.count;
      if (index < shown) add(target.count, name_of(target));
    }
    add(others, fmt::format("[{} other targets]", counts.targets.size() - shown));
    add(counts.taken - known, "[not in the trace]");
  }

  const AnnotatedFunction& function_;
  const Listing& listing_;
  const Annotation& annotation_;
  const AnnotationLayout& layout_;
  const std::string blank_ = std::string(headings("").size(), ' ');
  unsigned bars_ = 0;
  size_t address_width_ = 0;
  std::vector<size_t> shown_;  ///< the lines of the last instruction
  std::string text_;
};

}  // namespace

void write_annotation_text(const Annotation& annotation, const AnnotationLayout& layout, const TextSink& sink) {
  sink("# " + cost_in_prose(annotation.cost, annotation.operations, annotation) + '\n');
  for (const AnnotatedFunction& function : annotation.functions)
    sink(FunctionTextWriter(function, annotation, layout).write());
}

}  // namespace ptdecode::annotating

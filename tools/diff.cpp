#include "ptdecode/diff.h"

#include <charconv>
#include <cmath>

#include "output/output_file.h"
#include "ptdecode/divergence.h"
#include "tools/choice.h"
#include "tools/input_files.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

enum class DiffFormat { Text, Csv, Json, Folded, Svg, Html };  // DifferenceLayout::Format, and the page

// In the order of DiffFormat and of DiffOrder.
constexpr std::array kDiffFormats{"text", "csv", "json", "folded", "svg", "html"};
constexpr std::array kDiffOrders{"instructions", "time", "calls", "median", "p99"};

// Exit statuses, as those of diff(1).
constexpr int kDiffers = 1;
constexpr int kUndecided = 2;

double parse_percent(std::string_view text) {
  const std::string_view number = text.ends_with('%') ? text.substr(0, text.size() - 1) : text;
  double percent = 0;
  const auto [rest, error] = std::from_chars(number.begin(), number.end(), percent);
  if (error != std::errc() || rest != number.end() || !std::isfinite(percent) || percent < 0)
    throw BadOption(fmt::format("'{}' is no percentage such as 0, 2 or 0.5%", text));
  return percent;
}

class Diff final : public Command {
  using Format = DiffFormat;

  void declare(Options& options) override {
    const auto set_format = [this](const std::string& name) {
      choose(format_, kDiffFormats, "format")(name);
      has_format_ = true;
    };
    const auto set_limit = [this](const std::string& text) { limit_ = parse_percent(text); };
    const auto leave_out_source = [this] { page_.source = false; };
    input_.declare(options, "The old recording, and then the new one");
    options.value("--old-symfs", "DIR", old_symfs_, "In place of --symfs, for the old recording");
    options.flag("--first", first_, "Where two runs of one binary first go different ways");
    options.flag("--exit-code", exit_code_, "With --first: exit with 1 if they do, and with 2 if that cannot be told");
    options.value("--function", "NAME", diff_.function, "Only this function; the totals are then those of its calls");
    options.flag("--inline", diff_.inlines, "Inlined functions are frames, with calls and latencies");
    options.value("--sort", "KEY", choose(diff_.order, kDiffOrders, "sort key"),
                  "instructions (the default), time, calls, median or p99; time also weighs the flame graph");
    options.choices({kDiffOrders.begin(), kDiffOrders.end()});
    options.value("--top", "N", layout_.top, "Only so many rows of each table; 15 in text");
    options.value("--fail-over", "PERCENT", set_limit, "Exit with 1 if the instructions rose by more than this");
    options.value("--source", "DIR", diff_.sources, "Look for the new source files in DIR first; may be repeated");
    options.flag("--no-source", leave_out_source, "Leave source text and disassembly out of the HTML page");
    options.value("--format", "NAME", set_format,
                  "text, csv or json; the page as html; a flame graph as svg, or folded for flamegraph.pl");
    options.choices({kDiffFormats.begin(), kDiffFormats.end()});
    options.value("-o,--output", "FILE", output_, "Where to write; without --format, its ending tells that");
    decode_.declare(options);
    options.example("perf.data.old perf.data", "What changed, by function, inlined function and line");
    options.example("perf.data.old perf.data --fail-over 2", "A gate: fail if 2% more instructions ran");
    options.example("perf.data.old perf.data -o change.html", "A page with a differential flame graph");
    options.example("--first good.data bad.data --function main", "The first branch that went another way");
  }

  int run() override {
    const std::vector<std::string> paths = input_.paths();
    if (paths.size() != 2) throw BadOption("diff needs two recordings: the old one, and then the new one");
    if (paths[0] == "-" && paths[1] == "-") throw BadOption("only one of the recordings can be standard input");
    for (size_t format = 0; format < kDiffFormats.size() && !has_format_; ++format) {
      if (output_.ends_with(std::string(".") + kDiffFormats[format])) format_ = static_cast<Format>(format);
    }
    if (first_) check_options_of_first();
    if (exit_code_ && !first_) throw BadOption("--exit-code needs --first; the gate on instructions is --fail-over");
    OutputFile file(output_, {files_named_by(input_)});
    OpenOptions old_options = input_.open_options();
    if (!old_symfs_.empty()) old_options.symfs = old_symfs_;
    const Trace before = InputOptions::open_one_of_several(paths[0], old_options);
    const Trace after = InputOptions::open_one_of_several(paths[1], input_.open_options());
    diff_.decode = {decode_.decode_options(before), decode_.decode_options(after)};
    diff_.filter = decode_.filter;

    const TextSink sink = [&](std::string_view bytes) { file.write(bytes); };
    if (first_) return find_divergence(before, after, file);

    Difference difference;
    std::string page;
    if (format_ == Format::Html) {
      page_.sources = diff_.sources;
      page_.call_id = decode_.call_id();
      difference = write_difference_page(before, after, diff_, page_, [&](std::string_view bytes) { page += bytes; });
    } else {
      diff_.stacks = format_ == Format::Folded || format_ == Format::Svg;
      difference = diff(before, after, diff_);
      layout_.format = static_cast<DifferenceLayout::Format>(format_);
    }
    hide_progress();
    if (diff_.order == DiffOrder::Time) layout_.weight = StackWeight::Time;
    layout_.colour = output_ == "-" && use_colour();
    // A gate's verdict must not depend on whether the reader stays to the end.
    if (output_ == "-" && format_ == Format::Text && !limit_) start_pager();
    try {
      format_ == Format::Html ? sink(page) : write_difference(difference, layout_, sink);
      file.commit();
    } catch (const std::system_error& error) {
      if (!limit_ || error.code() != std::errc::broken_pipe) throw;
    }
    return limit_ ? verdict(difference, *limit_) : 0;
  }

  void check_options_of_first() const {
    if (format_ != Format::Text && format_ != Format::Json) throw BadOption("--first writes only text or json");
    if (limit_ || diff_.inlines || layout_.top != 0 || diff_.order != DiffOrder::Instructions)
      throw BadOption("--first does not go with --fail-over, --inline, --sort or --top");
  }

  int find_divergence(const Trace& before, const Trace& after, OutputFile& file) const {
    const DecodeOptions& decode = diff_.decode.before;
    if (decode.call || !decode.times.empty() || !decode.cpus.empty() || !diff_.filter.pids.empty() ||
        !diff_.filter.tids.empty())
      throw BadOption("--first can be narrowed only by --function, --comms, --dsos and --symbols");
    std::string text;
    const Comparison outcome =
        write_divergence(before, after, {decode, diff_.filter, diff_.function, diff_.sources, format_ == Format::Json},
                         [&](std::string_view piece) { text += piece; });
    hide_progress();
    file.write(text);
    file.commit();
    if (!exit_code_ || outcome == Comparison::Same) return 0;
    return outcome == Comparison::Diverged ? kDiffers : kUndecided;
  }

  /// Counts that are not exact neither pass nor fail.
  static int verdict(const Difference& difference, double limit) {
    const auto& [before, after] = difference.instructions;
    if (!difference.whole.before || !difference.whole.after || before == 0 || after == 0) {
      warn_after_run(before == 0 || after == 0 ? "--fail-over cannot judge, since a recording has no such instructions"
                                               : "--fail-over cannot judge, since some of what ran is missing");
      return kUndecided;
    }
    if (after <= before || 100 * static_cast<double>(after - before) <= limit * static_cast<double>(before)) return 0;
    warn_after_run(fmt::format("the instructions rose by {} ({:.3g}%), which is over {}%", after - before,
                               100 * static_cast<double>(after - before) / static_cast<double>(before), limit));
    return kDiffers;
  }

  InputOptions input_;
  DecodeChoice decode_;
  DiffOptions diff_;
  DifferenceLayout layout_;
  PageOptions page_;
  Format format_ = Format::Text;
  bool has_format_ = false;
  bool first_ = false;
  bool exit_code_ = false;
  std::string old_symfs_;
  std::string output_ = "-";
  std::optional<double> limit_;
};

const Registration kDiff("diff", "Show what changed between two runs or two builds", make_command<Diff>);

}  // namespace
}  // namespace ptdecode::tools

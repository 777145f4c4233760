#include "ptdecode/report.h"

#include "ptdecode/script.h"
#include "tools/perf_link.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class Report final : public Command {
  void declare(Options& options) override {
    Options for_recordings;
    input_.declare(for_recordings);
    itrace_.declare(for_recordings);
    decode_.declare(for_recordings, true);
    declare_stacks(for_recordings);
    for_recordings.flag("--operations", report_.operations,
                        "Arm SPE: latency, where loads were served, mispredictions");
    // So that --pc-samples can refuse what it would otherwise ignore.
    options.adopt(for_recordings, [this](const Options::Option& option) {
      recording_option_ = option.kind == Options::Kind::Positional ? "a recording" : option.names;
    });
    declare_layout(options);
    options.value("--pc-samples", "FILE", pc_samples_, "Report on a probe's samples: ADDRESS COUNT lines, or gmon.out");
    options.value("--binary", "FILE", binary_, "The ELF file in which those were taken");
    options.example("--itrace=i10us --no-children", "Where the time went");
    options.example("--itrace=i1000i -s srcline --percent-limit 1", "The lines that ran the most instructions");
    options.example("--itrace=i1usl -b --format csv", "The hottest branches, as a table");
    options.example("--operations -s srcline", "Arm SPE: the lines with the most latency, and why");
  }

  void declare_stacks(Options& options) {
    const auto set = [](std::optional<bool>& target, bool value) { return [&target, value] { target = value; }; };
    const auto graph = [this](const std::string& text) { report_.call_graph = text.empty() ? "graph" : text; };
    options.flag("--children", set(report_.children, true), "Add callees' samples to their callers (the default)");
    options.flag("--no-children", set(report_.children, false), "Do not");
    options.value("-g,--call-graph", "[LIST]", graph, "graph|flat|folded|none, threshold, caller|callee, period|count");
    options.value("--max-stack", "N", report_.max_stack, "The most frames in a call chain (127)");
    options.flag("--inline", report_.inlines, "Inlined functions are symbols and frames");
    options.flag(
        "--no-inline", [this] { report_.inlines = false; }, "They are not (the default)");
    options.flag("-b,--branch-stack", set(report_.branch_stack, true), "Count the branches of branch stacks");
    options.flag("--no-branch-stack", set(report_.branch_stack, false), "Count samples even if they have those");
    options.flag("--header", report_.header, "Begin with how the recording was made");
    options.flag("--header-only", header_only_, "Print only that");
  }

  void declare_layout(Options& options) {
    ReportLayout& layout = report_.layout;
    const auto format = [&layout](const std::string& name) {
      using enum ReportLayout::Format;
      if (name != "text" && name != "csv" && name != "json") {
        throw std::runtime_error("--format is text, csv or json, not '" + name + "'");
      }
      layout.format = name == "text" ? Text : name == "csv" ? Csv : Json;
    };
    const auto nothing = [] {};
    options.list("-s,--sort", "KEYS", layout.sort, "Group by these keys");
    const std::vector<std::string> keys{
        "comm",        "pid",          "tid",          "tgid",       "cpu",    "dso",       "sym",      "srcline",
        "address",     "data_address", "data_line",    "data_page",  "source", "operation", "dso_from", "dso_to",
        "symbol_from", "symbol_to",    "srcline_from", "srcline_to", "cycles", "mispredict"};
    options.choices(keys);
    options.note_words("Keys of --sort; from data_address on for Arm SPE, from dso_from on for branch stacks", keys);
    options.flag("-n,--show-nr-samples", layout.show_samples, "Add a column with the number of samples");
    options.value("--percent-limit", "PERCENT", layout.percent_limit, "Leave out rows with a smaller share");
    options.flag("--full-source-path", layout.full_source_path, "Whole paths in source lines");
    options.value("--format", "NAME", format, "text (perf's), csv or json");
    options.choices({"text", "csv", "json"});
    options.flag("-q,--quiet", layout.quiet, "No comment lines");
    options.flag("--stdio", nothing, "As in perf; there is no other interface");
  }

  int run() override {
    report_.layout.colour = use_colour();
    if (pc_samples_.empty() && binary_.empty()) {
      report_on_recording();
    } else {
      report_on_pc_samples();
    }
    return 0;
  }

  void report_on_recording() {
    const bool text = report_.layout.format == ReportLayout::Format::Text;
    if (header_only_ && !text) throw std::runtime_error("--header-only goes only with --format text");
    report_.filter = decode_.filter;
    report_.itrace = itrace_.text;
    report_.bare_itrace = itrace_.given;
    report_.decode_trace = itrace_.decode_trace;
    report_.all_or_nothing = can_hand_over();
    // To perf, a second -i replaces the first.
    if (input_.has_several() && !header_only_ && !is_named_perf()) {
      report_.decode = decode_.options_without_times();
      return write_report(input_.recordings(decode_.times()), report_, page_);
    }
    const Trace trace = input_.open();
    if (header_only_) return write_header(trace, page_);
    report_.decode = decode_.decode_options(trace);
    itrace_.write_log(trace, report_.decode, page_);
    write_report(trace, report_, page_);
  }

  void report_on_pc_samples() const {
    if (binary_.empty()) throw std::runtime_error("--pc-samples needs --binary, the ELF file that ran");
    if (pc_samples_.empty()) throw std::runtime_error("--binary is for --pc-samples; for a recording, see --binaries");
    if (!recording_option_.empty()) throw std::runtime_error("--pc-samples does not go with " + recording_option_);
    const std::vector<std::string> warnings = write_pc_report(pc_samples_, binary_, report_.layout, page_);
    finish_pager();
    for (const std::string& line : warnings) complain(line);
  }

  /// The pager starts with the first text, and so leaves the terminal to the progress bar until then.
  const TextSink page_ = [started = false](std::string_view text) mutable {
    if (!started) {
      hide_progress();
      start_pager();
      started = true;
    }
    print(text);
  };

  InputOptions input_;
  ItraceChoice itrace_;
  DecodeChoice decode_;
  ReportOptions report_;
  bool header_only_ = false;
  std::string pc_samples_;
  std::string binary_;
  std::string recording_option_;  ///< one that was given, and means nothing for PC samples
};

const Registration kReport("report", "Count the samples, as perf report does", make_command<Report>);

}  // namespace
}  // namespace ptdecode::tools

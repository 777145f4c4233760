#include <filesystem>

#include "output/output_file.h"
#include "ptdecode/stacks.h"
#include "tools/export.h"
#include "tools/saved_stacks.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

/// `calls.json` is followed by `calls.1.json`.
std::string numbered(std::string path, unsigned number) {
  const size_t dot = path.rfind('.');
  const bool has_extension = dot != std::string::npos && dot > path.rfind('/') + 1;
  return path.insert(has_extension ? dot : path.size(), "." + std::to_string(number));
}

/// Nothing proves that such files are ours, so they are named and not removed.
void warn_of_stale_parts(const std::string& output, unsigned first) {
  unsigned end = first;
  for (std::error_code ignored; std::filesystem::exists(numbered(output, end), ignored);) ++end;
  if (end == first) return;
  const std::string rest = end == first + 1 ? " is" : " to " + numbered(output, end - 1) + " are";
  hide_progress();
  complain(numbered(output, first) + rest + " left from an earlier run, and no part of this timeline");
}

class Stacks final : public Exporter {
  void declare(FormatOptions& options) override {
    const auto set_weight = [this](const std::string& name) {
      if (name != "instructions" && name != "time") throw std::runtime_error("the weights are instructions and time");
      weight_ = name == "time" ? StackWeight::Time : StackWeight::Instructions;
    };
    Options& own = options.of({"folded", "pprof", "html"});
    own.value("--weight", "NAME", set_weight, "instructions (default) or time");
    own.value("--max-stack", "N", max_stack_, "Keep only the innermost N frames of each stack");
    const auto leave_out_source = [this] { page_.source = false; };
    Options& page = options.of({"html"});
    page.value("--function", "NAME", page_.functions, "Explain and annotate this function too; may be repeated");
    page.value("--source", "DIR", page_.sources, "Look for source files in DIR first; may be repeated");
    page.flag("--no-source", leave_out_source, "Leave out source text and disassembly");
  }

  int run(const ExportRequest& request) override {
    const StackFormat format = request.format == "folded"  ? StackFormat::Folded
                               : request.format == "pprof" ? StackFormat::Pprof
                                                           : StackFormat::Html;
    StackOptions options{{}, request.decode.filter, format, weight_};
    options.inlines = request.inlines;
    options.max_stack = max_stack_;
    if (has_saved_stacks(request.input)) {
      request.write([&](const TextSink& sink) {
        write_stacks(sum_stacks(request.input, request.decode, request.inlines), options, sink);
      });
      return 0;
    }
    if (request.input.has_several()) {
      options.decode = request.decode.options_without_times();
      const RecordingSet recordings = request.input.recordings(request.decode.times());
      request.write([&](const TextSink& sink) { write_stacks(recordings, options, sink); });
      return 0;
    }
    const Trace trace = request.input.open();
    options.decode = request.decode.decode_options(trace);
    options.title = request.input.paths().front();
    options.page = page_;
    options.page.call_id = request.decode.call_id();
    request.write([&](const TextSink& sink) { write_stacks(trace, options, sink); });
    return 0;
  }

  StackWeight weight_ = StackWeight::Instructions;
  unsigned max_stack_ = 0;
  PageOptions page_;
};

class Timelines final : public Exporter {
  void declare(FormatOptions& options) override {
    const auto set_duration = [this](const std::string& text) { options_.min_duration = parse_duration(text); };
    Options& own = options.of({"perfetto", "chrome"});
    own.value("--min-duration", "TIME", set_duration, "Leave out calls shorter than this, such as 10us");
    own.value("--split", "N", options_.split, "Go on in another file after every N calls");
  }

  int run(const ExportRequest& request) override {
    if (options_.split != 0 && request.output == "-") throw std::runtime_error("--split needs a file name after -o");
    const OutputRules rules{request.input_files};
    auto file = std::make_unique<OutputFile>(request.output, rules);
    const Trace trace = request.input.open();
    unsigned number = 0;
    options_.decode = request.decode.decode_options(trace);
    options_.filter = request.decode.filter;
    options_.format = request.format == "chrome" ? TimelineFormat::Chrome : TimelineFormat::Perfetto;
    options_.inlines = request.inlines;
    options_.next_file = [&] {
      file->commit();
      file = std::make_unique<OutputFile>(numbered(request.output, ++number), rules);
    };
    write_timeline(trace, options_, [&](std::string_view bytes) { file->write(bytes); });
    file->commit();
    if (options_.split != 0) warn_of_stale_parts(request.output, number + 1);
    return 0;
  }

  TimelineOptions options_;
};

const ExportFamily kStacks({"folded", "pprof", "html"}, make_exporter<Stacks>);
const ExportFamily kTimelines({"perfetto", "chrome"}, make_exporter<Timelines>);

}  // namespace
}  // namespace ptdecode::tools

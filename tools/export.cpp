#include "tools/export.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "output/output_file.h"
#include "tools/input_files.h"

namespace ptdecode::tools {
namespace {

std::vector<const ExportFamily*>& families() {
  static std::vector<const ExportFamily*> registered;
  return registered;
}

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

/// The usual ends of files' names, and their formats. A format's own name after a dot tells it too.
constexpr std::pair<std::string_view, std::string_view> kEndings[] = {
    {".collapsed", "folded"}, {".db", "sqlite"},     {"gmon.out", "gmon"}, {".htm", "html"},
    {".info", "lcov"},        {".json", "chrome"},   {".pb.gz", "pprof"},  {".perfetto-trace", "perfetto"},
    {".pftrace", "perfetto"}, {".sqlite3", "sqlite"}};

class Export final : public Command {
  void declare(Options& options) override {
    for (const ExportFamily* family : families()) {
      const std::shared_ptr<Exporter> exporter = family->make();
      exporter->declare(format_options_);
      for (const std::string& format : family->formats) exporters_[format] = exporter;
    }
    format_options_.of({"folded", "pprof", "html", "stacks", "perfetto", "chrome", "sqlite"})
        .flag("--inline", request_.inlines, "Inlined functions are frames");
    request_.input.declare(options);
    options.value("--format", "NAME", request_.format, ("One of " + format_names()).c_str());
    options.choices(formats());
    options.value("-o,--output", "FILE", request_.output, "Where to write; - for standard output");
    Options decode_options;
    request_.decode.declare(decode_options);
    options.adopt(decode_options,
                  [this](const Options::Option& option) { request_.filtered |= option.names != "--jobs"; });
    // The format may come later on the command line, so the use of one of its options is only noted here.
    for (const FormatOptions::Group& group : format_options_.groups()) {
      const auto note_use = [this, &group](const Options::Option& option) { used_[option.names] = &group.formats; };
      options.adopt(group.options, note_use, fmt::format(" ({})", listed(group.formats)));
    }
    std::vector<std::string> endings;
    for (const auto& [ending, format] : kEndings) endings.push_back(fmt::format("*{} ({})", ending, format));
    options.note_words("Without --format, the output's name tells it: *.FORMAT, or", endings);
    options.example("-o trace.html", "A page to explore the trace, and to send to others");
    options.example("--min-duration 1us -o calls.pftrace", "A timeline for Perfetto");
    options.example("--format bolt --binary server -o server.txt", "A profile for BOLT");
  }

  int run() override {
    if (request_.format.empty()) request_.format = format_of_file(request_.output);
    const std::string& format = request_.format;
    if (format.empty()) throw std::runtime_error("export needs --format, one of " + format_names());
    if (!exporters_.contains(format)) {
      throw std::runtime_error(fmt::format("there is no format '{}'; there are {}", format, format_names()));
    }
    for (const auto& [names, formats] : used_) {
      if (std::find(formats->begin(), formats->end(), format) != formats->end()) continue;
      throw std::runtime_error(
          fmt::format("{} does not apply to --format {}, only to {}", names, format, listed(*formats)));
    }
    if (request_.output.empty()) throw std::runtime_error("export needs -o FILE, or -o - for standard output");
    request_.input_files = files_named_by(request_.input);
    return exporters_[format]->run(request_);
  }

  std::vector<std::string> formats() const {
    std::vector<std::string> names;
    names.reserve(exporters_.size());
    for (const auto& [name, exporter] : exporters_) names.push_back(name);
    return names;
  }

  std::string format_names() const { return listed(formats()); }

  /// Empty if the name does not tell.
  std::string format_of_file(const std::string& path) const {
    for (const std::string& format : formats()) {
      if (path.ends_with("." + format)) return format;
    }
    for (const auto& [ending, format] : kEndings) {
      if (path.ends_with(ending)) return std::string(format);
    }
    return "";
  }

  ExportRequest request_;
  FormatOptions format_options_;
  std::map<std::string, std::shared_ptr<Exporter>> exporters_;   ///< by format
  std::map<std::string, const std::vector<std::string>*> used_;  ///< the formats of each option that was given
};

const Registration kExport("export", "Write a profile, a timeline or coverage for another tool", make_command<Export>);

}  // namespace

void ExportRequest::write(const std::function<void(const TextSink&)>& writer) const {
  OutputFile file(output, {input_files});
  writer([&file](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

ExportFamily::ExportFamily(std::vector<std::string> formats, Factory make) : formats(std::move(formats)), make(make) {
  families().push_back(this);
}

}  // namespace ptdecode::tools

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

/// Declares `option`, which must outlive `options`, so that `on_use` is told when it is given.
void adopt(Options& options, const Options::Option& option, const std::string& help, std::function<void()> on_use) {
  const auto use = [&option, on_use = std::move(on_use)](const std::optional<std::string>& value) {
    on_use();
    option.action(value);
  };
  if (option.kind == Options::Kind::Flag) {
    const auto set = [use] { use(std::nullopt); };
    options.flag(option.names.c_str(), set, help.c_str());
  } else if (option.kind == Options::Kind::OptionalValue) {
    options.optional_value(option.names.c_str(), option.meta.c_str(), use, help.c_str());
  } else {
    options.value(option.names.c_str(), option.meta.c_str(), use, help.c_str());
  }
}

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
    options.value("-o,--output", "FILE", request_.output, "Where to write; - for standard output");
    request_.decode.declare(decode_options_);
    for (const Options::Option& option : decode_options_.all()) {
      adopt(options, option, option.help, [this, &option] { request_.filtered |= option.names != "--jobs"; });
    }
    // The format may come later on the command line, so the use of one of its options is only noted here.
    for (const FormatOptions::Group& group : format_options_.groups()) {
      for (const Options::Option& option : group.options.all()) {
        const std::string help = fmt::format("{} ({})", option.help, listed(group.formats));
        adopt(options, option, help, [this, &option, &group] { used_[option.names] = &group.formats; });
      }
    }
  }

  int run() override {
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

  std::string format_names() const {
    std::vector<std::string> names;
    names.reserve(exporters_.size());
    for (const auto& [name, exporter] : exporters_) names.push_back(name);
    return listed(names);
  }

  ExportRequest request_;
  Options decode_options_;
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

#include "ptdecode/calls.h"

#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

CallFormat format_named(const std::string& name) {
  if (name == "text") return CallFormat::Text;
  if (name == "csv") return CallFormat::Csv;
  if (name == "json") return CallFormat::Json;
  throw std::runtime_error("there is no format '" + name + "'; there are text, csv and json");
}

class Calls final : public Command {
  void declare(Options& options) override {
    const auto set_format = [this](const std::string& name) { format_ = format_named(name); };
    input_.declare(options);
    options.value("--function", "NAME", function_, "Only this function, with a histogram and its slowest calls");
    options.flag("--explain", explain_, "Show where the slowest call of --function spent its time");
    options.flag("--inline", inlines_, "Count inlined functions too");
    options.value("--format", "NAME", set_format, "text, csv or json");
    decode_.declare(options);
  }

  int run() override {
    if (explain_ && function_.empty()) throw std::runtime_error("--explain needs --function NAME");
    const CallProfile profile = measure();
    hide_progress();
    if (format_ == CallFormat::Text) start_pager();
    write_calls(profile, format_, explain_, print);
    if (!function_.empty() && profile.slowest.empty()) complain("no call of " + function_ + " was seen whole");
    return 0;
  }

  CallProfile measure() const {
    if (input_.has_several()) {
      return measure_calls(input_.recordings(decode_.times()),
                           {decode_.options_without_times(), decode_.filter, function_, inlines_});
    }
    const Trace trace = input_.open();
    return measure_calls(trace, {decode_.decode_options(trace), decode_.filter, function_, inlines_});
  }

  InputOptions input_;
  DecodeChoice decode_;
  std::string function_;
  bool explain_ = false;
  bool inlines_ = false;
  CallFormat format_ = CallFormat::Text;
};

const Registration kCalls("calls", "Count and time the calls of each function", make_command<Calls>);

}  // namespace
}  // namespace ptdecode::tools

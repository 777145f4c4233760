#include "ptdecode/calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "ptdecode/errors.h"
#include "session/phrases.h"
#include "tools/choice.h"
#include "tools/saved_stacks.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

// In the order of CallFormat and of CallOrder.
constexpr std::array kCallFormats{"text", "csv", "json"};
constexpr std::array kCallOrders{"total", "self", "calls", "instructions", "median", "p99", "max", "name"};

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("/._-", letter) != nullptr;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

class Calls final : public Command {
  void declare(Options& options) override {
    const auto set_limit = [this](const std::string& text) {
      calls_.slower_than = text;
      has_limit_ = calls_.explain = true;
    };
    input_.declare(options);
    options.value("--function", "NAME", calls_.function, "Only this function, with a histogram and its slowest calls");
    options.value("--from", "PLACE", calls_.from, "The same for the spans from this code, or from ptwrite:VALUE");
    options.value("--to", "PLACE", calls_.to, "Where those spans end");
    options.flag("--explain", calls_.explain, "Find the causes of the slow calls or spans");
    options.value("--slower-than", "LIMIT", set_limit, "Explain those slower than this: p99 (the default), or 10us");
    options.flag("--inline", calls_.inlines, "Count inlined functions too");
    options.value("--sort", "KEY", choose(calls_.order, kCallOrders, "sort key"),
                  "total (the default), self, calls, instructions, median, p99, max or name");
    options.choices({kCallOrders.begin(), kCallOrders.end()});
    options.value("--top", "N", calls_.top, "Only so many functions, and so many slowest calls");
    options.value("--format", "NAME", choose(format_, kCallFormats, "format"), "text, csv or json");
    options.choices({kCallFormats.begin(), kCallFormats.end()});
    decode_.declare(options);
    options.example("--sort p99 --top 20", "The functions with the worst tails");
    options.example("--function handle_request --explain", "Why some of its calls are slow");
    options.example("--from server.cpp:40 --to server.cpp:52 --slower-than 10us", "The same between two lines");
  }

  int run() override {
    check_options();
    saved_ = has_saved_stacks(input_);
    const CallLayout layout{format_, calls_.explain, use_colour()};
    calls_.explain &= format_ != CallFormat::Csv;
    const CallProfile profile = measure();
    hide_progress();
    if (format_ == CallFormat::Text) start_pager();
    write_calls(profile, layout, print);
    if (format_ == CallFormat::Text && profile.explanation) advise(profile);
    if (format_ == CallFormat::Csv && !profile.clock_note.empty()) complain(profile.clock_note);
    if (!profile.slowest.empty() || saved_) return 0;
    if (!calls_.function.empty()) complain("no call of " + calls_.function + " was seen whole");
    if (!calls_.from.empty()) complain("no span reached " + calls_.to);
    return 0;
  }

  void check_options() const {
    if (calls_.from.empty() != calls_.to.empty()) throw BadOption("--from and --to go together");
    if (!calls_.from.empty() && !calls_.function.empty()) throw BadOption("--from and --to do not go with --function");
    if (calls_.explain && calls_.function.empty() && calls_.from.empty()) {
      throw BadOption(
          fmt::format("{} needs --function NAME, or --from and --to", has_limit_ ? "--slower-than" : "--explain"));
    }
    if (has_limit_ && format_ == CallFormat::Csv)
      throw BadOption("--slower-than needs text or JSON: CSV has no causes");
  }

  CallProfile measure() {
    calls_.filter = decode_.filter;
    if (saved_) return measure_calls(sum_stacks(input_, decode_, calls_.inlines), calls_);
    if (input_.has_several()) {
      calls_.decode = decode_.options_without_times();
      return measure_calls(input_.recordings(decode_.times()), calls_);
    }
    const Trace trace = input_.open();
    calls_.decode = decode_.decode_options(trace);
    return measure_calls(trace, calls_);
  }

  /// Prints the command that shows the slowest call of the greatest cause.
  void advise(const CallProfile& profile) const {
    if (profile.explanation->causes.empty()) return;
    const Call& call = profile.explanation->causes.front().slowest;
    if (call.id.empty() && !profile.timed) return;
    std::string line =
        "ptdecode script " + shell_word(call.recording.empty() ? input_.paths().front() : call.recording);
    const auto add = [&](const char* option, const std::string& value) {
      if (!value.empty()) line += fmt::format(" {} {}", option, shell_word(value));
    };
    const OpenOptions& open = input_.open_options();
    add("--symfs", open.symfs);
    for (const std::string& folder : open.binaries) add("--binaries", folder);
    add("--buildid-dir", open.build_id_cache);
    add("--vmlinux", open.vmlinux);
    add("--kallsyms", open.kallsyms);
    add("--guestkallsyms", open.guests.kallsyms);
    add("--guestvmlinux", open.guests.vmlinux);
    add("--guestmount", open.guests.mount);
    if (open.guests.code) line += " --guest-code";
    add("--call", call.short_id);
    if (call.id.empty()) {
      line += fmt::format(" --tid {} --time {},{}", call.tid, seconds_text(call.times.first),
                          seconds_text(call.times.last));
    }
    print("Look closer: " + printable(line) + " --call-trace\n");
  }

  InputOptions input_;
  DecodeChoice decode_;
  CallOptions calls_;
  bool has_limit_ = false;
  bool saved_ = false;  ///< some inputs are saved stacks
  CallFormat format_ = CallFormat::Text;
};

const Registration kCalls("calls", "Count and time calls, and find why some were slow", make_command<Calls>);

}  // namespace
}  // namespace ptdecode::tools

#include "ptdecode/history.h"

#include "tools/place_choice.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class HistoryCommand final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    place_.declare(options);
    options.value("--lines", "N", history_.lines,
                  "So many lines and frames of each thread; by default all fit two screens");
    options.value("--threads", "N", history_.threads, "At most so many threads (4); 0 for all");
    options.flag("--whole", history_.whole, "Decode from the start, so that no stack lacks its outer frames");
    options.value("--source", "DIR", history_.sources, "Also look for source files in DIR; may be repeated");
    options.example("", "How the threads ended, such as in a crash");
    options.example("--at 50% --lines 100", "What led up to the middle of the recording");
    options.example("--call 'handle_request#134'", "How one call came to return");
  }

  int run() override {
    const Trace trace = input_.open();
    history_.decode = place_.decode_options(trace);
    history_.filter = place_.filter;
    history_.time = place_.time(trace);
    write_history(trace, history_, [](std::string_view text) {
      hide_progress();
      print(text);
    });
    return 0;
  }

  InputOptions input_;
  PlaceChoice place_;
  HistoryOptions history_;
};

const Registration kHistory("history", "Show how each thread reached its end, as source lines",
                            make_command<HistoryCommand>);

}  // namespace
}  // namespace ptdecode::tools

#include "ptdecode/annotate.h"

#include "tools/choice.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

// In the order of AnnotationLayout::Format.
constexpr std::array kAnnotationFormats{"text", "json"};

class Annotate final : public Command {
  void declare(Options& options) override {
    const auto skip_loops = [this] { annotate_.loops = false; };
    input_.declare(options);
    options.value("--function", "NAME", annotate_.function,
                  "This function, or those that hold this line or inlined one");
    options.value("--top", "N", annotate_.top, "Only so many, the hottest first; 3 without --function");
    options.flag("--all", layout_.all, "Also show all code that never ran, and every target of a branch");
    options.flag("--no-loops", skip_loops, "Do not count the trips of loops, which takes a second decode");
    options.value("--source", "DIR", annotate_.sources, "Look for source files in DIR first; may be repeated");
    options.value("--format", "NAME", choose(layout_.format, kAnnotationFormats, "format"), "text or json");
    options.choices({kAnnotationFormats.begin(), kAnnotationFormats.end()});
    decode_.declare(options);
    options.example("--top 1", "The source and instructions of the hottest function, with their counts");
    options.example("--function handle_request --call 'handle_request#134'", "What one call did in a function");
  }

  int run() override {
    const Trace trace = input_.open();
    annotate_.decode = decode_.decode_options(trace);
    annotate_.filter = decode_.filter;
    layout_.colour = use_colour();
    const Annotation annotation = annotate(trace, annotate_);
    hide_progress();
    if (layout_.format == AnnotationLayout::Format::Text) start_pager();
    write_annotation(annotation, layout_, print);
    if (annotation.functions.empty()) warn_after_run("no code that ran could be decoded and passes the filters");
    return 0;
  }

  InputOptions input_;
  DecodeChoice decode_;
  AnnotateOptions annotate_;
  AnnotationLayout layout_;
};

const Registration kAnnotate("annotate", "Show a function's source and instructions with exact counts",
                             make_command<Annotate>);

}  // namespace
}  // namespace ptdecode::tools

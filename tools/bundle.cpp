#include "ptdecode/bundle.h"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "output/output_file.h"
#include "tools/input_files.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class MakeBundle final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    options.value("-o,--output", "FILE", output_, "The bundle to write, such as trace.tar.zst; - for standard output");
    options.flag("--only-used", only_used_, "Leave out the binaries of which no code ran");
    decode_.declare(options);
    options.example("perf.data -o trace.tar.zst", "All that another machine needs");
    options.example("--call 'handle_request#134' --only-used -o slow.tar.zst",
                    "Just one call, and the code that it ran");
  }

  int run() override {
    if (output_.empty() || (output_ == "-" && isatty(STDOUT_FILENO) != 0)) {
      throw std::runtime_error("name the bundle with -o FILE");
    }
    const std::vector<std::string> paths = input_.paths();
    if (paths.size() > 1) throw std::runtime_error("a bundle holds one recording");
    refuse_to_replace(files_named_by(input_), output_);
    if (decode_.chooses_part() || only_used_) return write_part();
    for (const std::string& line : write_bundle(paths[0], input_.open_options(), output_)) complain(line);
    return 0;
  }

  int write_part() const {
    const Trace trace = input_.open();
    BundleOptions options{.only_used = only_used_};
    if (decode_.chooses_part()) options.part = {decode_.decode_options(trace), decode_.filter};
    const std::vector<std::string> lines = write_bundle(trace, options, output_);
    // Of what the whole recording lacks, only a filter that matches nothing concerns the bundle.
    take_warnings();
    for (const Trouble& trouble : trace.troubles()) {
      if (trouble.kind == Trouble::Kind::Note && std::ranges::count(lines, trouble.line()) == 0)
        complain(trouble.line());
    }
    for (const std::string& line : lines) complain(line);
    return 0;
  }

  InputOptions input_;
  DecodeChoice decode_;
  std::string output_;
  bool only_used_ = false;
};

const Registration kBundle("bundle", "Pack the recording and its binaries into one file", make_command<MakeBundle>);

}  // namespace
}  // namespace ptdecode::tools

#include "ptdecode/bundle.h"

#include <unistd.h>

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
  }

  int run() override {
    if (output_.empty() || (output_ == "-" && isatty(STDOUT_FILENO) != 0)) {
      throw std::runtime_error("name the bundle with -o FILE");
    }
    const std::vector<std::string> paths = input_.paths();
    if (paths.size() > 1) throw std::runtime_error("a bundle holds one recording");
    refuse_to_replace(files_named_by(input_), output_);
    for (const std::string& line : write_bundle(paths[0], input_.open_options(), output_)) complain(line);
    return 0;
  }

  InputOptions input_;
  std::string output_;
};

const Registration kBundle("bundle", "Pack the recording and its binaries into one file", make_command<MakeBundle>);

}  // namespace
}  // namespace ptdecode::tools

#include "ptdecode/cut.h"

#include <unistd.h>

#include "output/output_file.h"
#include "ptdecode/errors.h"
#include "tools/input_files.h"
#include "tools/shared_options.h"

namespace ptdecode::tools {
namespace {

class Cut final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    options.value("-o,--output", "FILE", output_, "The recording to write; - for standard output");
    decode_.declare(options);
    options.example("--call 'handle_request#134' -o slow.data", "One call, by the id that calls shows");
    options.example("--time +2s,+10ms -o piece.data", "Ten milliseconds, two seconds into the recording");
  }

  int run() override {
    if (output_.empty() || (output_ == "-" && isatty(STDOUT_FILENO) != 0))
      throw BadOption("name the piece with -o FILE");
    if (!decode_.chooses_part()) throw BadOption("choose a part with --call, --time, --cpu, --tid or another filter");
    refuse_to_replace(files_named_by(input_), output_);
    const Trace trace = input_.open();
    cut(trace, {decode_.decode_options(trace), decode_.filter}, output_);
    return 0;
  }

  InputOptions input_;
  DecodeChoice decode_;
  std::string output_;
};

const Registration kCut("cut", "Write a small recording of one call, time, cpu or thread", make_command<Cut>);

}  // namespace
}  // namespace ptdecode::tools

#include "ptdecode/inject.h"

#include <unistd.h>

#include "output/output_file.h"
#include "ptdecode/text.h"
#include "tools/input_files.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class Inject final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    itrace_.declare(options);
    decode_.declare_jobs(options);
    options.value("-o,--output", "FILE", output_,
                  "Where to write; by default standard output, in the layout of a pipe");
    options.flag("--strip", strip_, "Leave out the recorded samples and the context switches");
    options.flag("--no-hw-index", no_index_, "Leave out the hardware index of branch stacks, for AutoFDO 0.19");
    options.example("--itrace=i1usl64 --strip -o branches.data",
                    "Samples with branch stacks, for BOLT or llvm-profgen");
    options.example("--itrace=i10usg -o stacks.data", "Samples with call chains, for any viewer of perf.data");
  }

  int run() override {
    if (!itrace_.given || !itrace_.decode_trace) throw Unsupported("inject needs --itrace");
    if (output_ == "-" && isatty(STDOUT_FILENO) != 0) {
      throw std::runtime_error("not writing a recording to a terminal; name a file with -o");
    }
    refuse_to_replace(files_named_by(input_), output_);
    const Trace trace = input_.open();
    itrace_.write_log(trace, decode_.decode_options(trace), [&](std::string_view text) {
      if (output_ == "-")
        throw std::runtime_error("--itrace=d+o needs -o, since the recording goes to standard output");
      print(text);
    });
    inject(trace, {itrace_.text, strip_, !no_index_, decode_.decode_options(trace)}, output_);
    return 0;
  }

  InputOptions input_;
  ItraceChoice itrace_;
  DecodeChoice decode_;
  std::string output_ = "-";
  bool strip_ = false;
  bool no_index_ = false;
};

const Registration kInject("inject", "Write a perf.data with samples in place of the trace", make_command<Inject>);

}  // namespace
}  // namespace ptdecode::tools

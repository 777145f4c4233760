#include "ptdecode/check.h"

#include <system_error>

#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class Check final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    decode_.declare_jobs(options);
    options.flag("--verify", verify_, "Decode again with libipt or OpenCSD, and report the first disagreement");
    options.flag("--json", json_, "Print the result as JSON");
    options.example("perf.data", "Find missing binaries, lost trace and damage");
    options.example("--verify --json", "Compare with a second decoder, for a script to read");
  }

  int run() override {
    const Trace trace = input_.open();
    const DecodeOptions decode = decode_.decode_options(trace);
    const CheckResult result = check(trace, {decode.jobs, verify_, decode.progress});
    take_warnings();  // the result says it all
    hide_progress();
    try {
      (json_ ? write_check_json : write_check_text)(result, print);
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::broken_pipe) throw;  // the status is the answer, read or not
    }
    return result.ok() ? 0 : 1;
  }

  InputOptions input_;
  DecodeChoice decode_;
  bool verify_ = false;
  bool json_ = false;
};

const Registration kCheck("check", "Tell whether the trace decodes and, if not, why", make_command<Check>);

}  // namespace
}  // namespace ptdecode::tools

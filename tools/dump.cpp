#include "output/dump.h"

#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class Dump final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    decode_.declare_jobs(options);
    const auto part = [&](const char* name, DumpPart which, const char* help) {
      options.flag(
          name, [this, which] { parts_.push_back(which); }, help);
    };
    part("--records", DumpPart::Records, "List the kernel's records");
    part("--index", DumpPart::Index, "List the AUX index, and where the file's own differs");
    part("--queues", DumpPart::Queues, "List the AUX buffers of each queue");
    part("--packets", DumpPart::Packets, "List the trace's packets");
    part("--flow", DumpPart::Flow, "List the decoded blocks and events");
    options.example("--queues", "How much trace each cpu or thread has");
    options.example("--packets perf.data", "The packets as the hardware wrote them");
  }

  int run() override {
    const Trace trace = input_.open();
    using enum DumpPart;
    if (parts_.empty()) parts_ = {Records, Index, Queues, Packets, Flow};
    start_pager();
    for (const DumpPart part : parts_) write_dump(trace, part, decode_.decode_options(trace), print);
    return 0;
  }

  InputOptions input_;
  DecodeChoice decode_;
  std::vector<DumpPart> parts_;
};

const Registration kDump("dump", "List records, the AUX index, queues, packets and the flow", make_command<Dump>);

}  // namespace
}  // namespace ptdecode::tools

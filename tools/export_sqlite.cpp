#include "ptdecode/call_readers.h"
#include "tools/export.h"

namespace ptdecode::tools {
namespace {

class CallDatabase final : public Exporter {
  void declare(FormatOptions& /*options*/) override {}

  int run(const ExportRequest& request) override {
    request.write([&](const TextSink& sink) {
      const Trace trace = request.input.open();
      write_sqlite(trace, {request.decode.decode_options(trace), request.decode.filter, request.inlines}, sink);
    });
    return 0;
  }
};

const ExportFamily kCallDatabase({"sqlite"}, make_exporter<CallDatabase>);

}  // namespace
}  // namespace ptdecode::tools

// `export --format stacks`, and reading what it wrote.
#include <algorithm>

#include "ptdecode/errors.h"
#include "tools/export.h"
#include "tools/saved_stacks.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class SavedStacks final : public Exporter {
  void declare(FormatOptions& /*options*/) override {}

  int run(const ExportRequest& request) override {
    request.write([&](const TextSink& sink) { sum_stacks(request.input, request.decode, request.inlines).save(sink); });
    return 0;
  }
};

const ExportFamily kSavedStacks({"stacks"}, make_exporter<SavedStacks>);

}  // namespace

bool has_saved_stacks(const InputOptions& input) { return std::ranges::any_of(input.paths(), StackProfile::is_saved); }

StackProfile sum_stacks(const InputOptions& input, const DecodeChoice& decode, bool inlines) {
  const StackProfileOptions options{decode.options_without_times(), decode.filter, inlines};
  const Filter& filter = options.filter;
  const bool whole = decode.times().empty() && options.decode.cpus.empty() && filter.pids.empty() &&
                     filter.tids.empty() && filter.comms.empty() && filter.dsos.empty() && filter.symbols.empty();
  if (!whole && has_saved_stacks(input)) throw BadOption("saved stacks can no longer be filtered");
  StackProfile sum = StackProfile::of(input.recordings(decode.times()), options);
  hide_progress();
  return sum;
}

}  // namespace ptdecode::tools

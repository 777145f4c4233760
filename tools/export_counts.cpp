// The formats of `export` that are made of exact counts.
#include <fmt/core.h>

#include <utility>

#include "ptdecode/counts.h"
#include "tools/export.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class CountFormats final : public Exporter {
  void declare(FormatOptions& options) override {
    options.of({"autofdo", "bolt", "gmon", "lcov", "llvm"})
        .value("--binary", "BIN", binaries_, "The program or library to profile; lcov takes any number");
  }

  int run(const ExportRequest& request) override {
    const std::string& format = request.format;
    if (format != "counts" && format != "lcov" && binaries_.size() != 1) {
      throw std::runtime_error("--format " + format + " needs one --binary BIN");
    }
    // Whoever names a binary should not have to say again where it is.
    search_ = request.input.open_options();
    for (const std::string& binary : binaries_) {
      const size_t slash = binary.rfind('/');
      search_.binaries.push_back(slash == std::string::npos ? "." : binary.substr(0, slash + 1));
    }
    request.write([&](const TextSink& sink) { write(format, count(request), sink); });
    return 0;
  }

  void write(const std::string& format, const Counts& counts, const TextSink& sink) const {
    if (format == "counts") return counts.save(sink);
    if (format == "lcov") return write_lcov(counts, binaries_, search_, sink);
    if (format == "bolt") return write_bolt(counts, binaries_[0], sink);
    if (format == "llvm") return write_llvm(counts, binaries_[0], sink);
    if (format == "autofdo") return write_autofdo(counts, binaries_[0], sink);
    if (const std::uint64_t unit = write_gmon(counts, binaries_[0], sink); unit != 1) {
      complain(
          fmt::format("the counts are too large for gprof, so its histogram is in units of {} instructions", unit));
    }
  }

  Counts count(const ExportRequest& request) const {
    RecordingSet set = request.input.recordings(request.decode.times());
    set.open = search_;
    std::vector<std::string> saved;
    for (std::string& path : std::exchange(set.paths, {})) (Counts::is_saved(path) ? saved : set.paths).push_back(path);
    if (!saved.empty() && request.filtered) {
      throw std::runtime_error(saved[0] + " holds counts, which can no longer be filtered");
    }
    Counts all = set.skip ? Counts::load(saved, set.skip) : saved.empty() ? Counts() : Counts::load(saved[0]);
    if (request.decode.has_call() && !request.input.has_several()) {
      const Trace trace = request.input.open(search_);
      return Counts(trace, request.decode.decode_options(trace), request.decode.filter);
    }
    all.add(set, request.decode.options_without_times(), request.decode.filter);
    hide_progress();
    if (all.recording_count() == 0) throw std::runtime_error("none of the files could be used");
    return all;
  }

  std::vector<std::string> binaries_;
  OpenOptions search_;
};

const ExportFamily kCounts({"autofdo", "bolt", "counts", "gmon", "lcov", "llvm"}, make_exporter<CountFormats>);

}  // namespace
}  // namespace ptdecode::tools

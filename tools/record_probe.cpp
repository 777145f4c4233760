#include "tools/record_probe.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>
#include <utility>

#include "output/output_file.h"
#include "record/probe/probe.h"
#include "session/text_file.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

constexpr const char* kDefaultSampleFile = "pc-samples.txt";
constexpr double kSecondsBetweenSaves = 1;

volatile std::sig_atomic_t probe_stopped = 0;

/// The first signal ends the sampling, and a second of its kind the process.
void stop_probe_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // under nohup
    action.sa_handler = [](int) { probe_stopped = 1; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(signal, &action, nullptr);
  }
}

/// It is replaced as a whole while the samples come in, so that it is complete and recent however the process ends.
class SampleFile {
 public:
  /// Fails now, not after the sampling, if the file cannot be written.
  explicit SampleFile(const std::string& path) : path_(path), next_(std::in_place, path) {
    struct stat named {};
    struct stat opened {};
    const bool exists = stat(path.c_str(), &named) == 0;
    fstat(next_->descriptor(), &opened);
    replaceable_ = next_->is_seekable() && !(exists && named.st_ino == opened.st_ino);
    if (replaceable_ && exists && named.st_size != 0) backup_.emplace(path + ".old");
  }

  /// Does nothing for a pipe or the like, which takes only the final text.
  void save_so_far(probe::PcProfile profile) {
    profile.cut_short = "the recorder did not finish";
    if (replaceable_) save(profile);
  }

  void save(const probe::PcProfile& profile) {
    if (backup_) write_privately(backup_, read_to_end(path_));
    if (!next_) next_.emplace(path_);
    write_privately(next_, probe::pc_samples_text(profile));
  }

 private:
  void write_privately(std::optional<OutputFile>& file, std::string_view text) const {
    if (!file) return;
    if (replaceable_) fchmod(file->descriptor(), S_IRUSR | S_IWUSR);
    file->write(text);
    file->commit();
    file.reset();
  }

  std::string path_;
  std::optional<OutputFile> next_;
  std::optional<OutputFile> backup_;  ///< for an earlier file of that name, since samples cannot be made again
  bool replaceable_ = false;
};

/// Such as "2400 samples in 2.0 s, 1200 a second: 1800 awake, 600 asleep".
std::string probe_status(const probe::PcProfile& profile) {
  const double rate = profile.seconds > 0 ? static_cast<double>(profile.samples()) / profile.seconds : 0;
  std::string line = fmt::format("{} samples in {:.1f} s, {:.0f} a second: {} awake", profile.samples(),
                                 profile.seconds, rate, profile.awake);
  if (profile.asleep != 0) line += fmt::format(", {} asleep", profile.asleep);
  if (profile.halted != 0) line += fmt::format(", {} halted", profile.halted);
  if (profile.without_address != 0) line += fmt::format(", {} without an address", profile.without_address);
  if (profile.failed_reads != 0) line += fmt::format("; {} reads failed", profile.failed_reads);
  return line;
}

void advise_on_samples(const probe::PcProfile& profile) {
  if (!profile.cut_short.empty()) complain(profile.cut_short + "; the samples until then are kept");
  if (profile.halted == profile.samples()) complain("the core was halted all the time; OpenOCD's `resume` starts it");
  if (profile.without_address > profile.samples() / 2) {
    complain("the core hides its address in secure code, and if the firmware clears TRCENA in DEMCR");
  }
  if (profile.failed_reads != 0) {
    complain(
        "the time in which reads failed is missing; a reset, deep sleep without a debug clock or too high an "
        "`adapter speed` does that");
  }
  if (profile.misplaced_sleep != 0) {
    complain(
        fmt::format("about {} of the samples that count as awake were asleep, as at the end of a handler with "
                    "SLEEPONEXIT",
                    profile.misplaced_sleep));
  }
}

}  // namespace

void ProbeRecording::declare(Options& options) {
  options.value(
      "--probe", "[HOST:PORT]", [this](const std::string& server) { server_ = server; },
      "Sample a Cortex-M through OpenOCD's Tcl port (default localhost:6666)");
  // Not among the examples, which the tests run.
  options.note(
      "With a debug probe",
      "  Start OpenOCD, and let the firmware run. Then `record --probe --seconds 10` writes pc-samples.txt, for\n"
      "  `report --pc-samples pc-samples.txt --binary firmware.elf`.\n");
}

int ProbeRecording::run(const std::string& output, double seconds) const {
  const std::string path = output.empty() ? kDefaultSampleFile : output;
  SampleFile file(path);
  bool started = false;
  double next_save = 0;
  const probe::PcProfile profile = probe::sample_core(server_.value_or(""), seconds, [&](const probe::PcProfile& now) {
    if (!std::exchange(started, true)) {
      stop_probe_on_signals();
      complain(
          fmt::format("sampling {} {}", now.target, seconds > 0 ? fmt::format("for {} s", seconds) : "until Ctrl-C"));
    }
    show_status(probe_status(now));
    if (now.samples() != 0 && now.seconds >= next_save) {
      file.save_so_far(now);
      next_save = now.seconds + kSecondsBetweenSaves;
    }
    return probe_stopped == 0;
  });
  file.save(profile);
  complain(probe_status(profile));
  advise_on_samples(profile);
  if (path != "-") complain(fmt::format("see them with: ptdecode report --pc-samples {} --binary FIRMWARE.elf", path));
  return 0;
}

}  // namespace ptdecode::tools

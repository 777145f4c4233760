#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "analysis/common/function_name.h"
#include "ptdecode/bundle.h"
#include "ptdecode/errors.h"
#include "session/phrases.h"
#include "tools/command.h"
#include "tools/record_destination.h"
#include "tools/record_probe.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

using recorder::Refusal;

/// As in perf: a number of pages, or of bytes with a unit. It is rounded up to a power of two. 0 if `text` is empty.
std::uint64_t parse_ring_size(std::string_view text) {
  if (text.empty()) return 0;
  constexpr std::string_view kUnits = "BKMG";
  constexpr double kLargest = 1 << 30;
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  std::uint64_t number = 0;
  const char* end = std::from_chars(text.begin(), text.end(), number).ptr;
  const size_t unit = end + 1 == text.end() ? kUnits.find(static_cast<char>(std::toupper(*end))) : kUnits.npos;
  const std::uint64_t factor = end == text.end() ? page : unit != kUnits.npos ? std::uint64_t{1} << 10 * unit : 0;
  if (number == 0 || factor == 0 || static_cast<double>(number) * static_cast<double>(factor) > kLargest) {
    throw BadOption(fmt::format("bad size '{}' for -m: give pages, or up to 1G with a unit, as in -m 1M,64M", text));
  }
  return std::max(std::bit_ceil(number * factor), page);
}

std::string ring_size_text(std::uint64_t bytes) {
  return bytes >= 1 << 20 ? fmt::format("{}M", bytes >> 20) : fmt::format("{}K", bytes >> 10);
}

std::string amount_text(std::uint64_t bytes) {
  return bytes >= 1 << 20 ? fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20))
                          : fmt::format("{} KiB", (bytes + 1023) >> 10);
}

std::vector<std::string_view> choose_live_functions(std::string_view pattern, std::span<const std::string_view> names) {
  std::vector<std::string_view> chosen = best_matches(pattern, names);
  if (!chosen.empty()) return chosen;
  const std::string question = did_you_mean(pattern, names);
  throw BadOption(fmt::format("no function '{}' is in the program or the libraries that it has loaded{}", pattern,
                              question.empty() ? "; it needs a symbol, and must not be inlined" : question));
}

std::string advice_for(const Refusal& refusal) {
  if (refusal.cause() == Refusal::Cause::LockedMemory) return "; choose smaller ones with -m, or raise the limit";
  if (refusal.cause() != Refusal::Cause::NoTraceUnit && refusal.cause() != Refusal::Cause::NoCounter) return "";
  const std::vector<std::string> events = recorder::working_events();
  if (events.empty()) return ". Samples are not allowed either; -e cpu-clock tells why";
  return fmt::format(". Samples work here: ptdecode record -e {} -g", events.front());
}

class MakeRecording final : public Command {
  void declare(Options& options) override {
    options.program("PROGRAM", options_.target.program,
                    "The program and its arguments, after --. With -p, -t or -a it only says how long");
    options.value("-o,--output", "FILE", output_, "The recording (default: perf.data); - for standard output");
    options.value("--seconds", "N", options_.seconds, "Stop recording after so long");
    Options for_this_machine;
    declare_events_and_targets(for_this_machine);
    // So that --probe can refuse what it would otherwise ignore.
    options.adopt(for_this_machine, [this](const Options::Option& option) { local_option_ = option.names; });
    probe_.declare(options);
    options.example("-- ./program", "Trace a program, with the best settings that the machine allows");
    options.example("--snapshot -- ./crashes", "Keep only the last moments, for ptdecode history");
    options.example("--on report_timeout --triggers 1 -- ./server", "The moments before a function is first called");
    options.example("-e cpu-clock -g -- ./program", "Ordinary samples, which need no trace hardware");
  }

  void declare_events_and_targets(Options& options) {
    recorder::TargetOptions& target = options_.target;
    recorder::EventOptions& events = options_.events;
    recorder::SnapshotOptions& snapshots = options_.snapshots;
    const auto set_rings = [this](const std::string& text) {
      const size_t comma = std::min(text.find(','), text.size());
      options_.rings = {parse_ring_size(text.substr(0, comma)),
                        parse_ring_size(text.substr(std::min(comma + 1, text.size())))};
    };
    options.list("-p,--pid", "PIDS", target.processes, "Record these running processes, and what they start");
    options.list("-t,--tid", "TIDS", target.threads, "Record only these running threads");
    options.flag("-a,--all-cpus", target.all_cpus, "Record all that runs");
    options.value("-e,--event", "EVENTS", events.names,
                  "Events to sample, or a trace unit (default: the best trace unit)");
    options.choices(
        {"cpu-clock", "cycles", "instructions", "page-faults", "intel_pt", "intel_bts", "cs_etm", "arm_spe"});
    options.value("-F,--freq", "HZ", events.frequency, "Samples per second (default: 4000)");
    options.value("-c,--count", "N", events.period, "Sample every Nth event or, with Arm SPE, operation");
    options.flag("-g", events.call_chains, "Give samples call chains, by frame pointers");
    options.flag("--kernel", events.kernel, "Record the kernel too, and save its code; the recording is then a folder");
    options.value("--filter", "FUNCTION", events.filters, "Trace only this function's own code; may be repeated");
    options.flag("--snapshot", snapshots.enabled,
                 "Keep only what comes before a trigger: --on, a crash, SIGUSR2 or the end");
    options.value("--on", "FUNCTION", snapshots.functions, "Take a snapshot at each call of this; implies --snapshot");
    options.value("--triggers", "N", snapshots.most_triggers, "Stop recording after N triggers; implies --snapshot");
    options.value("--keep", "SECONDS", snapshots.sample_seconds,
                  "How much of the samples a snapshot holds (default: 1)");
    options.value("-m,--mmap-pages", "DATA[,TRACE]", set_rings, "The buffers of each cpu, such as 1M,64M or ,64M");
    options.flag("--per-thread", target.per_thread, "Buffers for each thread instead; later threads are left out");
    options.flag("--bundle", bundle_, "Also pack the recording and its binaries, as FILE.tar.zst");
  }

  int run() override {
    if (!(options_.seconds >= 0)) throw BadOption("--seconds must be positive");
    if (probe_.chosen()) {
      if (!options_.target.program.empty()) throw BadOption("--probe does not go with a program");
      if (!local_option_.empty()) throw BadOption("--probe does not go with " + local_option_);
      return probe_.run(output_, options_.seconds);
    }
    settle_options();
    std::optional<recorder::RecordSummary> summary;
    int status = 0;
    try {
      summary = record(status);
    } catch (const Refusal& refusal) {
      constexpr int kNotRunnable = 126;  // as in a shell
      constexpr int kNotFound = 127;
      const bool is_missing = refusal.cause() == Refusal::Cause::NoProgram;
      if (!is_missing && refusal.cause() != Refusal::Cause::BadProgram)
        throw Refusal(refusal.what() + advice_for(refusal));
      complain(refusal.what());
      return is_missing ? kNotFound : kNotRunnable;
    }
    if (summary->write_error != 0) return 2;
    if (bundle_) {
      const std::string bundle = output_ + ".tar.zst";
      for (const std::string& line : write_bundle(output_, {}, bundle)) complain(line);
      complain("wrote " + bundle);
    }
    constexpr int kSignalled = 128;
    return WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
  }

  void settle_options() {
    const recorder::TargetOptions& target = options_.target;
    recorder::SnapshotOptions& snapshots = options_.snapshots;
    if (output_.empty()) output_ = "perf.data";
    while (output_.size() > 1 && output_.ends_with('/')) output_.pop_back();
    if (target.program.empty() && !target.attaches()) {
      throw BadOption("say what to record: -- PROGRAM, -p PID, -t TID or -a");
    }
    if (int{target.all_cpus} + int{!target.processes.empty()} + int{!target.threads.empty()} > 1) {
      throw BadOption("give only one of -p, -t and -a");
    }
    if (target.all_cpus && target.per_thread) throw BadOption("-a does not go with --per-thread");
    if (options_.events.frequency != 0 && options_.events.period != 0) throw BadOption("-F does not go with -c");
    if (options_.events.names.empty() && (options_.events.frequency != 0 || options_.events.call_chains)) {
      throw BadOption(
          "-F and -g are for samples, so add -e cpu-clock or -e cycles; a trace has all calls in it anyway");
    }
    if (!(snapshots.sample_seconds > 0)) throw BadOption("--keep must be positive");
    std::error_code unknown;
    options_.uses_standard_output = output_ == "-" || std::filesystem::equivalent(output_, "/dev/stdout", unknown);
    if (options_.uses_standard_output && isatty(STDOUT_FILENO) != 0) throw BadOption("name the recording with -o FILE");
    if (bundle_ && (output_ == "-" || std::filesystem::is_other(output_, unknown))) {
      throw BadOption("--bundle needs the recording in a file");
    }
    snapshots.enabled |= !snapshots.functions.empty() || snapshots.most_triggers != 0;
    options_.choose_functions = choose_live_functions;
  }

  /// `status` gets the program's.
  recorder::RecordSummary record(int& status) const {
    recorder::Recorder recorder(options_);
    const RecordingDestination destination(output_, recorder.has_kcore());
    const recorder::RingSizes rings = recorder.ring_sizes();
    for (const std::string& note : recorder.notes()) complain(note);
    if (recorder.has_kcore() && destination.output().kcore_folder.empty()) {
      complain("a pipe cannot hold the kernel's code, so decode it on this machine before it restarts");
    }
    if (recorder.has_trace()) {
      complain(fmt::format("each buffer {} {} of trace", options_.snapshots.enabled ? "keeps the last" : "holds",
                           amount_text(rings.aux)));
    }
    if (options_.snapshots.enabled) complain(fmt::format("for a snapshot at any time: kill -USR2 {}", getpid()));

    recorder::RecordSummary summary;
    try {
      summary = recorder.run(destination.output());
    } catch (const std::system_error& error) {
      throw std::runtime_error(fmt::format("cannot write {}: {}", output_, error.code().message()));
    }
    tell_losses(summary.lost, rings);
    tell_summary(summary, recorder.has_trace());
    if (recorder.program_runs()) complain(fmt::format("waiting for {} to end", options_.target.program.front()));
    status = recorder.wait_for_program();
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGTERM) {
      complain(fmt::format("{} was ended by a signal: {}{}", options_.target.program.front(),
                           strsignal(WTERMSIG(status)),
                           summary.trace_bytes != 0 ? "; to see how: ptdecode history " + output_ : ""));
    }
    return summary;
  }

  void tell_summary(const recorder::RecordSummary& summary, bool has_trace) const {
    const std::string name = output_ == "-" ? "the output" : output_;
    if (summary.write_error != 0) {
      return complain(fmt::format("cannot write {}: {}; recording has stopped, and its first {} can be decoded", name,
                                  std::strerror(summary.write_error), amount_text(summary.file_bytes)));
    }
    std::vector<std::string> contents;
    if (has_trace)
      contents.push_back(summary.trace_bytes != 0 ? amount_text(summary.trace_bytes) + " of trace" : "no trace");
    if (!has_trace || summary.samples > summary.calls)
      contents.push_back(counted(summary.samples - summary.calls, "sample"));
    const std::string triggers = options_.snapshots.enabled ? " before " + counted(summary.triggers, "trigger") : "";
    if (!options_.snapshots.functions.empty() && summary.calls == 0) {
      complain(fmt::format("{} was never called", fmt::join(options_.snapshots.functions, " or ")));
    }
    if (summary.trigger_delay != 0) {
      complain(
          fmt::format("the trace went on for up to {} us after the call; if that has overwritten it, use a larger -m",
                      summary.trigger_delay / 1000 + 1));
    }
    complain(fmt::format("wrote {} ({}): {}{}", name, amount_text(summary.file_bytes), fmt::join(contents, " and "),
                         triggers));
  }

  static void tell_losses(const recorder::Losses& lost, const recorder::RingSizes& rings) {
    constexpr std::uint64_t kGrowth = 4;
    if (lost.records != 0) {
      complain(fmt::format("lost {} because a buffer was full; record with a larger one (-m {}), or a lower -F",
                           counted(lost.records, "record"), ring_size_text(kGrowth * rings.data)));
    }
    if (lost.trace_stretches != 0) {
      complain(
          fmt::format("lost trace {} because a buffer was full; record with a larger one (-m ,{}), onto a faster "
                      "disk, or less of it (--snapshot, --filter)",
                      counted(lost.trace_stretches, "time"), ring_size_text(kGrowth * rings.aux)));
    }
    if (lost.partial_traces != 0) {
      complain(fmt::format("the hardware left gaps in the trace {}; some cpus do so while they host a virtual machine",
                           counted(lost.partial_traces, "time")));
    }
    if (lost.throttles != 0) {
      complain(fmt::format("the kernel paused sampling {} because it took too long; use a lower -F or a higher -c",
                           counted(lost.throttles, "time")));
    }
    if (lost.threads != 0) {
      complain(fmt::format("{} that started later got no buffer, and {} not recorded; attach with -p once all run",
                           counted(lost.threads, "thread"), lost.threads == 1 ? "was" : "were"));
    }
  }

  recorder::RecordOptions options_;
  std::string output_;
  bool bundle_ = false;
  ProbeRecording probe_;
  std::string local_option_;  ///< one that was given, and means nothing for a probe
};

const Registration kRecord("record", "Record a trace or samples, with a flight recorder", make_command<MakeRecording>);

}  // namespace
}  // namespace ptdecode::tools

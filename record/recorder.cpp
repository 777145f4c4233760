#include "record/recorder.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <system_error>

#include "ptdecode/errors.h"
#include "record/collector.h"
#include "record/event_syntax.h"
#include "record/preamble.h"
#include "record/program.h"
#include "record/signals.h"

namespace ptdecode::recorder {
namespace {

/// The rings are drained at least this often, which is as much as a killed recorder loses.
constexpr std::chrono::milliseconds kBatchInterval(100);

void sort_uniquely(std::vector<i32>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

std::vector<i32> processes_named_by(const TargetOptions& target) {
  std::vector<i32> processes;
  for (const std::vector<int>* ids : {&target.processes, &target.threads}) {
    for (const i32 id : *ids) {
      processes.push_back(describe_thread(id).pid);
      if (processes.back() != -1) continue;
      throw Refusal(fmt::format("there is no {} {}", ids == &target.threads ? "thread" : "process", id));
    }
  }
  sort_uniquely(processes);
  return processes;
}

/// Each thread takes a descriptor for each event and cpu.
void allow_all_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

class Recorder::Impl {
 public:
  explicit Impl(const RecordOptions& options) : options_(options) {
    const TargetOptions& target = options.target;
    const std::string path = target.program.empty() ? "" : find_program(target.program.front());
    if (!target.attaches() && changes_identity(path)) {
      throw Refusal(path +
                    " is set-user-id or set-group-id, and the kernel stops recording at such a program; run "
                    "the recorder as its owner");
    }
    processes_ = processes_named_by(target);
    abilities_ = KernelAbilities::probe();
    plan_ = plan_events(Host(), options, abilities_);
    // Intel PT needs perf's own clock, which a JIT compiler can only get at through the TSC.
    if (plan_.unit && plan_.unit->name == "intel_pt") setenv("JITDUMP_USE_ARCH_TIMESTAMP", "1", 1);
    if (!path.empty()) {
      program_.emplace(Program::Setting{path, target.program, signals_.earlier_mask(), options.uses_standard_output});
      if (!target.attaches()) processes_ = {program_->pid()};
    }
    // Neither of these is passed on to the program. A trace fills its ring within milliseconds, so a recorder that may
    // go first does.
    allow_all_descriptors();
    if (plan_.unit) setpriority(PRIO_PROCESS, 0, -NZERO);
    add_functions();
    open_events();
    look_at_kernel();
  }

  const EventPlan& plan() const { return plan_; }
  bool has_kcore() const { return plan_.needs_kcore && kernel_ && kernel_->can_read_code(); }
  RingSizes ring_sizes() const { return rings_->sizes(); }
  bool program_runs() { return program_ && !program_->status(); }

  RecordSummary run(const RecordOutput& output) {
    RecordingFile file(output, rings_->events(), machine_features(Host()), !plan_.snapshots);
    BuildIdList build_ids;
    start(output, file, build_ids);

    RecordSummary summary;
    Collector collector(plan_, options_.snapshots, abilities_.clock, *rings_, file, build_ids, summary);
    try {
      const bool requested = collect_until_end(collector);
      rings_->disable_all();
      collector.finish(requested);
      file.finish(build_ids.entries());
    } catch (const std::system_error& error) {
      summary.write_error = error.code().value();
    }
    summary.file_bytes = file.size();
    rings_.reset();
    return summary;
  }

  int wait_for_program() {
    while (program_runs()) {
      signals_.wait();
      take_signals();
    }
    return program_ ? *program_->status() : 0;
  }

 private:
  struct Requests {
    bool snapshot = false;
    bool end = false;
  };

  void add_functions() {
    if (options_.events.filters.empty() && options_.snapshots.functions.empty()) return;
    if (processes_.size() > 1) throw BadOption("functions can be named in only one process at a time");
    if (processes_.empty() && !plan_.sees_kernel) {
      throw BadOption("when all cpus are recorded, only functions of the kernel can be named, and it must be recorded");
    }
    if (!options_.target.attaches()) program_->run_to_entry();
    const auto find = [&](const std::vector<std::string>& patterns) {
      return find_live_functions(patterns, processes_.empty() ? -1 : processes_.front(), plan_.sees_kernel,
                                 options_.choose_functions);
    };
    plan_.add_filters(find(options_.events.filters));
    plan_.add_triggers(find(options_.snapshots.functions), abilities_);
  }

  bool starts_at_exec() const { return !options_.target.attaches() && !program_->is_at_entry(); }

  TargetThreads list_threads() const {
    if (options_.target.all_cpus) return {{-1}, {-1}};
    TargetThreads threads{.recorded = options_.target.threads, .start_at_exec = starts_at_exec()};
    for (const i32 pid : processes_) std::ranges::copy(threads_of(pid), std::back_inserter(threads.watched));
    if (threads.watched.empty()) throw Refusal("the process has ended");
    if (threads.recorded.empty()) threads.recorded = threads.watched;
    sort_uniquely(threads.recorded);
    sort_uniquely(threads.watched);
    return threads;
  }

  // A thread that starts meanwhile inherits the events of some cpus only. Opening the others for it could record it
  // twice, so all start again.
  void open_events() {
    constexpr int kAttempts = 4;
    for (int attempt = 1;; ++attempt) {
      const TargetThreads threads = list_threads();
      rings_.reset();
      rings_ = open_rings(plan_, threads, options_.rings);
      if (std::ranges::includes(threads.watched, list_threads().watched)) break;
      if (attempt < kAttempts) continue;
      plan_.notes.emplace_back("threads kept starting while the recorder attached, and those may be left out");
      break;
    }
    rings_->wake_on(signals_.descriptor());
  }

  void look_at_kernel() {
    if (!plan_.sees_kernel) return;
    kernel_.emplace();
    if (kernel_->parts().empty()) {
      plan_.notes.emplace_back(
          "the kernel hides its addresses, so its code will have no names and cannot be decoded; run as root, with "
          "kernel.kptr_restrict below 2");
    } else if (plan_.needs_kcore && !kernel_->can_read_code()) {
      plan_.notes.emplace_back(
          "/proc/kcore cannot be read, so the kernel's code is not saved; that takes root, and a kernel with "
          "CONFIG_PROC_KCORE that is not locked down");
    }
  }

  // The sideband starts first, so that nothing changes unseen while the present state is written down.
  void start(const RecordOutput& output, RecordingFile& file, BuildIdList& build_ids) {
    using enum PlannedEvent::Role;
    rings_->enable({Sideband, KernelCode});
    if (has_kcore() && !output.kcore_folder.empty()) kernel_->save(output.kcore_folder);
    cache_vdso();

    const auto sideband = std::ranges::find(plan_.events, Sideband, &PlannedEvent::role);
    Preamble preamble(rings_->events()[sideband - plan_.events.begin()]);
    preamble.add_settings(plan_, *rings_, abilities_.clock);
    if (kernel_) preamble.add_kernel(*kernel_);
    kernel_.reset();
    if (starts_at_exec()) {
      preamble.add_threads(program_->pid());  // its mappings are still ours
    } else {
      for (const i32 pid : options_.target.all_cpus ? all_processes() : processes_) {
        preamble.add_threads(pid);
        preamble.add_mappings(pid, build_ids);
      }
    }
    file.add_records(preamble.bytes());
    file.end_batch();

    if (!starts_at_exec()) rings_->enable({Trace, Samples, Trigger});
    if (program_) program_->start();
  }

  Requests take_signals() {
    Requests requests;
    while (const std::optional<SignalQueue::Arrival> signal = signals_.take()) {
      if (signal->number == SIGCHLD) continue;
      if (signal->number == SIGUSR2) {
        requests.snapshot = true;
        continue;
      }
      requests.end = true;
      if (program_ && !signal->from_terminal) program_->send(signal->number);
    }
    return requests;
  }

  bool was_killed() { return program_ && program_->status() && WIFSIGNALED(*program_->status()); }

  /// Returns whether the end is one that deserves a snapshot in any case.
  bool collect_until_end(Collector& collector) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point begin = Clock::now();
    const auto milliseconds_left = [&] {
      const std::chrono::duration<double> spent = Clock::now() - begin;
      return options_.seconds == 0 ? double{kBatchInterval.count()} : (options_.seconds - spent.count()) * 1000;
    };
    for (Clock::time_point revived = begin;;) {
      rings_->wait(static_cast<int>(std::clamp<double>(milliseconds_left() + 1, 0, kBatchInterval.count())));
      const Requests requests = take_signals();
      // The events of a program end a moment before it does, and only its status tells of a fatal signal.
      const bool has_ended =
          (program_ && program_->status()) || (options_.target.attaches() && rings_->target_has_ended());
      if (has_ended) return requests.snapshot || (!requests.end && was_killed());
      if (requests.end || milliseconds_left() <= 0) return requests.snapshot;

      collector.collect(requests.snapshot);
      if (collector.has_enough_triggers()) return false;
      if (Clock::now() - revived < kBatchInterval) continue;
      collector.revive_trace();
      revived = Clock::now();
    }
  }

  const RecordOptions options_;
  SignalQueue signals_;
  KernelAbilities abilities_;
  EventPlan plan_;
  std::vector<i32> processes_;  ///< those that are recorded; none if all cpus are
  std::optional<Program> program_;
  std::unique_ptr<EventRings> rings_;
  std::optional<LiveKernel> kernel_;
};

Recorder::Recorder(const RecordOptions& options) : impl_(std::make_unique<Impl>(options)) {}
Recorder::~Recorder() = default;

const std::vector<std::string>& Recorder::notes() const { return impl_->plan().notes; }
bool Recorder::has_trace() const { return impl_->plan().unit.has_value(); }
bool Recorder::has_kcore() const { return impl_->has_kcore(); }
RingSizes Recorder::ring_sizes() const { return impl_->ring_sizes(); }
RecordSummary Recorder::run(const RecordOutput& output) { return impl_->run(output); }
bool Recorder::program_runs() { return impl_->program_runs(); }
int Recorder::wait_for_program() { return impl_->wait_for_program(); }

std::vector<std::string> working_events() {
  std::vector<std::string> names;
  for (const char* name : {"cycles", "cpu-clock"}) {
    perf_event_attr attr = dummy_attr();
    attr.type = generic_attr(name).type;
    attr.config = generic_attr(name).config;
    attr.sample_period = 1 << 20;
    if (open_event(attr, 0, -1).get() >= 0) names.emplace_back(name);
  }
  return names;
}

}  // namespace ptdecode::recorder

#include "analysis/cursor/thread_log.h"

#include <algorithm>
#include <set>

namespace ptdecode {
namespace {

// Without leading underscores.
constexpr std::string_view kRaisers[] = {"abort",    "raise",    "gsignal",           "pthread_kill",
                                         "GI_abort", "GI_raise", "runtime.raise.abi0"};
constexpr std::string_view kExiters[] = {"exit", "Exit", "GI_exit", "GI__exit", "runtime.exit.abi0"};

bool is_among(std::span<const std::string_view> names, std::string_view function) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return std::ranges::count(names, function) != 0;
}

/// Tells whether the trace must have all that a thread ran before its EXIT record.
class TraceCoverage {
 public:
  explicit TraceCoverage(const Session& session) : data_(session.data()), traits_(session.traits({})) {
    for (const AuxBuffer& buffer : data_.aux_buffers()) {
      last_offset_ = std::max(last_offset_, buffer.file_offset);
      if (traits_.timed && traits_.has_clock && buffer.reference != 0)
        last_time_ = std::max(last_time_, traits_.conversion.to_ns(buffer.reference));
    }
    for (size_t number = 0; number < data_.record_count(); ++number) {
      if (data_.record_type(number) == PERF_RECORD_AUX && is_truncated_aux(data_.record(number)))
        losses_.push_back(number);
    }
  }

  bool reaches(size_t exit, const ThreadLog& log) const {
    // A snapshot may have been taken long before the recording ended.
    const Record record = data_.record(exit);
    if (last_time_ != 0 && record.time != 0 ? last_time_ < record.time : last_offset_ < record.file_offset)
      return false;
    const auto later = std::ranges::lower_bound(losses_, exit);
    return later == losses_.begin() || (log.time != 0 && data_.record_time(later[-1]) < log.time) || !log.interrupted;
  }

 private:
  const PerfData& data_;
  TraceTraits traits_;
  u64 last_offset_ = 0;
  u64 last_time_ = 0;           ///< at which trace was collected; 0 if unknown
  std::vector<size_t> losses_;  ///< the records that tell of one
};

}  // namespace

const ThreadLog& ThreadLogs::operator[](ThreadKey key) const {
  static const ThreadLog kEmpty;
  const auto found = by_key.find(key);
  return found != by_key.end() ? found->second : kEmpty;
}

ThreadLogger::ThreadLogger(Session& session, const FunctionNames& names, ThreadLogs logs)
    : names_(names),
      blocks_(session.blocks().blocks()),
      traits_(session.traits({})),
      kernel_start_(session.timeline().kernel_start()),
      logs_(std::move(logs)) {}

void ThreadLogger::leave(const Stack& stack, bool whole) {
  const FunctionId function = stack.top().function;
  logs_.functions = std::max(logs_.functions, function + 1);
  if (whole) return;
  // If the thread goes on after all, its next instruction clears these.
  ThreadLog& log = logs_.by_key[stack.thread().key];
  if (log.raises || log.exits) return;  // the innermost counts
  log.raises = is_among(kRaisers, names_[function].name);
  log.exits = is_among(kExiters, names_[function].name);
}

void ThreadLogger::took(const Step& step, const Stack* stack) {
  const Task& task = step.stretch.layout->task();
  const ThreadKey key = thread_key(task, step.cpu);
  if (recent_ == nullptr || recent_key_ != key) recent_ = &logs_.by_key[recent_key_ = key];
  ThreadLog& log = *recent_;
  ++log.steps;
  if (step.kind == Step::Kind::Edges) {
    if (step.stretch.begin == step.stretch.end) return;
    log.task = task;
    log.instructions = stack->thread().instructions;
    if (traits_.timed) log.time = stack->thread().now;
    return take_edges(step, log);
  }
  const Mark& mark = *step.mark;
  if (mark.kind == MarkKind::Branch && (mark.flags & kAsync) != 0 && mark.ip < kernel_start_) log.interrupted = true;
  if (mark.kind == MarkKind::Error && !traits_.is_harmless(mark)) log.lost = true;
}

void ThreadLogger::take_edges(const Step& step, ThreadLog& log) const {
  u64 end = log.instructions;
  for (const Edge* edge = step.stretch.end; edge != step.stretch.begin; end -= blocks_[*edge].count) {
    if (step.stretch.layout->address(blocks_[*--edge]) >= kernel_start_) continue;
    log.user_end = end;
    log.interrupted = log.lost = log.raises = log.exits = false;
    return;
  }
}

std::vector<CursorThread> describe_threads(const Session& session, const ThreadLogs& logs, u64 until) {
  using enum CursorThread::End;
  std::set<i32> ended_processes;
  for (const auto& [key, log] : logs.by_key) {
    if ((log.raises || log.exits) && !log.interrupted) ended_processes.insert(log.task.pid);
  }
  const bool timed = session.traits({}).timed;
  const TraceCoverage coverage(session);
  std::vector<CursorThread> threads;
  for (const auto& [key, log] : logs.by_key) {
    if (log.instructions == 0) continue;
    const Task& task = log.task;
    CursorThread& thread = threads.emplace_back(
        CursorThread{key, task.pid, task.tid, comm_of(task), log.instructions, log.user_end, log.time});
    const std::optional<u64> exit = task.tid > 0 ? session.timeline().exit_record(task.tid) : std::nullopt;
    if (exit && timed) thread.exit_time = session.data().record_time(*exit);
    if (!exit || log.lost || thread.exit_time > until || !coverage.reaches(*exit, log)) continue;
    if (log.interrupted) {
      thread.end = ended_processes.contains(task.pid) ? WithProcess : Interrupted;
    } else {
      thread.end = log.raises ? Raised : Exited;
    }
  }
  return threads;
}

}  // namespace ptdecode

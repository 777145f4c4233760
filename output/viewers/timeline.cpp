// Turns calls into the slices of a timeline. A slice is begun only when it is known to be long enough, which is when
// it or one of its callees ends, so nothing is held back but the stacks themselves.
#include <fmt/core.h>

#include <stdexcept>

#include "analysis/calls/thread_events.h"
#include "output/viewers/writers.h"

namespace ptdecode {
namespace viewers {
namespace {

// Above any real thread id, for the idle and the unknown thread of each cpu.
constexpr i32 kSpareIds = 1 << 30;

/// The least time over which IPC is shown, in nanoseconds.
constexpr u64 kIpcPeriod = 1000;

class TimelineObserver final : public StackObserver {
 public:
  TimelineObserver(Session& session, const FunctionNames& functions, const TimelineOptions& options,
                   const TextSink& sink)
      : functions_(functions),
        timed_(session.traits({}).timed),
        options_(options),
        sink_(sink),
        finder_(session, has_cycles(session) ? std::max(kIpcPeriod, options.min_duration) : 0,
                [this](const TracedThread& thread, const ThreadEvent& event) { show(thread, event); }) {
    start_file();
  }

  static bool has_cycles(const Session& session) {
    const TraceTraits traits = session.traits({});
    return traits.cycle_accurate || traits.cycle_counts;
  }

  void took(const Step& step, const Stack* stack) { finder_.took(step, stack); }

  void leave(const Stack& stack, bool /*whole*/) override {
    if (!stack.running() || (timed_ && stack.thread().now == 0)) return;
    Row& row = row_of(stack.thread());
    const bool begun = row.depth == stack.depth();
    if (!begun && !qualifies(stack, stack.top())) return;
    if (functions_[stack.top().function].shown) count_event();
    begin_frames(row, stack, stack.depth());
    --row.depth;
    if (functions_[stack.top().function].shown) end(row, stack.thread().now);
  }

  void pause(const Stack& stack) override {
    Row& row = row_of(stack.thread());
    size_t depth = stack.depth();
    while (depth > row.depth && !qualifies(stack, stack.frames()[depth - 1])) --depth;
    if (depth > row.depth) count_event();
    begin_frames(row, stack, depth);
    end_all(row, stack.thread().now);
  }

  void error(const TracedThread& thread, ErrorCode code) override {
    count_event();
    Row& row = row_of(thread);
    describe(row, thread);
    encoder_->instant(row.track, row.time = std::max(row.time, thread.now), ptdecode::describe(code));
  }

  void finish_file() {
    for (Row& row : rows_) {
      end_all(row, row.time);
      row.described.reset();
    }
    encoder_->finish();
    flush();
  }

 private:
  struct Row {
    Track track;
    std::optional<Task> described;
    size_t depth = 0;  ///< the frames of the thread's stack that have been begun, if they are shown
    size_t open = 0;   ///< the slices of those
    u64 time = 0;      ///< of the last event
  };

  /// It leaves the row's time alone, because slices that began before it may be yet to come.
  void show(const TracedThread& thread, const ThreadEvent& event) {
    using Kind = ThreadEvent::Kind;
    if (event.kind > Kind::Ptwrite) return;
    if (event.kind == Kind::Ptwrite) count_event();
    Row& row = row_of(thread);
    describe(row, thread);
    const auto value = static_cast<double>(event.value);
    if (event.kind == Kind::Ptwrite) {
      encoder_->instant(row.track, event.time, fmt::format("ptwrite {:#x}", event.value).c_str());
    } else if (event.kind == Kind::Ipc) {
      encoder_->set(row.track, event.time, ThreadCounter::Ipc, value / static_cast<double>(event.cycles));
    } else if (event.kind == Kind::Frequency) {
      encoder_->set(row.track, event.time, ThreadCounter::Megahertz, value / 1000);
    } else {
      encoder_->set(row.track, event.time, ThreadCounter::Cpu, value);
    }
    if (out_.size() >= kPieceSize) flush();
  }

  Row& row_of(const TracedThread& thread) {
    if (thread.index >= rows_.size()) rows_.resize(thread.index + 1);
    return rows_[thread.index];
  }

  static u64 start_of(const Stack& stack, const Frame& frame) {
    return std::max({frame.wall, stack.running_since(), stack.thread().first});
  }

  bool qualifies(const Stack& stack, const Frame& frame) const {
    return functions_[frame.function].shown &&
           (stack.thread().now - start_of(stack, frame) >= options_.min_duration || frame.function == kLostTrace);
  }

  void describe(Row& row, const TracedThread& thread) {
    const Task& task = thread.task;
    if (row.described && row.described->comm == task.comm) return;
    row.described = task;
    row.track = {thread.index, task.pid > 0 ? task.pid : task.tid, task.tid, comm_of(task)};
    if (task.machine != kHost) {  // its ids may also be those of a thread of the host
      row.track = {thread.index, kSpareIds + task.machine, kSpareIds + static_cast<i32>(thread.index),
                   "guest " + comm_of(task)};
    } else if (task.tid <= 0) {
      row.track = {thread.index, kSpareIds, kSpareIds + static_cast<i32>(thread.index),
                   comm_of(task) + "/" + std::to_string(thread.cpu)};
    }
    encoder_->describe(row.track);
  }

  void begin_frames(Row& row, const Stack& stack, size_t depth) {
    for (; row.depth < depth; ++row.depth) {
      const Frame& frame = stack.frames()[row.depth];
      if (!functions_[frame.function].shown) continue;
      describe(row, stack.thread());
      row.time = std::max(row.time, start_of(stack, frame));
      encoder_->begin(row.track, row.time, frame.function);
      ++row.open;
    }
  }

  void end(Row& row, u64 time) {
    encoder_->end(row.track, row.time = std::max(row.time, time));
    --row.open;
  }

  void end_all(Row& row, u64 time) {
    while (row.open != 0) end(row, time);
    row.depth = 0;
  }

  void count_event() {
    if (options_.split != 0 && events_ == options_.split) {
      finish_file();
      options_.next_file();
      start_file();
    }
    ++events_;
    if (out_.size() >= kPieceSize) flush();
  }

  void start_file() {
    encoder_ =
        (options_.format == TimelineFormat::Chrome ? make_chrome_encoder : make_perfetto_encoder)(functions_, out_);
    events_ = 0;
    finder_.forget();
  }

  void flush() {
    sink_(out_);
    out_.clear();
  }

  const FunctionNames& functions_;
  bool timed_;
  const TimelineOptions& options_;
  const TextSink& sink_;
  ThreadEventFinder finder_;
  std::string out_;
  std::unique_ptr<TimelineEncoder> encoder_;
  std::vector<Row> rows_;  ///< by thread
  u64 events_ = 0;         ///< in this file
};

}  // namespace
}  // namespace viewers

void write_timeline(const Trace& trace, const TimelineOptions& options, const TextSink& sink) {
  if (options.split != 0 && !options.next_file) throw BadOption("a split timeline needs `next_file`");
  Session& session = session_of(trace);
  FunctionNames names(options.filter);
  StackTracker tracker(session, names, options.decode, options.filter,
                       {.inlines = options.inlines, .count_cycles = viewers::TimelineObserver::has_cycles(session)});
  if (!tracker.timed()) session.warn("the trace has no timestamps, so each instruction is shown as a nanosecond");
  viewers::TimelineObserver observer(session, names, options, sink);
  tracker.watch({&observer});
  while (advance(tracker, observer)) continue;
  observer.finish_file();
}

}  // namespace ptdecode

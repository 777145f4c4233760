#include "analysis/calls/step_observer.h"
#include "ptdecode/call_readers.h"

namespace ptdecode {
namespace {

class CallEventMaker final : public StackObserver {
 public:
  CallEventMaker(Trace trace, const CallReaderOptions& options)
      : trace_(std::move(trace)),
        names_(options.filter),
        tracker_(session_of(trace_), names_, options.decode, options.filter, {.inlines = options.inlines}) {
    if (!tracker_.timed()) session_of(trace_).warn("the trace has no timestamps, so times are counted in instructions");
    tracker_.watch({this});
  }

  std::span<const CallEvent> next_batch() {
    constexpr size_t kBatchSize = 2048;
    batch_.clear();
    while (!finished_ && batch_.size() < kBatchSize) finished_ = tracker_.advance() == nullptr;
    return batch_;
  }

  void enter(const Stack& stack) override {
    if (!stack.running() || !names_[stack.top().function].shown) return;
    entered_[stack].push_back(stack.depth());
    add(stack, CallEvent::Kind::Enter, stack.top().arrival != Arrival::Unseen);
  }

  void leave(const Stack& stack, bool whole) override {
    std::vector<size_t>& entered = entered_[stack];
    if (entered.empty() || entered.back() != stack.depth()) return;
    entered.pop_back();
    add(stack, CallEvent::Kind::Leave, whole);
  }

 private:
  void add(const Stack& stack, CallEvent::Kind kind, bool seen) {
    const Frame& frame = stack.top();
    const TracedThread& thread = stack.thread();
    const FunctionInfo& function = names_[frame.function];
    const auto flag = [](bool set, CallEvent::Flag bit) { return set ? static_cast<int>(bit) : 0; };
    const int flags = flag(frame.arrival == Arrival::Jumped && !is_inlined(frame), CallEvent::kTailCall) |
                      flag(is_inlined(frame), CallEvent::kInlined) | flag(!seen, CallEvent::kUnseen) |
                      flag(is_absence(frame), CallEvent::kAbsence);
    batch_.push_back({kind, static_cast<u8>(flags), thread.cpu, thread.task.pid, thread.task.tid, stack.id(),
                      static_cast<u32>(stack.depth()), thread.now, thread.instructions, function.name,
                      function.binary});
  }

  Trace trace_;
  FunctionNames names_;
  StackTracker tracker_;
  PerStack<std::vector<size_t>> entered_;  ///< the depths of the frames that have had an Enter
  std::vector<CallEvent> batch_;
  bool finished_ = false;
};

}  // namespace

struct CallEvents::Impl {
  Impl(const Trace& trace, const CallReaderOptions& options) : maker(trace, options) {}

  CallEventMaker maker;
};

CallEvents::CallEvents(const Trace& trace, const CallReaderOptions& options)
    : impl_(std::make_unique<Impl>(trace, options)) {}
CallEvents::CallEvents(CallEvents&& other) noexcept = default;
CallEvents& CallEvents::operator=(CallEvents&& other) noexcept = default;
CallEvents::~CallEvents() = default;

std::span<const CallEvent> CallEvents::next_batch() { return impl_->maker.next_batch(); }

}  // namespace ptdecode

#include "analysis/calls/call_recorder.h"

#include <stdexcept>

namespace ptdecode {
namespace {

constexpr size_t kRecordWindow = 4096;
constexpr size_t kRecordBatch = 2048;

}  // namespace

CallRecorder::CallRecorder(Session& session, const CallReaderOptions& options, StepObserver* also)
    : options_(options),
      also_(also),
      names_(options.filter),
      tracker_(session, names_, options.decode, options.filter, {.inlines = options.inlines}),
      numbers_(names_, session.traits({})) {
  if (!timed()) session.warn("the trace has no timestamps, so durations are counted in instructions");
  std::vector<StackObserver*> observers{this};
  if (also != nullptr) observers.push_back(also);
  tracker_.watch(std::move(observers));
}

std::span<const CallRecord> CallRecorder::next_batch() {
  batch_.clear();
  while (!finished_ && batch_.size() < kRecordBatch) {
    finished_ = !advance(tracker_, *this);
    if (finished_) numbers_.settle_all([this](u64 serial, u64 number) { set_number(serial, number); });
    release(finished_ ? 0 : kRecordWindow);
  }
  return batch_;
}

void CallRecorder::enter(const Stack& stack) {
  const Frame& frame = stack.top();
  if (!frame.entered || is_absence(frame) || !names_[frame.function].shown) return;
  if (frame.arrival == Arrival::Unseen) return numbers_.add(frame, 0);
  std::vector<OpenRecord>& open = open_[stack];
  const TracedThread& thread = stack.thread();
  const u64 serial = window_start_ + window_.size();
  window_.push_back({{.serial = serial,
                      .parent = open.empty() ? 0 : open.back().serial,
                      .start = frame.wall,
                      .function = frame.function,
                      .cpu = thread.cpu,
                      .pid = thread.task.pid,
                      .tid = thread.task.tid,
                      .inlined = is_inlined(frame)}});
  open.push_back({serial, stack.depth(), stack.absences()});
  numbers_.add(frame, serial);
}

void CallRecorder::leave(const Stack& stack, bool whole) {
  std::vector<OpenRecord>& open = open_[stack];
  if (open.empty() || open.back().depth != stack.depth()) return;
  const OpenRecord& call = open.back();
  const bool in_window = call.serial >= window_start_;
  if (in_window) window_[call.serial - window_start_].ended = true;
  CallRecord& record = in_window ? window_[call.serial - window_start_].record
                                 : batch_.emplace_back(long_calls_.extract(call.serial).mapped());
  const auto absent = [&](Absence kind) { return stack.absences()[kind] - call.absences[kind]; };
  record.duration = stack.total().time;
  record.self = stack.self().time;
  record.untraced = absent(kUntraced);
  record.off_cpu = absent(kOffCpu);
  record.lost = absent(kLostTrace);
  record.instructions = stack.total().instructions;
  record.whole = whole;
  open.pop_back();
}

void CallRecorder::took(const Step& step, const Stack* stack) {
  numbers_.settle(step, [this](u64 serial, u64 number) { set_number(serial, number); });
  if (also_ != nullptr) also_->took(step, stack);
}

void CallRecorder::set_number(u64 serial, u64 number) {
  if (serial != 0) window_[serial - window_start_].record.number = number;
}

void CallRecorder::release(size_t window_size) {
  for (; window_.size() > window_size && window_.front().record.number != 0; window_.pop_front(), ++window_start_) {
    const Pending& first = window_.front();
    if (first.ended) {
      batch_.push_back(first.record);
    } else {
      long_calls_.emplace(first.record.serial, first.record);
    }
  }
}

struct CallRecords::Impl {
  Impl(Trace opened, const CallReaderOptions& options)
      : trace(std::move(opened)), recorder(session_of(trace), options) {}

  const FunctionInfo& function(u32 id) const {
    if (id >= recorder.names().size()) throw std::out_of_range("no record has had the function " + std::to_string(id));
    return recorder.names()[id];
  }

  Trace trace;
  CallRecorder recorder;
};

CallRecords::CallRecords(const Trace& trace, const CallReaderOptions& options)
    : impl_(std::make_unique<Impl>(trace, options)) {}
CallRecords::CallRecords(CallRecords&& other) noexcept = default;
CallRecords& CallRecords::operator=(CallRecords&& other) noexcept = default;
CallRecords::~CallRecords() = default;

std::span<const CallRecord> CallRecords::next_batch() { return impl_->recorder.next_batch(); }
std::string_view CallRecords::function_name(u32 function) const { return impl_->function(function).name; }
std::string_view CallRecords::binary_name(u32 function) const { return impl_->function(function).binary; }

}  // namespace ptdecode

#pragma once

#include <deque>

#include "analysis/calls/call_numbers.h"
#include "ptdecode/call_readers.h"

namespace ptdecode {

/// Makes a CallRecord of each call. A record is complete when its call has ended and its number is settled. Records
/// wait in a window, so that they mostly leave in order of their serials, which is what a database stores quickest.
class CallRecorder final : public StepObserver {
 public:
  /// `also`, if set, watches the same run.
  CallRecorder(Session& session, const CallReaderOptions& options, StepObserver* also = nullptr);

  /// As CallRecords::next_batch.
  std::span<const CallRecord> next_batch();

  bool timed() const { return tracker_.timed(); }
  const FunctionNames& names() const { return names_; }

  /// After the last batch: whether an inlined call of the function has the id FUNCTION#iN, and not FUNCTION#N.
  bool sets_inlined_apart(FunctionId function) const {
    return numbers_.sets_inlined_apart(names_[function].name, options_.decode);
  }

  void enter(const Stack& stack) override;
  void leave(const Stack& stack, bool whole) override;
  void took(const Step& step, const Stack* stack) override;

 private:
  struct Pending {
    CallRecord record;
    bool ended = false;
  };
  struct OpenRecord {
    u64 serial;
    size_t depth;
    std::array<u64, kAbsences> absences;
  };

  void set_number(u64 serial, u64 number);
  void release(size_t window_size);

  CallReaderOptions options_;
  StepObserver* also_;
  FunctionNames names_;
  StackTracker tracker_;
  CallNumbers<u64> numbers_;  ///< of serials; 0 for a call that the filters leave out
  PerStack<std::vector<OpenRecord>> open_;
  std::deque<Pending> window_;
  u64 window_start_ = 1;                            ///< the serial of its first
  std::unordered_map<u64, CallRecord> long_calls_;  ///< those that the window has passed before their end
  std::vector<CallRecord> batch_;
  bool finished_ = false;
};

}  // namespace ptdecode

#pragma once

#include "analysis/calls/kept_calls.h"

namespace ptdecode {

/// What all parts of one recording's measurement share.
struct TimerSetting {
  Session& session;
  const FunctionNames& names;
  const CallOptions& options;
  std::optional<SlowLimit> limit;  ///< if causes are wanted
  std::string recording;           ///< its path, if it is one of a set

  KeptCalls no_calls() const { return {options.top != 0 ? options.top : kListedCalls, limit}; }

  static constexpr size_t kListedCalls = 10;
};

/// Times intervals of stacks, which are calls or spans, and keeps those of interest.
class IntervalTimer : public StepObserver {
 public:
  KeptCalls& kept() { return kept_; }

  /// Must be called after the last step. See KeptCalls::locate.
  void locate(SourceTree& tree);

  void took(const Step& step, const Stack* stack) override {
    tick_ = step.time;
    if (log_ && stack != nullptr) log_->took(step, *stack);
  }

 protected:
  /// A stack's clocks at one end of an interval.
  struct Reading {
    Cost clock;
    std::array<u64, kAbsences> absences{};
    u64 wall = 0;
    u64 tick = 0;  ///< the trace's last reading before
  };

  explicit IntervalTimer(const TimerSetting& setting);

  /// The clocks as they were `earlier` ago.
  Reading read(const Stack& stack, const Cost& earlier = {}) const {
    return {stack.clock() - earlier, stack.absences(), stack.thread().now - earlier.time, tick_};
  }

  /// Counts the innermost open interval. If it is needed, gives it for the caller to complete and pass to
  /// `kept().keep`.
  std::pair<std::shared_ptr<KeptCall>, KeptCalls::Need> count(const Stack& stack, const Reading& start,
                                                              const Reading& end);

  const TimerSetting& setting_;
  TraceTraits traits_;
  std::optional<ChargeLog> log_;  ///< if causes are wanted

 private:
  KeptCalls kept_;
  u64 tick_ = 0;
};

}  // namespace ptdecode

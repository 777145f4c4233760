#pragma once

#include "analysis/calls/call_numbers.h"
#include "analysis/calls/function_choice.h"
#include "analysis/calls/interval_timer.h"

namespace ptdecode {

/// Times each call of the functions that CallOptions::function names.
class CallTimer final : public IntervalTimer {
 public:
  explicit CallTimer(const TimerSetting& setting)
      : IntervalTimer(setting),
        choice_(setting.session, setting.names, setting.options.function),
        numbers_(setting.names, traits_) {}

  const FunctionChoice& choice() const { return choice_; }

  /// Gives the kept calls their ids. Must be called after the last step.
  void assign_ids(const DecodeOptions& decode);

  void enter(const Stack& stack) override;
  void leave(const Stack& stack, bool whole) override;
  void graft(const Stack& stack, const Stack& later, FunctionId callee) override;
  void took(const Step& step, const Stack* stack) override;

 private:
  struct CalleeTime {
    FunctionId function = 0;
    u64 calls = 0;
    u64 time = 0;
  };
  struct OpenCall {
    size_t depth = 0;
    FunctionChoice::Fit fit = FunctionChoice::Fit::None;
    Reading start;
    std::shared_ptr<u64> number;
    size_t first_callee = 0;   ///< in `callees`
    u64 absent_at_callee = 0;  ///< the stack's absences when the current callee was entered
  };
  struct OpenCalls {
    std::vector<OpenCall> calls;
    std::vector<CalleeTime> callees;  ///< of all of them, the innermost's last
  };

  static CalleeTime& callee_time(OpenCalls& open, FunctionId function);
  void end_call(const Stack& stack, const OpenCalls& open);

  FunctionChoice choice_;
  CallNumbers<std::shared_ptr<u64>> numbers_;
  PerStack<OpenCalls> open_;
};

}  // namespace ptdecode

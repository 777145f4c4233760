#pragma once

#include "analysis/calls/interval_timer.h"
#include "analysis/calls/span_end.h"

namespace ptdecode {

/// Times the spans from CallOptions::from to CallOptions::to. A stack has at most one open: to reach the start again
/// begins the span anew, so a pass that misses the end does not lengthen the next.
class SpanTimer final : public IntervalTimer {
 public:
  /// Throws as SpanEnd does.
  explicit SpanTimer(const TimerSetting& setting)
      : IntervalTimer(setting),
        from_(setting.session, setting.options.from),
        to_(setting.session, setting.options.to) {}

  bool needs_inlines() const { return from_.is_inlined_function() || to_.is_inlined_function(); }

  /// `calls` counts the spans that began, and the other sums are of those that ended.
  const FunctionCalls& sums() const { return sums_; }

  void enter(const Stack& stack) override;
  void leave(const Stack& stack, bool whole) override;
  void finish(const Stack& stack) override { drop(stack); }
  void execute(const Stack& stack, const Layout& layout, Edge edge, unsigned first, unsigned count, u64 time) override;
  void took(const Step& step, const Stack* stack) override;

 private:
  /// Where a start was reached. A line has several statements, of which a pass reaches the lowest first.
  struct Pass {
    size_t depth = 0;
    u64 frame_start = 0;
    u64 address = 0;  ///< 0 for an entry or a PTWRITE
  };
  struct OpenSpan {
    Reading start;
    Pass pass;
    u32 interruptions = 0;
  };

  void reach(const Stack& stack, bool is_start, bool is_end, u64 address = 0, const Cost& earlier = {});
  void end_span(const Stack& stack, const Reading& start, const Reading& end);
  void drop(const Stack& stack);

  SpanEnd from_;
  SpanEnd to_;
  PerStack<std::optional<OpenSpan>> open_;
  FunctionCalls sums_;
};

}  // namespace ptdecode

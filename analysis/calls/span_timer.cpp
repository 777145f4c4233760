#include "analysis/calls/span_timer.h"

namespace ptdecode {

void SpanTimer::enter(const Stack& stack) {
  if (log_) log_->enter(stack);
  const Frame& frame = stack.top();
  if (!frame.entered || is_absence(frame)) return;
  reach(stack, from_.is_entry_of(setting_.names, frame.function), to_.is_entry_of(setting_.names, frame.function));
}

void SpanTimer::leave(const Stack& stack, bool /*whole*/) {
  if (log_) log_->leave(stack);
}

void SpanTimer::execute(const Stack& stack, const Layout& layout, Edge edge, unsigned first, unsigned count, u64 time) {
  if (!stack.running()) return;
  const u64 starts = from_.instructions_in(layout, edge) >> first;
  const u64 ends = to_.instructions_in(layout, edge) >> first;

  // The stack has been charged with all these instructions, but a span starts and ends before one of them.
  unsigned logged = 0;
  const auto time_before = [&](unsigned index) { return time * index / count; };
  const auto log_before = [&](unsigned index) {
    if (stack.trail().wanted && index != logged)
      stack.trail().add(edge.block(), first + logged, index - logged, time_before(index) - time_before(logged));
    logged = index;
  };
  for (unsigned index = 0; index < count && (starts | ends) >> index != 0; ++index) {
    if (((starts | ends) >> index & 1) == 0) continue;
    log_before(index);
    const Block& block = setting_.session.blocks().blocks()[edge];
    reach(stack, (starts >> index & 1) != 0, (ends >> index & 1) != 0,
          layout.address(block) + block.start_of(first + index), {count - index, time - time_before(index)});
  }
  log_before(count);
}

void SpanTimer::took(const Step& step, const Stack* stack) {
  IntervalTimer::took(step, stack);
  if (stack == nullptr || stack->depth() == 0 || step.kind != Step::Kind::Mark) return;
  const Mark& mark = *step.mark;
  if (mark.kind == MarkKind::Ptwrite) reach(*stack, from_.is_ptwrite(mark.payload), to_.is_ptwrite(mark.payload));
}

void SpanTimer::reach(const Stack& stack, bool is_start, bool is_end, u64 address, const Cost& earlier) {
  if (!(is_start || is_end) || !stack.running()) return;
  std::optional<OpenSpan>& open = open_[stack];
  const size_t depth = stack.top().host + 1;
  const Pass pass{depth, stack.frames()[depth - 1].start.instructions, address};
  const bool is_same_pass = open && open->pass.depth == pass.depth && open->pass.frame_start == pass.frame_start &&
                            open->pass.address != 0 && open->pass.address < pass.address;
  if (is_start && is_same_pass) return;

  const Reading now = read(stack, earlier);
  if (open && is_end && open->interruptions == stack.interruptions()) end_span(stack, open->start, now);
  drop(stack);
  if (!is_start) return;
  ++sums_.calls;
  open = {now, pass, stack.interruptions()};
  if (log_) log_->open(stack);
}

void SpanTimer::end_span(const Stack& stack, const Reading& start, const Reading& end) {
  const Cost cost = end.clock - start.clock;
  u64 traced = cost.time;
  for (size_t kind = 0; kind < kAbsences; ++kind) traced -= end.absences[kind] - start.absences[kind];
  sums_.instructions += cost.instructions;
  sums_.self += traced;
  sums_.total += cost.time;
  const std::shared_ptr<KeptCall> span = count(stack, start, end).first;
  if (!span) return;
  span->call.self = traced;
  kept().keep(span);
}

void SpanTimer::drop(const Stack& stack) {
  if (std::exchange(open_[stack], std::nullopt) && log_) log_->close(stack);
}

}  // namespace ptdecode

#include "analysis/cut/chosen_trace.h"

#include "ptdecode/errors.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

/// A step's place in the trace is known only as closely as its chunk's.
constexpr u64 kCutChunkBytes = 4096;

/// Finds in each queue the first and the last flow that have a chosen step.
class FlowChooser {
 public:
  struct QueueChoice {
    u64 begin = kNever;  ///< the chosen bytes of the queue
    u64 end = 0;
    u64 position = 0;  ///< where the current flow starts

    /// If the decoder is lost after an error: where that flow started, and the time then.
    std::optional<std::pair<u64, u64>> lost_since;
  };

  FlowChooser(Session& session, const DecodeOptions& decode, const SampleFilter& filter, const FlowCursor& cursor)
      : decode_(decode),
        filter_(filter),
        traits_(cursor.traits()),
        blocks_(session.blocks().blocks()),
        symbolizer_(session.timeline()),
        queues_(cursor.queue_count()) {}

  void take(const Step& step) {
    QueueChoice& queue = queues_[step.queue];
    const bool is_mark = step.kind == Step::Kind::Mark;
    if (is_chosen(step)) choose(queue, step, queue.position);
    if (queue.lost_since && may_hide_chosen(queue.lost_since->second, step))
      choose(queue, step, queue.lost_since->first);
    if (!is_mark) queue.lost_since.reset();
    if (is_mark && step.mark->kind == MarkKind::Error) queue.lost_since = {queue.position, step.time};
    if (is_mark && step.mark->kind == MarkKind::End) queue.position += (*step.flow)->trace_bytes;
  }

  const std::vector<QueueChoice>& queues() const { return queues_; }
  TickSpan ticks() const { return ticks_; }

 private:
  void choose(QueueChoice& queue, const Step& step, u64 from) {
    queue.begin = std::min(queue.begin, from);
    queue.end = queue.position + (*step.flow)->trace_bytes;
    ticks_.add({step.time, step.time});
  }

  bool is_chosen(const Step& step) {
    const Layout& layout = *step.stretch.layout;
    if (!selects(decode_, traits_, step) || !filter_.passes_task(layout.task())) return false;
    if (step.kind == Step::Kind::Mark) {
      return step.mark->kind != MarkKind::Context && step.mark->kind != MarkKind::End &&
             filter_.passes(symbolizer_, layout.task(), step.mark->ip);
    }
    if (!filter_.tests_code()) return true;
    for (const Edge edge : std::span(step.stretch.begin, step.stretch.end)) {
      const Block& block = blocks_[edge];
      for (unsigned index = 0; index < block.count; ++index) {
        if (filter_.passes(symbolizer_, layout.task(), layout.address(block) + block.start_of(index))) return true;
      }
    }
    return false;
  }

  /// Whether chosen times fall into trace that did not decode. It may decode later, where the binaries are.
  bool may_hide_chosen(u64 lost_tick, const Step& step) const {
    const auto overlaps = [&](const TimeRange& range) {
      return range.first <= traits_.conversion.to_ns(step.time) && traits_.conversion.to_ns(lost_tick) <= range.last;
    };
    return !decode_.call && selects_cpu(decode_, step.cpu) && std::ranges::any_of(decode_.times, overlaps);
  }

  const DecodeOptions& decode_;
  const SampleFilter& filter_;
  const TraceTraits& traits_;
  Blocks blocks_;
  Symbolizer symbolizer_;
  std::vector<QueueChoice> queues_;
  TickSpan ticks_;
};

}  // namespace

ChosenTrace find_chosen_trace(Session& session, const DecodeOptions& decode, const SampleFilter& filter) {
  if (session.format() == nullptr) throw CannotAnswer("the recording has no hardware trace that can be decoded");
  const FlowOptions options{.decode = decode, .queues = {.chunk_bytes = kCutChunkBytes}};
  FlowCursor cursor(session, options);
  if (!decode.times.empty() && !cursor.traits().timed) throw CannotAnswer("the trace has no times by which to cut it");
  if (!decode.cpus.empty() && !cursor.traits().per_cpu) throw CannotAnswer("the trace has no cpus by which to cut it");
  FlowChooser chooser(session, decode, filter, cursor);
  while (const Step* step = cursor.next()) chooser.take(*step);

  ChosenTrace chosen{.ticks = chooser.ticks()};
  const std::vector<Queue> queues = session.format()->queues(options.queues);
  for (size_t number = 0; number < queues.size(); ++number) {
    const FlowChooser::QueueChoice& choice = chooser.queues()[number];
    if (choice.begin == kNever) continue;
    const Excerpt excerpt = queues[number].decoder->excerpt(choice.begin, choice.end);
    chosen.ranges.insert(chosen.ranges.end(), excerpt.ranges.begin(), excerpt.ranges.end());
    chosen.switch_ticks[queues[number].cpu].add({excerpt.first_tick, excerpt.last_tick});
  }
  if (chosen.ranges.empty() && !is_cancelled(decode))
    throw CannotAnswer("no trace is chosen, so there is nothing to cut");
  return chosen;
}

}  // namespace ptdecode

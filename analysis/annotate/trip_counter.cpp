// The worker that decoded a flow follows each of its slices through the loops. The merge's thread handles only the
// visits that cross the ends of a slice.
#include "analysis/annotate/trip_counter.h"

#include "analysis/annotate/loop_follower.h"

namespace ptdecode::annotating {
namespace {

struct LoopDigest final : Digest {
  std::vector<LoopEvent> events;
  std::vector<size_t> starts;  ///< of each slice's events; then their end
  std::vector<FinishedVisits> finished;
};

class LoopDigester final : public Digester {
 public:
  LoopDigester(Session& session, const LoopMap& map, const StepFilter& filter)
      : session_(session), map_(map), filter_(filter) {}

  void prepare(unsigned workers) override { followers_.resize(workers); }

  void digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue, unsigned worker) override {
    if (!followers_[worker]) followers_[worker] = std::make_unique<LoopFollower>(session_, map_);
    LoopFollower& follower = *followers_[worker];
    const Blocks blocks = session_.blocks().blocks();
    auto digest = std::make_unique<LoopDigest>();
    digest->starts.push_back(0);
    cut_slices(*flow, queue, ~u32{0});
    for (const FlowSlice& slice : flow->slices) {
      for_each_step(flow, slice, blocks, queue, [&](const Step& step) {
        if (step.kind != Step::Kind::Edges || step.stretch.begin == step.stretch.end) return;
        filter_.passes(step) ? follower.follow(passage_of(step, blocks)) : follower.lose();
      });
      follower.take_events(digest->events);
      digest->starts.push_back(digest->events.size());
    }
    digest->finished = follower.take_finished();
    flow->digest = std::move(digest);
  }

 private:
  Session& session_;
  const LoopMap& map_;
  const StepFilter& filter_;
  std::vector<std::unique_ptr<LoopFollower>> followers_;  ///< by worker
};

/// The visits that one thread has open.
class OpenVisits {
 public:
  /// Returns the trips of a visit that has ended and was seen whole; otherwise 0.
  u64 apply(const LoopEvent& event) {
    if (event.kind == LoopEvent::Kind::Lose || open_.size() >= kMaxStackDepth) open_.clear();
    if (event.kind == LoopEvent::Kind::Unwind) ++unwindings_;
    if (event.kind == LoopEvent::Kind::Enter) push(event, true);
    if (event.kind != LoopEvent::Kind::Trips && event.kind != LoopEvent::Kind::Leave) return 0;

    if (holds(event.loop)) {
      while (open_.back().loop != event.loop) open_.pop_back();  // it was unwound
      open_.back().trips += event.trips;
    } else {
      push(event, false);
    }
    if (event.kind == LoopEvent::Kind::Trips) return 0;
    const Visit visit = open_.back();
    open_.pop_back();
    // The trace does not tell how far a stack was unwound, so these may have been the trips of a visit further out.
    const bool in_doubt = visit.recursive && visit.unwindings != unwindings_;
    return visit.entered && !in_doubt ? visit.trips : 0;
  }

 private:
  struct Visit {
    LoopId loop;
    bool entered;    ///< its start was seen
    bool recursive;  ///< its loop has a visit further out
    u64 trips;
    u64 unwindings;  ///< before it
  };

  bool holds(LoopId loop) {
    const size_t index = outermost_[loop];
    return index < open_.size() && open_[index].loop == loop;
  }

  void push(const LoopEvent& event, bool entered) {
    const bool recursive = holds(event.loop);
    if (!recursive) outermost_[event.loop] = open_.size();
    open_.push_back({event.loop, entered, recursive, event.trips, unwindings_});
  }

  std::vector<Visit> open_;
  std::unordered_map<LoopId, size_t> outermost_;  ///< in `open_`, unless that visit has ended
  u64 unwindings_ = 0;
};

/// Follows each thread's visits through its events, and sums up those that end.
class VisitStitcher {
 public:
  VisitStitcher(size_t loops, size_t queues) : counts_(loops), last_breaks_(queues) {}

  /// `step` tells the thread.
  void take(const Step& step, std::span<const LoopEvent> events) {
    const Task& task = step.stretch.layout->task();
    Thread& thread = threads_[thread_key(task, step.cpu)];
    const bool may_have_run = std::max(last_breaks_[step.queue], last_breaks_[thread.queue]) > thread.breaks_seen;
    if (may_have_run || thread.life != task.life) thread.visits.apply({LoopEvent::Kind::Lose});
    thread.queue = step.queue;
    thread.life = task.life;
    thread.breaks_seen = breaks_;
    for (const LoopEvent& event : events) add({event.loop, thread.visits.apply(event), 1});
  }

  void add(const FinishedVisits& visits) {
    if (visits.trips != 0) counts_[visits.loop][visits.trips] += visits.count;
  }

  /// Some of the queue's trace is missing.
  void note_break(u32 queue) { last_breaks_[queue] = ++breaks_; }

  std::vector<TripCounts>& counts() { return counts_; }

 private:
  struct Thread {
    OpenVisits visits;
    u32 queue = 0;
    u32 life = 0;
    u64 breaks_seen = 0;
  };

  std::vector<TripCounts> counts_;
  std::unordered_map<ThreadKey, Thread> threads_;
  std::vector<u64> last_breaks_;  ///< by queue
  u64 breaks_ = 0;
};

/// A kernel that cannot be read is like one that is not traced.
bool hides_code(const Mark& mark, u64 kernel_start) {
  const bool in_kernel = static_cast<ErrorCode>(mark.payload) == ErrorCode::NoInstruction && mark.ip >= kernel_start;
  return mark.kind == MarkKind::Gap || (mark.kind == MarkKind::Error && !in_kernel);
}

/// With a chosen call there are no slices, and all is done here.
void follow_call(Session& session, const LoopMap& map, const CallExtent& call, const StepFilter& filter,
                 FlowCursor& cursor, VisitStitcher& stitcher) {
  CallWindow window(call, session.blocks().blocks());
  LoopFollower follower(session, map);
  std::vector<LoopEvent> events;
  while (const Step* step = cursor.next()) {
    if (step->kind == Step::Kind::Mark && hides_code(*step->mark, session.timeline().kernel_start()))
      stitcher.note_break(step->queue);
    const InstructionSpan span = step->kind == Step::Kind::Edges ? window.take(*step) : InstructionSpan{};
    if (span.empty()) continue;
    if (filter.passes(*step)) {
      for_each_passage_in(span, *step, session.blocks(), [&](const Passage& part) { follower.follow(part); });
    } else {
      follower.lose();
    }
    events.clear();
    follower.take_events(events);
    stitcher.take(*step, events);
    for (const FinishedVisits& visits : follower.take_finished()) stitcher.add(visits);
  }
}

void stitch_slices(const Session& session, FlowCursor& cursor, VisitStitcher& stitcher) {
  while (const Step* step = cursor.next()) {
    if (step->kind == Step::Kind::Slice) {
      const auto& digest = static_cast<const LoopDigest&>(step->digest());
      const size_t index = step->slice_index();
      stitcher.take(*step, std::span(digest.events).first(digest.starts[index + 1]).subspan(digest.starts[index]));
      if (index != 0) continue;
      for (const FinishedVisits& visits : digest.finished) stitcher.add(visits);
    } else if (step->kind == Step::Kind::Mark && hides_code(*step->mark, session.timeline().kernel_start())) {
      stitcher.note_break(step->queue);
    }
  }
}

}  // namespace

std::vector<TripCounts> count_trips(Session& session, const LoopMap& map, const DecodeOptions& decode,
                                    const Filter& filter, u64 chunk_bytes) {
  const SampleFilter sample_filter(session, filter);
  const StepFilter step_filter(session, decode, sample_filter);
  LoopDigester digester(session, map, step_filter);
  // A visit is not whole if its thread ran on a cpu or at a time that is not chosen, so those are decoded too.
  FlowOptions options{.decode = decode,
                      .needs_history = decode.times.size() > 1,
                      .needs_all_cpus = true,
                      .cut_to_call = false,
                      .digester = &digester,
                      .order = MergeOrder::ByThread};
  options.queues.coarse_times = decode.times.empty();
  options.queues.chunk_bytes = chunk_bytes;
  FlowCursor cursor(session, options);
  VisitStitcher stitcher(map.loops().size(), cursor.queue_count());
  if (decode.call) {
    follow_call(session, map, *decode.call, step_filter, cursor, stitcher);
  } else {
    stitch_slices(session, cursor, stitcher);
  }
  if (is_cancelled(decode)) throw std::runtime_error("counting was cancelled");
  return std::move(stitcher.counts());
}

}  // namespace ptdecode::annotating

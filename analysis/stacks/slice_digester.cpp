#include "analysis/stacks/slice_digester.h"

#include <linux/perf_event.h>

#include <algorithm>

#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

// Only the merging thread knows when a stack reaches its limit. So it takes over where a slice goes this deep, or
// starts that near the limit.
constexpr size_t kMostFramesInSlice = kMaxStackDepth / 16;

const StackDigest& digest_of(const Step& step) { return static_cast<const StackDigest&>(step.digest()); }

/// Moves the start of a slice past its leading marks, since a worker can follow none before it knows a floor.
void skip_leading_marks(const Flow& flow, FlowSlice& slice) {
  Bookmark& begin = slice.begin;
  for (; begin.mark < slice.end.mark && flow.marks[begin.mark].edge == begin.edge; ++begin.mark) {
    begin.ambient = flow.marks[begin.mark].ambient;
    slice.first_tick = begin.time = flow.marks[begin.mark].time;
  }
}

}  // namespace

i32 tid_concerned(const Record& record) {
  if (record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT) return record.tid;
  const auto [pid, parent_pid, tid, parent_tid] = ByteReader(record.body).read<std::array<i32, 4>>();
  return record.type == PERF_RECORD_FORK ? parent_tid : tid;
}

class SliceDigester::Worker final : Floor {
 public:
  explicit Worker(const SliceDigester& shared)
      : shared_(shared),
        functions_(shared.unused_functions_),
        follower_(pool_, shared.traits_, shared.session_.timeline().kernel_start()) {
    pool_.floor = this;
    pool_.most_frames = kMostFramesInSlice;
    tracker_.stacks().discard();
    for (const SummingObserver* observer : shared.observers_) {
      pool_.observers.push_back(summarisers_.emplace_back(observer->make_summariser()).get());
    }
  }

  void digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue) {
    if (!flow->digest) flow->digest = std::make_unique<StackDigest>();
    digest_ = static_cast<StackDigest*>(flow->digest.get());
    digest_->slices.clear();
    digest_->stitches.clear();
    digest_->frames.clear();
    digest_->sums.resize(summarisers_.size());
    for (size_t index = 0; index < summarisers_.size(); ++index) summarisers_[index]->begin_flow(digest_->sums[index]);
    for (const FlowSlice& slice : flow->slices) {
      digest_->slices.emplace_back().start_tick = slice.first_tick;
      passes_ = shared_.filter_.passes_task(slice.layout->task());
      pool_.doubts = {};
      begun_ = false;
      for_each_step(flow, slice, functions_.blocks(), queue, [this](const Step& step) { follow(step); });
      if (begun_) end_piece({}, true);
      this->slice().usable &= begun_ && pool_.doubts.too_deep == 0;
      this->slice().presence = tracker_.presence();
      this->slice().stitches_end = digest_->stitches.size();
    }
  }

 private:
  StackDigest::Slice& slice() { return digest_->slices.back(); }
  bool selects(const Step& step) const { return passes_ && ptdecode::selects(shared_.decode_, shared_.traits_, step); }

  void follow(const Step& step) {
    const bool is_branch = step.kind == Step::Kind::Mark && step.mark->kind == MarkKind::Branch;
    const bool has_edges = step.kind == Step::Kind::Edges && step.stretch.begin != step.stretch.end;
    if (pool_.doubts.too_deep != 0) slice().usable = false;
    if (!slice().usable || !(is_branch || has_edges)) return;
    if (!begun_) begin_slice(step);
    if (!shared_.decode_.times.empty() && selects(step) != slice().selected) slice().usable = false;
    slice().resumes |= !tracker_.connected() || is_branch;
    has_edges ? follower_.follow_edges(step, tracker_) : follower_.follow_branch(step, tracker_);
  }

  /// The first step is one of edges.
  void begin_slice(const Step& step) {
    begun_ = true;
    slice().selected = selects(step);
    slice().start = follower_.start_of(step);
    slice().start_tick = step.time;
    slice().usable = !shared_.traits_.timed || step.time != 0;
    TracedThread& thread = tracker_.thread();
    thread = {.task = step.stretch.layout->task(), .first = 1};
    thread.now = follower_.time_of(step.time, thread);
    tracker_.set_presence({.connected = true});
    unobserved([&] { tracker_.stacks().select(slice().selected); });
    set_floor(slice().start);
  }

  void defer(const DeferredRule& deferred) override {
    // A coroutine can go on in another thread, so its switches must be followed in order of time.
    const bool may_move = shared_.traits_.timed && tracker_.stack().real_top().role >= Role::SwitchesStacks;
    if (may_move) slice().usable = false;
    end_piece(deferred, false);
    set_floor(deferred.to);
  }

  void lower_to(size_t depth) override {
    tracker_.stack().pop_to(pool_.floor_depth, true);
    end_piece({.kind = DeferredRule::Kind::LeaveInlined, .count = static_cast<u32>(pool_.floor_depth - depth)}, false);
    unobserved([&] { tracker_.stack().pop_to(depth, false); });
    begin_piece();
  }

  void set_floor(const Target& at) {
    unobserved([&] {
      pool_.floor_depth = 0;
      tracker_.stack().pop_to(0, false);
      tracker_.stack().enter(at, Arrival::Unseen, Link::Unknown, 0);
    });
    begin_piece();
  }

  template <class Change>
  void unobserved(const Change& change) {
    pool_.observers.clear();
    change();
    for (const auto& summariser : summarisers_) pool_.observers.push_back(summariser.get());
  }

  void begin_piece() {
    pool_.floor_depth = tracker_.stack().depth();
    piece_start_ = tracker_.stack().piece_above(pool_.floor_depth);
    run_before_ = {tracker_.thread().instructions, tracker_.thread().now};
    for (const auto& summariser : summarisers_) summariser->begin_piece(tracker_.stack());
  }

  void end_piece(const DeferredRule& then, bool last_of_slice) {
    const Stack& stack = tracker_.stack();
    const size_t floor = pool_.floor_depth;
    for (const auto& summariser : summarisers_) summariser->end_piece(stack, floor, last_of_slice);
    for (Frame frame : std::span(stack.frames()).subspan(floor)) {
      frame.start = frame.start - piece_start_.clock;
      frame.wall -= run_before_.time;
      digest_->frames.push_back(frame);
    }
    const Cost run = Cost{tracker_.thread().instructions, tracker_.thread().now} - run_before_;
    digest_->stitches.push_back(
        {stack.piece_above(floor).since(piece_start_), static_cast<u32>(digest_->frames.size()), run, then});
  }

  const SliceDigester& shared_;
  Functions functions_;
  StackPool pool_{functions_};
  std::vector<std::unique_ptr<Summariser>> summarisers_;
  StepFollower follower_;
  ThreadTracker tracker_{pool_, shared_.decode_.times, {}};

  StackDigest* digest_ = nullptr;
  bool passes_ = true;  ///< the slice's task
  bool begun_ = false;  ///< the slice has had an instruction
  PieceOfStack piece_start_;
  Cost run_before_;  ///< the thread's instructions and time at the start of the piece
};

SliceDigester::SliceDigester(Session& session, const DecodeOptions& decode, const SampleFilter& filter,
                             const Functions& functions, std::span<SummingObserver* const> observers, u64 record_types)
    : session_(session),
      decode_(decode),
      filter_(filter),
      unused_functions_(functions),
      observers_(observers),
      traits_(session.traits({})) {
  const PerfData& data = session.data();
  u64 tick = 0;
  for (size_t number = 0; record_types != 0 && number < data.record_count(); ++number) {
    const u32 type = data.record_type(number);
    if (type >= 64 || (record_types >> type & 1) == 0) continue;
    tick = std::max(tick, session.format()->merge_tick({}, number));
    record_ticks_[tid_concerned(data.record(number))].push_back(tick);
  }
}

SliceDigester::~SliceDigester() = default;

/// After this no worker uses the observers, which may end before a cancelled decode does.
void SliceDigester::prepare(unsigned workers) {
  while (workers_.size() < workers) workers_.push_back(std::make_unique<Worker>(*this));
}

/// What a record does to a thread depends on whether tracing has stopped. So a slice ends before the first Branch mark
/// that follows a record about its thread, and the merge then delivers the record in between.
void SliceDigester::cut(SlicedFlow& flow, const QueueView& queue) const {
  std::span<const u64> pending;
  const auto follows_record = [&](const Mark& mark) {
    if (mark.kind == MarkKind::Context) {
      const auto ticks = record_ticks_.find(flow.layouts[mark.payload].task().tid);
      pending = ticks != record_ticks_.end() ? std::span(ticks->second) : std::span<const u64>();
    } else if (mark.kind != MarkKind::Branch) {
      return false;
    }
    if (pending.empty() || pending.front() > mark.time) return false;
    pending = {std::ranges::upper_bound(pending, mark.time), pending.end()};
    return true;
  };
  cut_slices(flow, queue, ~u32{0}, follows_record);
  for (FlowSlice& slice : flow.slices) skip_leading_marks(flow, slice);
  std::erase_if(flow.slices, [](const FlowSlice& slice) { return slice.begin.edge == slice.end.edge; });
}

void SliceDigester::digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue, unsigned worker) {
  cut(*flow, queue);
  workers_[worker]->digest(flow, queue);
}

u64 start_tick_of(const Step& slice) { return digest_of(slice).slices[slice.slice_index()].start_tick; }

bool stitch_slice(const Step& step, StepFollower& follower, ThreadTracker& thread,
                  std::span<SummingObserver* const> observers) {
  const StackDigest& digest = digest_of(step);
  const size_t index = step.slice_index();
  const StackDigest::Slice& slice = digest.slices[index];
  const bool clock_is_ahead = follower.is_past(slice.start_tick, thread.thread());
  const bool near_limit =
      thread.stacks().has_stack() && thread.stack().depth() + 2 * kMostFramesInSlice > kMaxStackDepth;
  const bool in_doubt = thread.connected() && thread.presence().doubted;
  if (!slice.usable || clock_is_ahead || near_limit || (in_doubt && slice.resumes)) return false;

  follower.arrive(step, slice.start, slice.start_tick, thread);
  for (u32 at = index == 0 ? 0 : digest.slices[index - 1].stitches_end; at < slice.stitches_end; ++at) {
    const StackDigest::Stitch& stitch = digest.stitches[at];
    const Frame* const frames = digest.frames.data();
    Stack& stack = thread.stack();
    const size_t floor = stack.depth();
    for (size_t each = 0; each < observers.size(); ++each) observers[each]->absorb(stack, *digest.sums[each], at);
    stack.append(stitch.piece,
                 {frames + (at == 0 ? 0 : digest.stitches[at - 1].frames_end), frames + stitch.frames_end});
    thread.thread().instructions += stitch.run.instructions;
    thread.thread().now += stitch.run.time;
    for (SummingObserver* observer : observers) observer->catch_up(stack, floor);
    thread.follow_deferred(stitch.then);
  }
  ThreadTracker::Presence presence = slice.presence;
  presence.doubted = in_doubt;
  thread.set_presence(presence);
  return true;
}

}  // namespace ptdecode

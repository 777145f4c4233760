// The merge's thread only gathers steps into parcels. A worker counts each parcel, and the merge's thread then takes
// the stitches of the parcels in order. Counting does not happen in a Digester, since a flow that was decoded from a
// wrong guess would have to be taken out of the worker's table again.
#include "analysis/counts/flow_counter.h"

#include <deque>
#include <utility>

#include "analysis/common/slicer.h"
#include "analysis/counts/step_counter.h"
#include "session/pipeline/workers.h"

namespace ptdecode::counts {
namespace {

// A parcel is worth a job from about so many edges on. It keeps its flows alive, so it ends after a few of those too.
constexpr u32 kParcelEdges = 1 << 16;
constexpr u32 kEdgesPerStep = 16;
constexpr size_t kParcelFlows = 8;

/// Consecutive steps of the merge.
struct Parcel {
  void add(const Step& step) {
    if (flows.empty() || flows.back() != *step.flow) flows.push_back(*step.flow);
    steps.emplace_back(step).flow = &flows.back();
    edges += kEdgesPerStep;
    if (step.kind == Step::Kind::Slice) edges += step.slice->end.edge - step.slice->begin.edge;
    if (step.kind == Step::Kind::Edges) edges += step.stretch.end - step.stretch.begin;
  }

  bool is_full() const { return edges >= kParcelEdges || flows.size() >= kParcelFlows; }

  std::deque<std::shared_ptr<const Flow>> flows;
  std::vector<Step> steps;
  size_t edges = 0;
  std::vector<Stitch> stitches;
};

class FlowCounter {
 public:
  FlowCounter(Session& session, const DecodeOptions& decode, const Filter& filter)
      : session_(session),
        decode_(decode),
        filter_(session, filter),
        tally_(session.blocks(), session.timeline()),
        cursor_(session, flow_options()),
        stitcher_(tally_, cursor_.queue_count(), session.timeline().kernel_start()) {
    counters_.resize(cursor_.workers().count());
  }

  std::vector<BinaryCounts> run() {
    auto parcel = std::make_shared<Parcel>();
    const size_t most_pending = 2 * (counters_.size() - 1);
    while (const Step* step = cursor_.next()) {
      parcel->add(*step);
      if (!parcel->is_full()) continue;
      submit(std::exchange(parcel, std::make_shared<Parcel>()));
      stitch_until(most_pending);
    }
    if (is_cancelled(decode_)) throw std::runtime_error("counting was cancelled");
    submit(parcel);
    stitch_until(0);
    stitcher_.finish();
    add_up_workers();
    return counters_.front()->tally().resolve();
  }

 private:
  struct Pending {
    std::shared_ptr<Parcel> parcel;
    Workers::Handle job;
  };

  FlowOptions flow_options() {
    // A thread that is paused on a chosen cpu may go on on another, which ends its range.
    FlowOptions options{.decode = decode_, .needs_history = false, .needs_all_cpus = true, .digester = &slicer_};
    // Where a chosen time ends on one cpu, it ends the paused ranges of all.
    options.order = decode_.times.empty() ? MergeOrder::ByThread : MergeOrder::ByTime;
    options.queues.coarse_times = decode_.times.empty();
    return options;
  }

  void submit(const std::shared_ptr<Parcel>& parcel) {
    const auto work = [this, parcel](unsigned worker) { count(*parcel, worker); };
    pending_.push_back({parcel, cursor_.workers().submit(Workers::Priority::Awaited, work)});
  }

  void count(Parcel& parcel, unsigned worker) {
    if (!counters_[worker]) counters_[worker] = std::make_unique<StepCounter>(session_, decode_, filter_);
    StepCounter& counter = *counters_[worker];
    for (const Step& step : parcel.steps) {
      if (step.kind == Step::Kind::Slice) {
        for_each_step(*step.flow, *step.slice, session_.blocks().blocks(), {step.queue, step.cpu},
                      [&](const Step& inner) { counter.take(inner); });
      } else {
        counter.take(step);
      }
    }
    parcel.stitches = counter.finish_steps();
    parcel.flows.clear();
  }

  void stitch_until(size_t most_pending) {
    for (; pending_.size() > most_pending; pending_.pop_front()) {
      cursor_.workers().wait(pending_.front().job);
      stitcher_.take(pending_.front().parcel->stitches);
    }
  }

  /// Into the first counter, in pairs: each worker has met most of the hot ranges, so this is too much for one thread.
  void add_up_workers() {
    std::erase(counters_, nullptr);
    for (size_t count = counters_.size(); count > 1; count = (count + 1) / 2) {
      std::vector<Workers::Handle> jobs;
      for (size_t into = 0, from = (count + 1) / 2; from < count; ++into, ++from) {
        jobs.push_back(cursor_.workers().submit(Workers::Priority::Awaited, [this, into, from](unsigned /*worker*/) {
          counters_[into]->tally().add(counters_[from]->tally());
          counters_[from].reset();
        }));
      }
      for (const Workers::Handle& job : jobs) cursor_.workers().wait(job);
    }
    counters_.front()->tally().add(tally_);
  }

  // The cursor comes after all that jobs use, since it waits for them when it is destroyed.
  Session& session_;
  const DecodeOptions& decode_;
  SampleFilter filter_;
  Slicer slicer_{kParcelEdges};
  std::vector<std::unique_ptr<StepCounter>> counters_;  ///< by worker
  Tally tally_;                                         ///< the stitcher's
  FlowCursor cursor_;
  RangeStitcher stitcher_;
  std::deque<Pending> pending_;
};

}  // namespace

std::vector<BinaryCounts> count_flow(Session& session, const DecodeOptions& decode, const Filter& filter) {
  require_every_branch(session);
  return FlowCounter(session, decode, filter).run();
}

}  // namespace ptdecode::counts

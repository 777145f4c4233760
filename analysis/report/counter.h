#pragma once

#include <set>

#include "analysis/common/event_list.h"
#include "analysis/common/sample_filter.h"
#include "analysis/report/plan.h"
#include "analysis/report/tally.h"

namespace ptdecode::report {

/// Counts batches into a Tally. Not thread-safe: each worker has its own.
class Counter {
 public:
  /// Keeps references to its arguments.
  Counter(const Plan& plan, const Timeline& timeline, const EventList& events, const SampleFilter& filter);

  void count(const Batch& batch);

  const Tally& tally() const { return tally_; }

  /// The event and tid of the samples that passed the filters by thread.
  const std::set<std::pair<u32, i32>>& threads() const { return threads_; }

 private:
  using Path = Tally::Path;
  enum class Role : u8 { Self, Frame, Caller, BranchEnd };  ///< a Caller is a frame at a return address

  /// Remembers where an address leads from a path, which also fixes its role.
  struct Shortcut {
    u64 address = 0;
    SpaceId space = kNever;
    Path from = 0;
    Path to = 0;
  };

  /// The latest samples of an event came from here.
  struct Source {
    Task task{.space = kNever};
    i32 cpu = -1;
    Path path = 0;
  };

  void count_sample(const Batch& batch, const RawSample& sample);
  void count_operation(const RawSample& sample, const Operation& operation, u32 event);
  void count_branch_stack(const Batch& batch, const RawSample& sample, u32 event, Path start);
  void count_operation_run(const OperationRun& run);
  void count_runs(const Batch& batch);
  void credit_blocks(const Batch& batch, const BranchRun& run);

  Path start(u32 event, const Task& task, i32 cpu);
  Path extend(Path path, const Task& task, u64 address, Role role);
  Path extend_slowly(Path path, const Task& task, u64 address, Role role);
  Place place_of(const Task& task, u64 address, Role role);

  const Plan& plan_;
  const Timeline& timeline_;
  const EventList& events_;
  const SampleFilter& filter_;
  Symbolizer symbolizer_;
  Tally tally_;
  std::set<std::pair<u32, i32>> threads_;
  std::vector<Source> sources_;  ///< by event
  std::vector<Shortcut> shortcuts_;
  size_t misses_ = 0;
  std::vector<u64> frames_;
  std::vector<u32> times_taken_;  ///< by block index
  std::vector<Edge> taken_;       ///< an edge for each of those that is not 0
};

}  // namespace ptdecode::report

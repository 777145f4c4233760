#include <algorithm>
#include <unordered_map>

#include "analysis/calls/step_observer.h"
#include "analysis/survey/slow_calls.h"

namespace ptdecode {
namespace {

constexpr size_t kMostSlicesOfCall = 400;

/// A slice below this share of its call would not be seen.
constexpr u64 kFinestSlice = 2000;

/// Records the frames within some calls. It knows a call by its function and start, and at its end by its cost, since
/// on a coarse clock several can start at once.
class TimelineRecorder final : public StackObserver {
 public:
  TimelineRecorder(const FunctionNames& names, std::vector<SlowCalls>& all, size_t most_slices) : names_(names) {
    for (SlowCalls& slow : all) {
      for (ListedCall& listed : slow.calls) wanted_.insert({listed.call.start, {&slow.function, &listed}});
    }
    most_ = std::clamp<size_t>(most_slices / std::max<size_t>(wanted_.size(), 1), 1, kMostSlicesOfCall);
  }

  void enter(const Stack& stack) override {
    const Frame& frame = stack.top();
    const auto [first, last] = wanted_.equal_range(frame.wall);
    for (auto each = first; each != last; ++each) {
      const auto [function, listed] = each->second;
      if (listed->inlined != is_inlined(frame) || *function != names_[frame.function].name) continue;
      open_[stack].push_back({listed, stack.depth(), frame.start.time});
    }
  }

  void leave(const Stack& stack, bool /*whole*/) override {
    std::vector<Recording>& open = open_[stack];
    for (Recording& recording : open) add(recording, stack);
    for (; !open.empty() && open.back().depth == stack.depth(); open.pop_back()) end(open.back(), stack);
  }

 private:
  struct Recording {
    ListedCall* listed;
    size_t depth;
    u64 start;
    std::vector<TimelineSlice> slices{};
    u64 seen = 0;
  };

  void add(Recording& recording, const Stack& stack) const {
    const u64 duration = stack.total().time;
    const auto depth = static_cast<u32>(stack.depth() - recording.depth);
    if (duration == 0 && depth != 0) return;
    ++recording.seen;
    if (duration < recording.listed->call.duration / kFinestSlice) return;
    recording.slices.push_back({depth, stack.top().function, stack.top().start.time - recording.start, duration});
    if (recording.slices.size() > 4 * most_) keep_longest(recording.slices);
  }

  /// A caller stays if its callee does.
  void keep_longest(std::vector<TimelineSlice>& slices) const {
    std::ranges::sort(slices, [](const TimelineSlice& a, const TimelineSlice& b) {
      return std::tie(b.duration, a.depth, a.start) < std::tie(a.duration, b.depth, b.start);
    });
    slices.resize(std::min(slices.size(), most_));
  }

  void end(Recording& recording, const Stack& stack) const {
    ListedCall& listed = *recording.listed;
    const Cost cost = stack.total();
    if (stack.thread().task.tid != listed.call.tid || cost.time != listed.call.duration ||
        cost.instructions != listed.call.instructions) {
      return;
    }
    keep_longest(recording.slices);
    std::ranges::sort(recording.slices, {},
                      [](const TimelineSlice& slice) { return std::pair(slice.start, slice.depth); });
    listed.slices_left_out = recording.seen - recording.slices.size();
    listed.timeline = std::move(recording.slices);
  }

  const FunctionNames& names_;
  std::unordered_multimap<u64, std::pair<const std::string*, ListedCall*>> wanted_;  ///< by start
  size_t most_ = 0;
  PerStack<std::vector<Recording>> open_;
};

}  // namespace

std::unique_ptr<StackObserver> make_timeline_recorder(const FunctionNames& names, std::vector<SlowCalls>& all,
                                                      size_t most_slices) {
  return std::make_unique<TimelineRecorder>(names, all, most_slices);
}

}  // namespace ptdecode

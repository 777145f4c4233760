#include "auxtrace/merge/sliced_flow.h"

#include <algorithm>

namespace ptdecode {
namespace {

constexpr u64 kEdgesPerMark = 4;  // about as much work

/// Tells which marks the merge must see.
class MergeMarks {
 public:
  MergeMarks(const Flow& flow, const QueueView& queue)
      : per_cpu_(queue.cpu >= 0), switches_(queue.context->switches()) {
    const u64 start = flow.marks.front().time;
    next_switch_ = std::ranges::upper_bound(switches_, start, {}, &Switch::tick);
  }

  /// Call it for every mark, in order.
  bool includes(const Mark& mark) {
    if (mark.kind == MarkKind::Branch && (mark.flags & kTraceBegin) != 0) return may_have_migrated(mark.time);
    return mark.kind == MarkKind::Context || mark.kind == MarkKind::Gap || mark.kind == MarkKind::Error ||
           mark.kind == MarkKind::End || (mark.traits & kAwaitsRecord) != 0;
  }

 private:
  bool may_have_migrated(u64 tick) {
    const auto before = next_switch_;
    while (next_switch_ != switches_.end() && next_switch_->tick <= tick) ++next_switch_;
    return per_cpu_ && (switches_.empty() || next_switch_ != before);
  }

  bool per_cpu_;
  std::span<const Switch> switches_;
  std::span<const Switch>::iterator next_switch_;
};

/// Moves through a flow as FlowReader does, but without making its steps.
class SliceCutter {
 public:
  SliceCutter(SlicedFlow& flow, u32 most_edges) : flow_(flow), most_edges_(most_edges) {}

  void pass_edges_before(const Mark& mark) {
    if (at_.edge == mark.edge) return;
    include(at_.time);
    const Stamp* const stamps = flow_.stamps.data();
    const Stamp* const end = stamps + flow_.stamps.size();
    for (const Stamp* stamp = stamps + at_.stamp; stamp != end && stamp->edge < mark.edge;) {
      at_ = {at_.mark, static_cast<u32>(stamp - stamps), stamp->edge, stamp->instructions, true, at_.ambient, at_.time};
      include(stamp->time);
      const u64 stop = std::min<u64>(mark.edge, u64{slice_.begin.edge} + most_edges_);
      u64 latest = slice_.last_tick;
      u64 least = slice_.least_tick;
      do {
        latest = std::max(latest, stamp->time);
        least = std::min(least, stamp->time);
      } while (++stamp != end && stamp->edge < stop);
      slice_.last_tick = latest;
      slice_.least_tick = least;
      at_.time = stamp[-1].time;
      at_.stamp = stamp - stamps;
    }
    at_.edge = mark.edge;
    at_.instructions = mark.instructions;
    at_.at_stamp = false;
  }

  void pass_mark(const Mark& mark, bool inside) {
    if (!inside) {
      close();
    } else {
      include(mark.time, (mark.traits & kFused) == 0);
    }
    if (mark.kind == MarkKind::Context) layout_ = &flow_.layouts[mark.payload];
    ++at_.mark;
    at_.ambient = mark.ambient;
    at_.time = mark.time;
  }

 private:
  /// The next step, of this time, goes into a slice.
  void include(u64 time, bool may_cut = true) {
    const u64 size = at_.edge - slice_.begin.edge + kEdgesPerMark * (at_.mark - slice_.begin.mark);
    if (may_cut && size >= most_edges_) close();
    if (!open_) slice_ = {at_, at_, layout_, time, time, time};
    open_ = true;
    slice_.last_tick = std::max(slice_.last_tick, time);
    slice_.least_tick = std::min(slice_.least_tick, time);
  }

  void close() {
    slice_.end = at_;
    if (open_) flow_.slices.push_back(slice_);
    open_ = false;
  }

  SlicedFlow& flow_;
  u32 most_edges_;
  const Layout* layout_ = nullptr;
  Bookmark at_;
  FlowSlice slice_;
  bool open_ = false;
};

}  // namespace

FlowSlice part_from_stamp(const Flow& flow, FlowSlice slice, u32 stamp) {
  const Stamp& first = flow.stamps[stamp];
  const auto marks = std::span(flow.marks).first(slice.end.mark).subspan(slice.begin.mark);
  const u32 mark = slice.begin.mark + (std::ranges::upper_bound(marks, first.edge, {}, &Mark::edge) - marks.begin());
  slice.begin = {mark, stamp, first.edge, first.instructions, true, flow.marks[mark - 1].ambient, first.time};
  return slice;
}

FlowSlice part_near_instruction(const Flow& flow, FlowSlice slice, u64 instruction) {
  const auto marks = std::span(flow.marks).first(slice.end.mark).subspan(slice.begin.mark);
  const auto mark = std::ranges::lower_bound(marks, instruction, {}, &Mark::instructions);
  const auto stamps = [&] { return std::span(flow.stamps).first(slice.end.stamp).subspan(slice.begin.stamp); };
  if (mark != marks.begin()) {
    const Mark& last = mark[-1];
    const auto later = stamps();
    const u32 stamp =
        slice.begin.stamp + (std::ranges::lower_bound(later, last.edge, {}, &Stamp::edge) - later.begin());
    slice.begin = {static_cast<u32>(&last - flow.marks.data()), stamp, last.edge, last.instructions};
  }
  const auto later = stamps();
  const size_t before = std::ranges::lower_bound(later, instruction, {}, &Stamp::instructions) - later.begin();
  // The last of those may be on the instruction's own block, most of which belongs to the step before.
  return before >= 2 ? part_from_stamp(flow, slice, slice.begin.stamp + before - 2) : slice;
}

void cut_slices(SlicedFlow& flow, const QueueView& queue, u32 most_edges,
                const std::function<bool(const Mark&)>& stays_outside) {
  flow.slices.clear();
  MergeMarks merge_marks(flow, queue);
  SliceCutter cutter(flow, most_edges);
  for (const Mark& mark : flow.marks) {
    cutter.pass_edges_before(mark);
    const bool chosen = stays_outside && stays_outside(mark);
    cutter.pass_mark(mark, !merge_marks.includes(mark) && !chosen);
  }
}

}  // namespace ptdecode

#include "analysis/counts/range_stitcher.h"

#include <utility>

namespace ptdecode::counts {
namespace {

// Signal handlers and interrupts nest a few deep. More than this are ranges that will never go on.
constexpr size_t kMostPaused = 16;

}  // namespace

void RangeStitcher::take(std::span<const Stitch> stitches) {
  for (const Stitch& each : stitches) std::visit([this](const auto& stitch) { apply(stitch); }, each);
}

void RangeStitcher::finish() {
  for (QueueState& queue : queues_) tally_.close(queue.open);
  for (auto& [thread, paused] : threads_) close_from(paused, 0);
}

void RangeStitcher::apply(const stitch::Thread& thread) {
  const ThreadLife entered{thread.key, thread.life};
  if (queue_->paused != nullptr && entered == queue_->thread) return;
  if (queue_->open.next < kernel_start_) pause();  // the kernel changes threads in the middle of a range
  queue_->thread = entered;
  queue_->paused = &threads_[entered];
}

void RangeStitcher::apply(const stitch::Arrive& arrive) {
  if (!queue_->open || queue_->open.next != arrive.address) {
    pause();
    resume(arrive.address);
  }
  const OpenRange range = std::exchange(queue_->open, {});
  if (range.taken) tally_.ranges().add(range.first, range.last, arrive.block);
  arrived_ = range && !range.taken ? range.first : arrive.block;
}

void RangeStitcher::apply(const stitch::Open& open) {
  queue_->open = open.range;
  if (open.range.first == stitch::kArrived) queue_->open.first = arrived_;
}

void RangeStitcher::apply(const stitch::Break& broken) {
  if (broken.all_threads) ++gaps_;
  tally_.close(queue_->open);
  if (queue_->paused != nullptr) close_from(*queue_->paused, 0);
}

void RangeStitcher::pause() {
  if (!queue_->open) return;
  if (queue_->open.next == 0) return tally_.close(queue_->open);
  PausedRanges& paused = *queue_->paused;
  if (paused.size() == kMostPaused) {
    tally_.close(paused.front().range);
    paused.erase(paused.begin());
  }
  paused.push_back({std::exchange(queue_->open, {}), gaps_});
}

void RangeStitcher::resume(u64 address) {
  PausedRanges& paused = *queue_->paused;
  for (size_t index = paused.size(); index-- != 0;) {
    if (paused[index].range.next != address) continue;
    if (paused[index].gaps == gaps_) queue_->open = std::exchange(paused[index].range, {});
    return close_from(paused, index);
  }
}

void RangeStitcher::close_from(PausedRanges& paused, size_t index) {
  for (; paused.size() > index; paused.pop_back()) tally_.close(paused.back().range);
}

}  // namespace ptdecode::counts

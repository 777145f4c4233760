#include "analysis/cursor/tails.h"

#include "session/pipeline/itinerary.h"

namespace ptdecode {
namespace {

// A thread's last turns on a cpu may have left no trace, or only the kernel's. Its tail grows until it has so many.
constexpr u64 kLeastTailInstructions = 2000;

// Every thread and every page costs some whole chunks. This is the usual distance between sync points.
constexpr u64 kTailChunkBytes = 16 << 10;
constexpr u64 kTailDistance = 1 << 15;  // a tail is short, so it can afford close checkpoints

std::set<i32> tids_with_enough(const Session& session, const ThreadLogs& logs) {
  std::set<i32> tids;
  for (const auto& [key, log] : logs.by_key) {
    const bool exited = session.timeline().exit_record(log.task.tid).has_value();
    if ((exited ? log.user_end : log.instructions) >= kLeastTailInstructions) tids.insert(log.task.tid);
  }
  return tids;
}

}  // namespace

CursorRange choose_range(Session& session, const CursorOptions& options) {
  CursorRange whole{Checkpoints::of(session)};
  if (options.tail_bytes == 0 || whole.checkpoints->final_logs()) return whole;
  CursorTuning tuning = whole.checkpoints->tuning();
  if (tuning.chunk_bytes == 0) tuning.chunk_bytes = kTailChunkBytes;
  tuning.distance = std::min(tuning.distance, kTailDistance);
  tuning.page_instructions = std::min(tuning.page_instructions, 2 * kTailDistance);
  const TraceTraits traits = session.traits({});
  const std::vector<Queue> queues = session.format()->queues({.itrace = {}, .chunk_bytes = tuning.chunk_bytes});
  u64 bytes = 0;
  size_t chunks = 0;
  for (const Queue& queue : queues) {
    bytes += queue.bytes;
    chunks += queue.decoder->chunk_count();
  }
  if (bytes <= options.tail_bytes) return whole;

  const u64 until = traits.timed ? options.until : kNever;
  const u64 last_tick = clamped_tick(traits, until);
  const std::vector<ChunkTimes> times(queues.begin(), queues.end());
  std::map<i32, Itinerary> threads = itineraries(queues, times, traits.timed, last_tick);
  FlowWindow others{Selection(queues), {}, last_tick, options.rough_times};
  const bool user_only = session.data().events()[traits.event].attr.exclude_kernel != 0;
  std::erase_if(threads, [&](const auto& thread) {
    const i32 tid = thread.first;
    others.first_ticks[tid] = kNever;
    return options.tids.empty() ? tid == 0 && user_only : std::ranges::count(options.tids, tid) == 0;
  });
  if (threads.empty()) return whole;
  const u64 share = options.tail_bytes / std::max<u64>(bytes / chunks, 1) / threads.size();
  for (auto& [tid, thread] : threads) thread.chunks = std::max<size_t>(thread.chunks, share);

  for (;;) {
    const auto window = std::make_shared<FlowWindow>(others);
    CursorRange range{nullptr, {}, until};
    for (auto& [tid, thread] : threads) {
      thread.select_end(times, window->chunks);
      window->first_ticks[tid] = thread.whole ? 0 : thread.complete_from;
      if (!thread.whole) range.cut_tids.insert(tid);
    }
    range.checkpoints = std::make_shared<Checkpoints>(session, window, tuning);
    const std::shared_ptr<const ThreadLogs> logs = range.checkpoints->finish(options.decode);
    if (!logs) return range;
    const std::set<i32> enough = tids_with_enough(session, *logs);
    if (std::ranges::includes(enough, range.cut_tids)) return range;
    for (const i32 tid : range.cut_tids) threads[tid].chunks *= enough.contains(tid) ? 1 : 4;
  }
}

}  // namespace ptdecode

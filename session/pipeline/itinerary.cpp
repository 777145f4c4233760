#include "session/pipeline/itinerary.h"

#include <algorithm>

namespace ptdecode {

std::map<i32, Itinerary> itineraries(const std::vector<Queue>& queues, const std::vector<ChunkTimes>& times, bool timed,
                                     u64 until) {
  std::map<i32, Itinerary> threads;
  for (u32 queue = 0; queue < queues.size(); ++queue) {
    const std::span<const Switch> switches = queues[queue].context->switches();
    if (queues[queue].tid != -1) {
      threads[queues[queue].tid].visits.push_back({0, queue, 0, times[queue].covering(0, until).second, true});
      continue;
    }
    if (switches.empty() || !timed) return {};
    for (size_t i = 0; i <= switches.size(); ++i) {
      const Switch running = i != 0 ? switches[i - 1] : Switch{};
      if (running.tick > until) break;
      const u64 left = std::min(i < switches.size() ? switches[i].tick : kNever, until);
      const auto [first, end] = times[queue].covering(running.tick, left);
      threads[running.tid].visits.push_back({running.tick, queue, first, end, false});
    }
  }
  for (auto& [tid, thread] : threads) std::ranges::stable_sort(thread.visits, {}, &Itinerary::Visit::tick);
  return threads;
}

void Itinerary::select_end(const std::vector<ChunkTimes>& times, Selection& selection) {
  complete_from = kNever;
  size_t left = chunks;
  std::map<u32, size_t> lowest;  // by queue: short visits share their chunks, which count once
  for (auto visit = visits.rbegin(); visit != visits.rend(); ++visit) {
    size_t& chunk = lowest.try_emplace(visit->queue, visit->end_chunk).first->second;
    for (chunk = std::min(chunk, visit->end_chunk); left != 0 && chunk > visit->first_chunk; --left) {
      selection.add(visit->queue, --chunk);
    }
    if (chunk <= visit->first_chunk) {
      complete_from = visit->tick;
      continue;
    }
    if (visit->own_queue) {
      complete_from = 0;
    } else if (chunk != visit->end_chunk) {
      complete_from = std::min(complete_from, std::max(times[visit->queue].settled(chunk), visit->tick));
    }
    return;
  }
  whole = true;
}

}  // namespace ptdecode

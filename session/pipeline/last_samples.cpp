#include "session/pipeline/last_samples.h"

#include <algorithm>
#include <deque>
#include <map>

#include "session/pipeline/itinerary.h"
#include "session/pipeline/sample_stream.h"

namespace ptdecode {
namespace {

/// A sample that needs no batch.
struct Kept {
  u64 order;
  RawSample sample;
  std::vector<u64> chain;
  std::vector<u64> words;
  std::vector<BranchEntry> branches;
};

using Tails = std::map<i64, std::deque<Kept>>;

/// The tid, unless that is one of a guest's own.
i64 tail_key(const Task& task) { return task.machine > kBareGuest ? thread_key(task, 0) : task.tid; }

/// Each thread's last `count` samples of a batch, the latest first. Going backward, most runs are never expanded.
std::vector<RawSample> last_of_batch(const Batch& batch, size_t count) {
  std::vector<RawSample> found;
  std::map<i64, size_t> taken;
  const auto take = [&](std::span<const RawSample> samples) {
    for (auto sample = samples.rbegin(); sample != samples.rend(); ++sample) {
      size_t& so_far = taken[tail_key(sample->task)];
      if (so_far == count) continue;
      ++so_far;
      found.push_back(*sample);
    }
  };
  std::span<const RawSample> singles = batch.samples;
  std::vector<RawSample> expanded;
  for (auto run = batch.runs.rbegin(); run != batch.runs.rend(); ++run) {
    take(singles.subspan(run->samples_before));
    singles = singles.first(run->samples_before);
    if (taken[tail_key(run->layout->task())] == count) continue;
    expanded.clear();
    batch.expand(*run, [&](const RawSample& sample) { expanded.push_back(sample); });
    take(expanded);
  }
  take(singles);
  return found;
}

Tails collect(Session& session, const SamplingOptions& options, const Selection* chunks) {
  const auto copy = [](auto span) { return std::vector(span.begin(), span.end()); };
  Tails tails;
  u64 order = 0;
  SampleStream stream(session, options, chunks);
  for (Batch batch; stream.next(batch);) {
    const std::vector<RawSample> last = last_of_batch(batch, options.last);
    for (auto sample = last.rbegin(); sample != last.rend(); ++sample) {
      std::deque<Kept>& tail = tails[tail_key(sample->task)];
      if (tail.size() == options.last) tail.pop_front();
      tail.push_back({order++, *sample, copy(batch.chain_of(*sample)), copy(batch.words_of(*sample)),
                      copy(batch.branches_of(*sample))});
    }
  }
  return tails;
}

std::optional<Tails> collect_from_end(Session& session, const SamplingOptions& options) {
  const FlowOptions flow = SampleStream::flow_options(options);
  const bool filtered = !options.decode.times.empty() || !options.decode.cpus.empty() || options.decode.call;
  if (session.format() == nullptr || !options.decode_trace || flow.needs_history || filtered) return std::nullopt;
  if (!session.timeline().vcpus().empty()) return std::nullopt;  // no queue tells where a guest's threads ran
  const TraceTraits traits = session.traits(options.itrace);
  const std::vector<Queue> queues = session.format()->queues(flow.queues);
  const std::vector<ChunkTimes> times(queues.begin(), queues.end());
  std::map<i32, Itinerary> threads = itineraries(queues, times, traits.timed);
  if (threads.empty()) return std::nullopt;
  // The idle task, and whatever ran before the first switch, leave no trace unless the kernel is traced.
  if (session.data().events()[traits.event].attr.exclude_kernel != 0) threads.erase(0);

  for (;;) {
    Selection selection(queues);
    for (auto& [tid, thread] : threads) thread.select_end(times, selection);
    Tails tails = collect(session, options, &selection);
    bool enough = true;
    for (auto& [tid, thread] : threads) {
      const std::deque<Kept>& tail = tails[tid];
      const bool found =
          tail.size() == options.last && thread.complete_from != kNever &&
          (thread.complete_from == 0 || tail.front().sample.time > traits.conversion.to_ns(thread.complete_from));
      if (found || thread.whole) continue;
      thread.chunks *= 4;
      enough = false;
    }
    if (enough) return tails;
  }
}

template <class T>
BatchPart append(const std::vector<T>& part, std::vector<T>& all) {
  all.insert(all.end(), part.begin(), part.end());
  return {static_cast<u32>(all.size() - part.size()), static_cast<u32>(part.size())};
}

}  // namespace

Batch last_samples(Session& session, const SamplingOptions& options) {
  std::optional<Tails> tails = collect_from_end(session, options);
  if (!tails) tails = collect(session, options, nullptr);
  std::vector<const Kept*> ordered;
  for (const auto& [tid, tail] : *tails) {
    for (const Kept& kept : tail) ordered.push_back(&kept);
  }
  std::ranges::sort(ordered, {}, &Kept::order);

  Batch batch;
  batch.blocks = session.blocks().blocks();
  for (const Kept* kept : ordered) {
    RawSample& sample = batch.samples.emplace_back(kept->sample);
    sample.chain = append(kept->chain, batch.words);
    sample.words = append(kept->words, batch.words);
    sample.branches = append(kept->branches, batch.branches);
  }
  return batch;
}

}  // namespace ptdecode

#include "record/collector.h"

#include <algorithm>
#include <utility>

namespace ptdecode::recorder {
namespace {

/// Of one ring. More go to the file, though their trace may never be wanted.
constexpr size_t kMostWaitingSwitchBytes = 8 << 20;

/// How often `revive_trace` enables a trace after it has been drained.
constexpr int kRevivals = 20;

}  // namespace

Collector::Collector(const EventPlan& plan, const SnapshotOptions& snapshots,
                     const std::optional<TimeConversion>& clock, EventRings& rings, RecordingFile& file,
                     BuildIdList& build_ids, RecordSummary& summary)
    : plan_(plan),
      rings_(rings),
      file_(file),
      build_ids_(build_ids),
      summary_(summary),
      clock_(clock),
      most_triggers_(snapshots.most_triggers != 0 ? snapshots.most_triggers : kNever),
      samples_(static_cast<u64>(std::min(snapshots.sample_seconds, 1e9) * 1e9)) {
  for (Ring& ring : rings.rings()) {
    RingState& state = states_.emplace_back();
    if (plan.snapshots && ring.aux() != nullptr) state.switches.emplace(rings.sizes().aux);
  }
  for (const Event& event : rings.events()) events_.add(event.attr, bytes_of(std::span(event.ids)));
}

void Collector::collect(bool requested) {
  samples_.prune();
  read_records();
  if (!plan_.snapshots) {
    write_trace(false);
  } else if (requested || !calls_.empty()) {
    write_snapshot(requested, false);
  }
  file_.end_batch();
}

void Collector::finish(bool requested) {
  read_records();
  if (!plan_.snapshots) {
    write_trace(true);
  } else if (!has_enough_triggers()) {
    // After a call of a trigger's function, an ordinary end is of no interest.
    write_snapshot(requested || (summary_.calls == 0 && calls_.empty()), true);
  }
  announce_last_losses();
}

void Collector::revive_trace() {
  for (const Ring& ring : rings_.rings()) {
    int& due = states_[ring.identity().queue].revivals_due;
    if (due == 0) continue;
    ring.switch_trace(true);
    --due;
  }
}

void Collector::read_records() {
  for (Ring& ring : rings_.rings()) {
    records_.clear();
    ring.take_records(records_);
    for (Bytes rest = records_; !rest.empty();) {
      const size_t size = load<perf_event_header>(rest.data()).size;
      take(rest.first(size), states_[ring.identity().queue]);
      rest = rest.subspan(size);
    }
  }
  // A full disk can cut a batch anywhere, and a sample's name and mappings may be in another cpu's ring.
  file_.add_records(batch_samples_);
  batch_samples_.clear();
}

void Collector::take(Bytes bytes, RingState& ring) {
  const auto header = load<perf_event_header>(bytes.data());
  Record record{header.type, header.misc, bytes.subspan(sizeof header)};
  if (record.type == PERF_RECORD_SAMPLE) {
    events_.identify(record);
    return take_sample(record, bytes);
  }
  if (record.type == PERF_RECORD_MMAP2) build_ids_.add(record);
  count_loss(record);
  if (!ring.switches || !SwitchBacklog::takes(record.type)) return file_.add_records(bytes);
  ring.switches->add(bytes);
  if (ring.switches->size() > kMostWaitingSwitchBytes) write_switches(*ring.switches);
}

void Collector::write_switches(SwitchBacklog& switches) { file_.add_records(bytes_of(switches.take())); }

void Collector::take_sample(const Record& record, Bytes bytes) {
  if (!plan_.snapshots) {
    ++summary_.samples;
    batch_samples_.insert(batch_samples_.end(), bytes.begin(), bytes.end());
    return;
  }
  if (record.event >= 0 && plan_.events[record.event].role == PlannedEvent::Role::Trigger)
    calls_.push_back(record.time);
  samples_.add(record.time, bytes);
}

void Collector::count_loss(const Record& record) {
  Losses& lost = summary_.lost;
  const auto words = [&] {
    ByteReader reader(record.body);
    return std::array{reader.read<u64>(), reader.read<u64>(), reader.read<u64>()};
  }();
  switch (record.type) {
    case PERF_RECORD_LOST: lost.records += words[1]; break;
    case PERF_RECORD_LOST_SAMPLES: lost.records += words[0]; break;
    case PERF_RECORD_THROTTLE: ++lost.throttles; break;
    case PERF_RECORD_FORK: lost.threads += plan_.per_thread ? 1 : 0; break;
    case PERF_RECORD_AUX:
      lost.trace_stretches += (words[2] & PERF_AUX_FLAG_TRUNCATED) != 0 ? 1 : 0;
      lost.partial_traces += (words[2] & PERF_AUX_FLAG_PARTIAL) != 0 ? 1 : 0;
      break;
    default: break;
  }
}

void Collector::write_extract(const Ring& ring, const AuxExtract& extract) {
  if (extract.size() == 0) return;
  perf_file::Auxtrace header = ring.identity();
  header.reference = read_cpu_counter();  // a trace's timestamps lack their top bits, and are earlier than this
  file_.add_trace(header, extract);
  summary_.trace_bytes += extract.size();
}

void Collector::write_trace(bool is_last) {
  for (Ring& ring : rings_.rings()) {
    if (ring.aux() == nullptr) continue;
    const AuxExtract extract = ring.aux()->take(is_last);
    write_extract(ring, extract);
    ring.aux()->release();
    if (extract.size() == 0 || is_last) continue;
    ring.switch_trace(true);
    states_[ring.identity().queue].revivals_due = kRevivals;
  }
}

void Collector::write_snapshot(bool requested, bool is_last) {
  for (const Ring& ring : rings_.rings()) ring.switch_trace(false);
  const u64 stopped = clock_ && plan_.unit ? clock_->to_ns(read_cpu_counter()) : 0;
  read_records();  // stopping makes some, and another cpu may have had samples from just before a call
  if (!requested && calls_.empty()) return;

  std::ranges::sort(calls_);
  for (const u64 time : std::exchange(calls_, {})) {
    if (has_enough_triggers()) break;
    write_samples_until(time);
    ++summary_.calls;
    ++summary_.triggers;
    if (stopped > time) summary_.trigger_delay = std::max<u64>(summary_.trigger_delay, stopped - time);
  }
  if (requested && !has_enough_triggers()) {
    write_samples_until(samples_.latest_time());
    ++summary_.triggers;
  }
  for (Ring& ring : rings_.rings()) {
    if (ring.aux() == nullptr) continue;
    write_switches(*states_[ring.identity().queue].switches);
    write_extract(ring, ring.aux()->take_snapshot());
  }
  if (is_last || has_enough_triggers()) return;
  for (const Ring& ring : rings_.rings()) ring.switch_trace(true);
}

void Collector::write_samples_until(u64 time) {
  samples_.take_until(time, [&](Bytes record) {
    file_.add_records(record);
    ++summary_.samples;
  });
}

// The kernel announces a loss with the next record that fits, and at the end there is none.
void Collector::announce_last_losses() {
  const u64 lost = rings_.lost_records();
  if (lost <= summary_.lost.records) return;
  const Event& event = rings_.events().front();
  ByteWriter record;
  record.begin_record(PERF_RECORD_LOST).put(event.ids.front(), u64{lost - summary_.lost.records});
  put_sample_id(record, event.attr, {.cpu = 0, .id = event.ids.front()});
  record.end_record();
  take(record.bytes(), states_.front());
}

}  // namespace ptdecode::recorder

#include "analysis/cut/piece.h"

#include <fmt/core.h>

#include <set>

#include "analysis/cut/chosen_trace.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

/// perf pads each buffer to a multiple of this.
constexpr u64 kAuxAlignment = 8;

/// One of the kernel's AUX rings: {cpu, -1}, or {-1, tid}.
using RingKey = std::pair<i32, i32>;

RingKey ring_key(const AuxBuffer& buffer) { return {buffer.cpu, buffer.cpu == -1 ? buffer.tid : -1}; }

/// For each buffer, the least range of the file that holds all its bytes that are wanted; empty if there are none.
std::vector<FileRange> wanted_parts(const std::vector<AuxBuffer>& buffers, const std::vector<FileRange>& wanted) {
  std::map<u64, size_t> by_end;
  for (size_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index].size != 0) by_end[buffers[index].file_offset + buffers[index].size] = index;
  }
  std::vector<FileRange> parts(buffers.size(), {kNever, 0});
  for (const FileRange& range : wanted) {
    for (auto at = by_end.upper_bound(range.begin); at != by_end.end(); ++at) {
      const auto [end, index] = *at;
      if (buffers[index].file_offset >= range.end) break;
      parts[index].begin = std::min(parts[index].begin, std::max(range.begin, buffers[index].file_offset));
      parts[index].end = std::max(parts[index].end, std::min(range.end, end));
    }
  }
  return parts;
}

/// The trace that a piece keeps. Of each ring that is one stretch, because perf would decode across a gap.
class KeptTrace {
 public:
  KeptTrace(const std::vector<AuxBuffer>& buffers, const std::vector<FileRange>& wanted) {
    const std::vector<FileRange> parts = wanted_parts(buffers, wanted);
    std::map<RingKey, std::vector<size_t>> rings;
    for (size_t index = 0; index < buffers.size(); ++index) {
      if (buffers[index].record == kNever) {
        rings[ring_key(buffers[index])].push_back(index);
      } else if (parts[index].end != 0) {
        samples_.insert(buffers[index].record);
      }
    }
    for (const auto& [key, members] : rings) {
      const auto is_wanted = [&](size_t index) { return parts[index].end != 0; };
      const auto first = std::ranges::find_if(members, is_wanted);
      const auto end = std::find_if(members.rbegin(), members.rend(), is_wanted).base();
      std::vector<AuxBuffer>& kept = rings_[key];
      for (auto member = first; member < end; ++member) kept.push_back(buffers[*member]);
      if (!kept.empty()) trim(kept, parts[*first].begin, parts[end[-1]].end);
    }
  }

  /// Whether the trace in this sample record is wanted.
  bool has_sample(size_t record) const { return samples_.contains(record); }

  std::vector<AuxBuffer> buffers() const {
    std::vector<AuxBuffer> all;
    for (const auto& [key, kept] : rings_) all.insert(all.end(), kept.begin(), kept.end());
    std::ranges::sort(all, {}, &AuxBuffer::file_offset);
    return all;
  }

  /// What an AUX record should announce in the piece; nothing if none of its trace is kept.
  std::optional<AuxNotice> clip(const Record& record) const {
    auto ring = rings_.find({record.cpu, -1});
    if (ring == rings_.end()) ring = rings_.find({-1, record.tid});
    if (ring == rings_.end() && rings_.size() == 1 && rings_.begin()->first.first == -1) ring = rings_.begin();
    ByteReader body(record.body);
    const auto whole = body.read<AuxNotice>();
    if (!body.ok() || ring == rings_.end() || ring->second.empty()) return std::nullopt;

    const bool overwrites = (whole.flags & PERF_AUX_FLAG_OVERWRITE) != 0;
    const u64 whole_end = overwrites ? whole.offset : whole.offset + whole.size;
    const u64 begin = std::max(whole_end - std::min(whole.size, whole_end), ring->second.front().offset);
    const u64 end = std::min(whole_end, ring->second.back().offset + ring->second.back().size);
    if (end < begin || (end == begin && whole.size != 0)) return std::nullopt;
    // A loss comes at the end of what the record announced.
    const u64 flags = end == whole_end ? whole.flags : whole.flags & ~u64{PERF_AUX_FLAG_TRUNCATED};
    return AuxNotice{overwrites ? end : begin, end - begin, flags};
  }

 private:
  /// Shortens a ring's first and last buffer to these offsets in the file.
  static void trim(std::vector<AuxBuffer>& kept, u64 begin, u64 end) {
    AuxBuffer& first = kept.front();
    // Snapshots overlap, and readers find out where by comparing them whole.
    const bool is_continued = kept.size() == 1 || first.offset + first.size - kept[1].offset < kAuxAlignment;
    kept.back().size = end - kept.back().file_offset;
    const u64 skipped = is_continued ? (begin - first.file_offset) / kAuxAlignment * kAuxAlignment : 0;
    first.file_offset += skipped;
    first.offset += skipped;
    first.size -= skipped;
  }

  std::map<RingKey, std::vector<AuxBuffer>> rings_;
  std::set<size_t> samples_;
};

/// Chooses the records of a piece. Those that describe processes and code are all kept: what holds at one time can
/// have been told at any other.
class RecordChooser {
 public:
  RecordChooser(const Session& session, const DecodeOptions& decode, const SampleFilter& filter,
                const ChosenTrace& chosen, const KeptTrace& trace)
      : session_(session),
        decode_(decode),
        filter_(filter),
        chosen_(chosen),
        trace_(trace),
        timed_(session.traits({}).timed),
        symbolizer_(session.timeline()) {}

  std::vector<Piece::KeptRecord> choose() {
    for (size_t number = 0; number < session_.data().record_count(); ++number) take(number);
    for (const auto& [kind, number] : last_before_) kept_.push_back({number});
    std::ranges::sort(kept_, {}, &Piece::KeptRecord::number);
    return std::move(kept_);
  }

 private:
  void take(size_t number) {
    const Record record = session_.data().record(number);
    switch (record.type) {
      case 0: return;  // a time mark, which is not in the file
      case PERF_RECORD_AUX:
        if (const std::optional<AuxNotice> notice = trace_.clip(record)) kept_.push_back({number, notice});
        return;
      case PERF_RECORD_SWITCH:
      case PERF_RECORD_SWITCH_CPU_WIDE:
      case PERF_RECORD_ITRACE_START: return take_switch(number, record);
      case PERF_RECORD_SAMPLE:
        if (trace_.has_sample(number) || is_chosen(number, record)) return kept_.push_back({number});
        if (is_sched_switch(record)) take_switch(number, record);
        return;
      default: kept_.push_back({number});
    }
  }

  /// Keeps those during the kept trace, and the last of each kind before it, which tells the thread at its start.
  void take_switch(size_t number, const Record& record) {
    const u64 tick = timed_ ? session_.format()->merge_tick({}, number) : 0;
    TickSpan needed = chosen_.ticks;
    if (const auto own = chosen_.switch_ticks.find(record.cpu); own != chosen_.switch_ticks.end())
      needed.add(own->second);
    if (record.is_guests()) {
      kept_.push_back({number});  // its `cpu` does not tell where it matters
    } else if (tick != 0 && tick < needed.first) {
      last_before_[{record.cpu, record.cpu < 0 ? record.tid : -1, record.type,
                    (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0}] = number;
    } else if (tick <= needed.last) {
      kept_.push_back({number});
    }
  }

  bool is_sched_switch(const Record& sample) const {
    return sample.event >= 0 && session_.data().events()[sample.event].name == "sched:sched_switch";
  }

  bool is_chosen(size_t number, const Record& sample) {
    if (!selects_cpu(decode_, sample.cpu) || !selects_time(decode_, sample.time)) return false;
    if (const std::optional<CallExtent>& call = decode_.call) {
      const bool during = !call->timed || (call->times.first <= sample.time && sample.time <= call->times.last);
      if (sample.tid != call->tid || !during) return false;
    }
    const Task task = session_.timeline().task_of(sample, sample.pid, sample.tid, number);
    return filter_.passes(symbolizer_, task, session_.data().sample_fields(sample).ip);
  }

  const Session& session_;
  const DecodeOptions& decode_;
  const SampleFilter& filter_;
  const ChosenTrace& chosen_;
  const KeptTrace& trace_;
  bool timed_;
  Symbolizer symbolizer_;
  std::vector<Piece::KeptRecord> kept_;
  std::map<std::tuple<i32, i32, u32, bool>, size_t> last_before_;  ///< by cpu, thread, type and direction
};

/// Whether a thread ran on two cpus during the kept trace. The cpus' stretches start and end at different times, so
/// then some of its visits outside the chosen part can be missing between others.
bool threads_change_cpu(const Session& session, const ChosenTrace& chosen) {
  TickSpan kept = chosen.ticks;
  for (const auto& [cpu, ticks] : chosen.switch_ticks) kept.add(ticks);
  std::map<i32, i32> cpu_of_thread;
  for (size_t number = 0; number < session.data().record_count(); ++number) {
    const u32 type = session.data().record_type(number);
    if (type != PERF_RECORD_SWITCH && type != PERF_RECORD_SWITCH_CPU_WIDE && type != PERF_RECORD_AUX) continue;
    const u64 tick = session.format()->merge_tick({}, number);
    if (tick < kept.first || tick > kept.last) continue;
    const Record record = session.data().record(number);
    if (record.tid > 0 && cpu_of_thread.try_emplace(record.tid, record.cpu).first->second != record.cpu) return true;
  }
  return false;
}

}  // namespace

Piece choose_piece(Session& session, const CutOptions& options) {
  const SampleFilter filter(session, options.filter);
  const ChosenTrace chosen = find_chosen_trace(session, options.decode, filter);
  const KeptTrace trace(session.data().aux_buffers(), chosen.ranges);
  Piece piece{trace.buffers(), RecordChooser(session, options.decode, filter, chosen, trace).choose()};
  if (const TraceTraits traits = session.traits({}); traits.timed) {
    piece.times = {traits.conversion.to_ns(chosen.ticks.first), traits.conversion.to_ns(chosen.ticks.last)};
    if (traits.per_cpu && threads_change_cpu(session, chosen)) {
      session.warn(
          fmt::format("threads change cpu, so the piece has all of their chosen trace only from {}ns to {}ns; "
                      "a call outside that can seem longer than it was",
                      piece.times->first, piece.times->last));
    }
  }
  return piece;
}

}  // namespace ptdecode

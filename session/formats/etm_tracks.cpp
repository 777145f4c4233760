#include "session/formats/etm_tracks.h"

#include <fmt/format.h>

#include <algorithm>

namespace ptdecode {
namespace {

constexpr u8 kFlushId = 0x7b;  // the formatter's own sources, which carry no trace
constexpr u8 kTriggerId = 0x7d;

i32 cpu_of(const AuxPiece& piece) { return piece.buffer->cpu != -1 ? piece.buffer->cpu : piece.record.cpu; }

}  // namespace

EtmTracks::EtmTracks(const PerfData& data, const Timeline& timeline, const EtmUnits& units)
    : data_(data), timeline_(timeline), units_(units), frames_(data.source()) {
  RecordedTrace trace = read_recorded_trace(data, {.snapshots = units.snapshots(),
                                                   .cut_at_records = true,
                                                   .unformatted = units.all().front().protocol == etm::Protocol::Ete});
  // A shared sink is emptied into the ring of whichever cpu stops last, so one track takes from many rings.
  std::vector<std::pair<const AuxPiece*, bool>> pieces;
  for (const AuxQueue& queue : trace.queues) {
    for (const AuxPiece& piece : queue.pieces) pieces.emplace_back(&piece, (queue.ring_flags & kUnformatted) != 0);
  }
  std::ranges::stable_sort(pieces, {}, [](const auto& entry) { return entry.first->record.number; });
  for (const auto& [piece, unformatted] : pieces) unformatted ? add_unformatted(*piece) : add_formatted(*piece);

  troubles_ = std::move(trace.troubles);
  if (stray_bytes_ != 0) {
    troubles_.push_back(
        {Trouble::Kind::Undecoded, fmt::format("skipped {} bytes of CoreSight trace with ids that no cpu has ({:#x})",
                                               stray_bytes_, fmt::join(stray_ids_, ", "))});
  }
  if (sourceless_bytes_ != 0) {
    troubles_.push_back(
        {Trouble::Kind::Undecoded,
         fmt::format("skipped {} bytes of CoreSight trace that come before any trace id", sourceless_bytes_)});
  }
}

void EtmTracks::add_unformatted(const AuxPiece& piece) {
  open(piece, describe(piece, units_.of_cpu(cpu_of(piece)))).append_raw(piece.file_offset, piece.size);
}

void EtmTracks::add_formatted(const AuxPiece& piece) {
  const std::deque<etm::Slab>& slabs = frames_.slabs();
  size_t begin = slabs.size();
  const u64 torn = std::min(-piece.offset_in_record % etm::kFrameSize, piece.size);  // the rest of a frame
  sourceless_bytes_ += frames_.add(piece.file_offset + torn, piece.size - torn);
  while (begin < slabs.size()) {
    size_t end = begin + 1;
    while (end < slabs.size() && !slabs[end].after_barrier) ++end;
    add_slabs(piece, begin, end);
    begin = end;
  }
}

/// Adds a segment for each source of slabs that have no barrier between them.
void EtmTracks::add_slabs(const AuxPiece& piece, size_t begin, size_t end) {
  std::map<u8, std::vector<std::pair<size_t, etm::Share>>> sources;
  for (size_t slab = begin; slab < end; ++slab) {
    for (const etm::Share& share : frames_.slabs()[slab].shares) sources[share.id].emplace_back(slab, share);
  }
  for (const auto& [id, shares] : sources) {
    if (const etm::Unit* unit = units_.of_id(id, cpu_of(piece))) {
      etm::Segment segment = describe(piece, *unit);
      segment.after_gap |= frames_.slabs()[begin].after_barrier;
      etm::Track& track = open(piece, segment);
      for (const auto& [slab, share] : shares) track.append_share(slab, share);
    } else if (id != kFlushId && id != kTriggerId) {
      stray_ids_.insert(id);
      for (const auto& [slab, share] : shares) stray_bytes_ += share.size;
    }
  }
}

etm::Segment EtmTracks::describe(const AuxPiece& piece, const etm::Unit& unit) const {
  const AuxBuffer& buffer = *piece.buffer;
  const AuxRecord& record = piece.record;
  etm::Segment segment{&unit, std::min<u64>(record.number, data_.record_count()), record.time};
  segment.per_thread = buffer.cpu == -1;
  // A shared sink holds other cpus' trace too, of whose threads the record says nothing.
  segment.tid = segment.per_thread ? buffer.tid : unit.cpu == buffer.cpu ? record.tid : -1;
  segment.after_gap = piece.join != AuxPiece::Join::Continues;
  segment.after_loss = piece.join == AuxPiece::Join::AfterLoss;
  // TRBE stops at the end of its buffer while the unit goes on. If the record is TRUNCATED too, the merge reports it.
  segment.before_loss = (record.flags & (PERF_AUX_FLAG_COLLISION | PERF_AUX_FLAG_TRUNCATED)) == PERF_AUX_FLAG_COLLISION;
  return segment;
}

etm::Track& EtmTracks::open(const AuxPiece& piece, etm::Segment segment) {
  const etm::Unit& unit = *segment.unit;
  const Key key = segment.per_thread ? Key(-1, segment.tid) : Key(unit.cpu, -1);
  etm::Track& track = tracks_.try_emplace(key, frames_).first->second;
  if (!segment.per_thread && !unit.thread_in_vmid() && !unit.thread_in_context_id()) {
    find_thread(segment, track.segments().empty() ? 0 : track.segments().back().moment);
    if (segment.tid == -1) segment.tid = piece.record.tid;  // those who share a sink are of one session
  }
  track.open(segment);
  return track;
}

/// For trace that names no thread: takes the last that the sideband shows on its cpu, and notes if others ran too.
void EtmTracks::find_thread(etm::Segment& segment, Moment since) {
  const std::span<const CpuSwitch> switches = timeline_.switches(segment.unit->cpu);
  auto change = std::ranges::lower_bound(switches, segment.moment, {}, &CpuSwitch::record);
  while (change != switches.begin() && !segment.by_schedule) {
    --change;
    if (change->record < since && segment.tid != -1) break;
    if (change->tid <= 0) continue;
    if (segment.tid == -1) segment.tid = change->tid;
    segment.by_schedule = change->tid != segment.tid;
  }
  has_mixed_threads_ |= segment.by_schedule;
}

}  // namespace ptdecode

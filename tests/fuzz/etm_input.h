// What the two CoreSight fuzzers share.
#pragma once

#include "decoder/etm/etm_decoder.h"
#include "session/formats/etm_units.h"
#include "tests/fuzz/trace_input.h"

namespace ptdecode::fuzz {

/// Those from `kFirstFormatted` on have their trace in frames.
inline const std::deque<Scene>& etm_scenes() {
  static const std::deque<Scene> all =
      open_scenes({"ete-thread", "ete-trbe", "etm4-raytrace", "etm4-retstack", "etm4-cycacc", "etm4-a32"});
  return all;
}

constexpr size_t kFirstFormatted = 2;

/// The input's unit, with the changes that it asks for.
inline etm::Unit unit_of(const TraceInput& input) {
  etm::Unit unit = EtmUnits(input.scene->data()).all().front();
  unit.config ^= input.head.changes[0];
  unit.idr2 ^= input.head.changes[1];
  if (input.option(0)) unit.idr0 ^= 1 << 29;
  return unit;
}

/// Decodes the input whole and in chunks. The shares of all sources in its frames go into one track.
inline void decode_etm(const TraceInput& input, const etm::Unit& unit, bool reference) {
  const bool formatted = (input.head.recording % etm_scenes().size() >= kFirstFormatted) != input.option(1);
  etm::FrameStore frames(input.source);
  etm::Track track(frames);
  for (const Extent& extent : input.extents(1)) {
    size_t slab = frames.slabs().size();
    if (formatted) frames.add(extent.file_offset, extent.size);
    if (formatted && slab == frames.slabs().size()) continue;
    track.open({.unit = &unit, .moment = extent.order, .tid = 1, .after_gap = extent.fresh});
    if (!formatted) track.append_raw(extent.file_offset, extent.size);
    for (; slab < frames.slabs().size(); ++slab) {
      for (const etm::Share& share : frames.slabs()[slab].shares) track.append_share(slab, share);
    }
  }
  if (track.size() == 0) return;

  etm::Options options{.sideband_time = input.option(2), .reference = reference};
  options.count_cycles = unit.has_cycle_counts() && input.option(3);
  if (unit.has_timestamps()) options.to_tick = [](u64 timestamp) { return timestamp; };
  const etm::Decoder whole(track, input, options);
  options.chunk_bytes = (input.head.chunk_bytes + 1) * (reference ? 8 : 1);
  require_same_flow(whole, etm::Decoder(track, input, options));
  if (input.option(4)) etm::list_packets(track, track.segments().front(), [](u64, std::string_view) {});
}

}  // namespace ptdecode::fuzz

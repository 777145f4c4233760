// Sorts the pieces of a CoreSight recording into a track for each trace unit or thread.
#pragma once

#include <map>
#include <set>

#include "decoder/etm/track.h"
#include "session/formats/etm_units.h"
#include "session/formats/recorded_trace.h"
#include "session/sideband/timeline.h"

namespace ptdecode {

/// It refers to all that it was made from.
class EtmTracks {
 public:
  /// A cpu's trace or, with -1 for the cpu, a thread's.
  using Key = std::pair<i32, i32>;

  EtmTracks(const PerfData& data, const Timeline& timeline, const EtmUnits& units);

  const std::map<Key, etm::Track>& all() const { return tracks_; }
  const std::vector<Trouble>& troubles() const { return troubles_; }

  /// Whether some segment holds the trace of several threads and does not name them.
  bool has_mixed_threads() const { return has_mixed_threads_; }

 private:
  void add_unformatted(const AuxPiece& piece);
  void add_formatted(const AuxPiece& piece);
  void add_slabs(const AuxPiece& piece, size_t begin, size_t end);
  etm::Segment describe(const AuxPiece& piece, const etm::Unit& unit) const;
  etm::Track& open(const AuxPiece& piece, etm::Segment segment);
  void find_thread(etm::Segment& segment, Moment since);

  const PerfData& data_;
  const Timeline& timeline_;
  const EtmUnits& units_;
  etm::FrameStore frames_;
  std::map<Key, etm::Track> tracks_;
  std::vector<Trouble> troubles_;
  bool has_mixed_threads_ = false;
  u64 stray_bytes_ = 0;  ///< with `stray_ids_`, which no cpu has
  std::set<unsigned> stray_ids_;
  u64 sourceless_bytes_ = 0;  ///< before the first id of an AUX record's frames
};

}  // namespace ptdecode

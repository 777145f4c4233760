// Groups AUX buffers into queues and joins them, for every format, so that no byte comes twice and none is padding.
//
//   buffers    [0 ........ 400]    [300 ........ 700]      [900 .. 1000]     places in the kernel's ring
//   pieces     [0 ........ 400]         [400 ... 700]      [900 .. 1000]     the last follows a gap
//   cut        [0 . 250][. 400]         [400 ... 700]      [900 .. 1000]     where AUX records end
#pragma once

#include <span>

#include "auxtrace/queues/aux_queue.h"

namespace ptdecode {

/// How a buffer follows the one before it.
struct BufferOverlap {
  u64 new_from = 0;  ///< where its new trace starts; its size if it has none that can be decoded
  bool continues = false;
  u64 padding = 0;  ///< bytes at the end of the earlier one that are not trace
};

/// What a format says of its buffers.
struct JoinRules {
  /// The buffers are snapshots or samples: they may overlap, and trace between them is not expected.
  bool snapshots = false;

  /// Compares two snapshots by their contents, for formats whose snapshots do not tell their true place in the ring.
  std::function<BufferOverlap(Bytes earlier, Bytes later)> find_overlap{};

  /// With `find_overlap`: whether decoding can start anywhere in a snapshot. Without this, it always can.
  std::function<bool(Bytes snapshot)> has_sync_point{};

  /// Gives each AUX record's trace a piece of its own, for formats that start anew or change thread there.
  bool cut_at_records = false;

  /// Whether a ring is taken to hold unformatted CoreSight trace, if its records do not decide that.
  bool unformatted = false;

  /// Records do not wrap, so the recorder leaves out the end of the ring if that holds less than one.
  u64 record_size = 1;
};

/// PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW
inline constexpr u64 kUnformatted = 0x100;

/// What the joining had to leave out or put right.
struct JoinCounts {
  u64 missing_bytes = 0;      ///< that the kernel wrote and the file lacks, snapshots aside
  u64 skipped_snapshots = 0;  ///< without a sync point
  u64 skipped_bytes = 0;      ///< of those
  u64 odd_records = 0;        ///< AUX records whose flags contradict the rest of their ring
};

struct JoinedTrace {
  std::vector<AuxQueue> queues;  ///< none is empty
  JoinCounts counts;
};

/// `buffers` are in file order, and must outlive the result. `records` matter only with `cut_at_records`.
JoinedTrace join_buffers(const ByteSource& source, std::span<const AuxBuffer> buffers,
                         std::span<const AuxRecord> records, const JoinRules& rules);

}  // namespace ptdecode

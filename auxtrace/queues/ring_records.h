#pragma once

#include "auxtrace/queues/join.h"

namespace ptdecode {

/// The recorder pads each buffer to a multiple of this.
inline constexpr u64 kBufferAlignment = 8;

/// The AUX records of one ring, by their places in it.
class RingRecords {
 public:
  RingRecords(const std::vector<AuxRecord>& records, const JoinRules& rules);

  /// PERF_AUX_FLAG_OVERWRITE and kUnformatted, as most records have them. One damaged record cannot change them.
  u64 ring_flags() const { return ring_flags_; }
  bool overwrites() const;
  u64 odd_records() const { return odd_records_; }

  /// How many of the last bytes of a buffer that ends at this place are padding, if a record tells; otherwise 0.
  u64 padding_at(u64 end) const;

  /// Cuts pieces where records start and end. Only padding is left out: trace whose record is lost is a piece too.
  std::vector<AuxPiece> cut(const std::vector<AuxPiece>& pieces);

  /// Bytes that records announce and that `cut` has not met.
  u64 unmet_bytes() const;

 private:
  struct Span {
    u64 begin;
    u64 end;
    AuxRecord record;
    u64 met = 0;
  };

  void cut_piece(const AuxPiece& whole, std::vector<AuxPiece>& parts);

  std::vector<Span> spans_;  ///< in order, none empty, and no two overlap
  std::vector<u64> losses_;  ///< in order: the places after which the hardware's trace was dropped
  u64 ring_flags_ = 0;
  u64 odd_records_ = 0;
};

}  // namespace ptdecode

// What the hot loop reads and what it leaves behind, besides edges.
#pragma once

#include <array>

#include "decoder/pt/packet.h"

namespace ptdecode::pt {

/// A timing packet, and where in the flow it fell.
struct Reading {
  u32 edge;
  u32 instructions;
  u64 count;  ///< cycles or MTC periods since the hot loop was entered
};

/// The hot loop works out no time. It only counts, and logs the count at each timing packet; the Timekeeper then turns
/// as much of the log into time as the consumer needs.
struct ReadingLog {
  enum class Counter : bool { MtcPeriods, Cycles };

  Counter counter = Counter::MtcPeriods;
  u8 last_mtc = 0;
  u64 limit = 0;  ///< the count stays below it, so that no context switch is passed
  u32 size = 0;
  std::array<Reading, 512> readings;  ///< the first tells where the loop began, with a count of 0

  u64 count() const { return readings[size - 1].count; }
};

/// The packets that the hot loop reads.
struct Feed {
  /// So many bytes can be read from `end` on.
  static constexpr u64 kOverread = 16;

  const u8* next;
  const u8* end;  ///< no packet is begun from here on
  TntBits bits;
  LastIp last_ip;
  bool after_cyc;  ///< the last packet but PAD was a CYC
};

/// From the payloads of two MTC packets in a row.
constexpr unsigned periods_between(u8 earlier, u8 later) { return 1 + static_cast<u8>(later - earlier - 1); }

constexpr bool is_cyc(u8 header) { return (header & 3) == 3; }
constexpr bool is_tip(u8 header) { return (header & 0x1f) == kTipOpcode; }

/// The size of the CYC packet that starts `word`, if that is 1 or 2; otherwise 0. How long it is cannot be predicted,
/// so nothing here branches on that.
inline unsigned read_short_cyc(u64 word, u64& cycles) {
  constexpr u64 kCutByOverflow = 0xf30204;  // erratum SKD007
  const u64 more = word >> 2 & 1;
  cycles = (word >> 3 & 0x1f) | (word >> 4 & 0xfe0 & -more);
  return (word & 0x104) == 0x104 || (word & 0xffff04) == kCutByOverflow ? 0 : 1 + more;
}

/// Adds up cycles without following the code.
struct Skim {
  u64 cycles = 0;
  bool has_cyc = false;
  bool after_cyc = false;

  /// Passes over short TNT, TIP and CYC packets and a little padding, outside a block. Returns their size.
  size_t pass(Bytes bytes) {
    size_t at = 0;
    for (size_t size = 1; size != 0 && at + sizeof(u64) < bytes.size(); at += size) {
      const u64 word = load<u64>(bytes.data() + at);
      const u8 header = word;
      u64 count = 0;
      if (is_cyc(header) && (size = read_short_cyc(word, count)) != 0) {
        cycles += count;
        has_cyc = after_cyc = true;
      } else if (is_short_tnt(header) || (is_tip(header) && LastIp::kBytes[header >> 5] != 0)) {
        size = is_short_tnt(header) ? 1 : 1 + LastIp::kBytes[header >> 5];
        after_cyc = false;
      } else {
        size = word != 0 ? std::countr_zero(word) / 8 : 0;
      }
    }
    return at;
  }
};

}  // namespace ptdecode::pt

// The packets of ETMv4 and ETE instruction trace, as far as a unit without speculation sends them.
#pragma once

#include <array>

#include "decoder/etm/unit.h"

namespace ptdecode::etm {

inline constexpr std::array<u8, 12> kSync = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80};

/// The A-Sync packet of a protocol.
inline Bytes sync_of(const Unit& unit) { return Bytes(kSync).last(unit.is_v4() ? kSync.size() : 6); }

/// The place of the first A-Sync packet, or the size of `bytes`.
size_t find_sync(Bytes bytes, const Unit& unit);

/// Outcomes of branches, the oldest in bit 0.
struct Atoms {
  u32 bits = 0;
  u32 count = 0;

  bool operator==(const Atoms&) const = default;
};

inline constexpr u8 kFirstAtomHeader = 0xc0;

/// What each header from kFirstAtomHeader on holds.
inline constexpr std::array<Atoms, 64> kAtomsOfHeader = [] {
  std::array<Atoms, 64> table;
  for (u32 taken = 3; taken <= 23; ++taken) {  // format 6
    table[taken - 3] = {(2U << taken) - 1, taken + 1};
    table[0x20 + taken - 3] = {(1U << taken) - 1, taken + 1};
  }
  constexpr u32 kFormat4[] = {0b1110, 0b0000, 0b1010, 0b0101};
  for (u32 bits = 0; bits < 8; ++bits) {
    table[0x36 + bits % 2] = {bits % 2, 1};
    table[0x18 + bits % 4] = {bits % 4, 2};
    table[0x38 + bits] = {bits, 3};
    table[0x1c + bits % 4] = {kFormat4[bits % 4], 4};
  }
  table[0x15] = {0b00000, 5};
  table[0x16] = {0b01010, 5};
  table[0x17] = {0b10101, 5};
  table[0x35] = {0b11110, 5};
  return table;
}();

inline const Atoms& atoms_of(u8 header) { return kAtomsOfHeader[header - kFirstAtomHeader]; }

/// An Instrumentation packet is this header, the exception level, and eight bytes of payload.
inline constexpr u8 kInstrumentationHeader = 0x09;
inline constexpr size_t kInstrumentationSize = 10;

/// Whether the header is that of a timestamp, of its marker, or of a cycle count.
inline bool is_timing_header(u8 header, const Unit& unit) {
  const u32 headers = unit.has_cycle_counts() ? 0xfffff00c : 0x0000000c;
  return header < 32 ? (headers >> header & 1) != 0 : header == 0x88;
}

enum class PacketKind : u8 {
  Bad,
  Ignored,
  TraceInfo,  ///< `value` is 1 inside a transaction
  TraceOn,
  Discard,
  Overflow,
  Timestamp,
  Cycles,  ///< `value`
  Atoms,
  Address,
  Context,
  Source,           ///< ETE: the branch at the address was taken, and none before it
  Exception,        ///< of type `value`; the address is where it returns to
  Reset,            ///< ETE: an exception without an address
  Instrumentation,  ///< ETE: a TRCIT instruction wrote `value`
  TransactionStart,
  TransactionCommit,
  TransactionFailure,
};

struct Packet {
  PacketKind kind = PacketKind::Bad;
  bool at_target = false;   ///< Exception: its address is also where the last atom led
  bool has_thread = false;  ///< it has a context that names `thread`
  u32 thread = 0;
  u64 value = 0;
};

/// Parses packets and keeps what later ones are compressed against. An address has bit 0 set for T32 code.
class PacketParser {
 public:
  /// So many bytes must be readable at a packet, whatever they hold.
  static constexpr size_t kLongestPacket = 40;

  /// Moves `at` past the packet.
  Packet parse(const u8*& at, const Unit& unit);

  /// Like `parse` if the packet is an address without a context. Otherwise returns false.
  [[gnu::always_inline]] bool parse_address(const u8*& at) {
    const u8 header = *at;
    if (header == 0x95 || header == 0x96) {
      short_address(++at, header == 0x96);
    } else if (header == 0x9a || header == 0x9b) {
      long_address(++at, header == 0x9b, false);
    } else if (header >= 0x90 && header <= 0x92) {
      ++at;
      remember(history_[header & 3]);
    } else if (header == 0x9d || header == 0x9e) {
      long_address(++at, header == 0x9e, true);
    } else {
      return false;
    }
    return true;
  }

  /// Like `parse`, for a packet that `is_timing_header`.
  [[gnu::always_inline]] Packet parse_timing(const u8*& at, const Unit& unit) {
    const u8 header = *at++;
    if (header == 0x88) return {PacketKind::Ignored};
    if (header > 0x03) return parse_cycles(at, header, unit);
    parse_timestamp(at);
    if (header == 0x03) parse_number(at);  // cycles, which are part of the next count too
    return {PacketKind::Timestamp};
  }

  u64 address() const { return history_[0]; }
  u64 timestamp() const { return timestamp_; }

  /// Addresses mean nothing before a context has told the execution state.
  bool has_context() const { return has_context_; }
  bool is_aarch64() const { return aarch64_; }

  bool operator==(const PacketParser&) const = default;

 private:
  /// A number in groups of seven bits, of which there are five at most.
  static u32 parse_number(const u8*& at) {
    u32 number = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
      number |= static_cast<u32>(*at & 0x7f) << shift;
      if (*at++ < 0x80) break;
    }
    return number;
  }

  /// Groups of seven bits replace the low bits of the last timestamp. A ninth group has eight.
  void parse_timestamp(const u8*& at) {
    u64 low = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
      low |= u64{*at & 0x7fU} << shift;
      if (*at++ >= 0x80) continue;
      timestamp_ = (timestamp_ & ~u64{0} << (shift + 7)) | low;
      return;
    }
    timestamp_ = u64{*at++} << 56 | low;
  }

  [[gnu::always_inline]] Packet parse_cycles(const u8*& at, u8 header, const Unit& unit) const {
    if (header >= 0x10) return {.kind = PacketKind::Cycles, .value = cycle_threshold_ + (header & 3U)};
    if (header < 0x0e) return {.kind = PacketKind::Cycles, .value = cycle_threshold_ + (*at++ & 15U)};
    if (unit.cycle_counts_commit()) parse_number(at);
    if (header == 0x0f) return {PacketKind::Ignored};  // the count is unknown
    return {.kind = PacketKind::Cycles, .value = cycle_threshold_ + parse_number(at)};
  }

  void remember(u64 address) { history_ = {address, history_[0], history_[1]}; }

  void short_address(const u8*& at, bool thumb) {
    const u64 bytes = load<u16>(at);
    const u64 more = bytes >> 7 & 1;
    const unsigned shift = thumb ? 1 : 2;
    const u64 low = ((bytes & 0x7f) | (bytes >> 1 & 0x7f80 & -more)) << shift | static_cast<u64>(thumb);
    remember((history_[0] & ~u64{0} << (7 + 8 * more + shift)) | low);
    at += 1 + more;
  }

  void long_address(const u8*& at, bool thumb, bool wide) {
    const auto bytes = load<u64>(at);
    const u64 low = thumb ? (bytes & 0x7f) << 1 | (bytes & 0xff00) | 1 : (bytes & 0x7f) << 2 | (bytes & 0x7f00) << 1;
    remember(((wide ? bytes : history_[0]) & ~u64{0xffffffff}) | (bytes & 0xffff0000) | low);
    at += wide ? 8 : 4;
  }

  bool parse_target(const u8*& at, const Unit& unit, Packet& packet);
  void parse_context(const u8*& at, const Unit& unit, Packet& packet);
  Packet parse_trace_info(const u8*& at, const Unit& unit);
  Packet parse_exception(const u8*& at, const Unit& unit);
  Packet parse_source(const u8*& at, u8 header);

  std::array<u64, 3> history_{};
  u64 timestamp_ = 0;
  u32 cycle_threshold_ = 0;
  bool has_context_ = false;
  bool aarch64_ = false;
};

}  // namespace ptdecode::etm

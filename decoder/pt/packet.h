// Intel PT packets (Intel SDM volume 3, "Intel Processor Trace").
#pragma once

#include <bit>
#include <optional>
#include <string>

#include "decoder/bytes.h"

namespace ptdecode::pt {

enum class PacketType : u8 {
  Bad,
  Cut,  ///< the bytes end inside it
  Pad,
  Tnt,  ///< payload: the outcomes under a leading stop bit, oldest highest
  Tip,  ///< extra: IPBytes, as for the next three
  TipPge,
  TipPgd,
  Fup,
  ModeExec,
  ModeTsx,
  Psb,
  PsbEnd,
  Ovf,
  TraceStop,
  Tsc,
  Tma,  ///< payload: CTC; extra: the fast counter
  Mtc,
  Cyc,
  Cbr,
  Pip,
  Vmcs,
  Mnt,
  Trig,  ///< extra: a FUP follows, as for Ptw, Exstop, Bep and Cfe
  Ptw,
  Mwait,
  Pwre,
  Exstop,
  Pwrx,
  Bbp,  ///< payload: block type; extra: bytes of each item
  Bip,  ///< extra: item id
  Bep,
  Cfe,  ///< payload: type, and the vector above it
  Evd,  ///< extra: type
};

struct Packet {
  PacketType type = PacketType::Bad;
  u8 size = 1;
  u16 extra = 0;
  u64 payload = 0;

  bool has_ip() const { return extra != 0; }
};

inline constexpr size_t kPsbSize = 16;
inline constexpr u8 kMtcHeader = 0x59;

// The low five bits of the packets that have an address.
inline constexpr u8 kTipOpcode = 0x0d;
inline constexpr u8 kPgeOpcode = 0x11;
inline constexpr u8 kPgdOpcode = 0x01;
inline constexpr u8 kFupOpcode = 0x1d;

/// Parses packets one by one. It has state because a byte is a BIP only inside a block, and a short TNT elsewhere.
class PacketParser {
 public:
  /// The first packet of `bytes`, which must not be empty.
  Packet parse(Bytes bytes);

  bool in_block() const { return item_size_ != 0; }
  bool operator==(const PacketParser&) const = default;

 private:
  u8 item_size_ = 0;
};

/// Expands compressed addresses.
class LastIp {
 public:
  /// Bytes of address for each IPBytes; reserved forms have none, like a suppressed address.
  static constexpr u8 kBytes[8] = {0, 2, 4, 6, 6, 0, 8, 0};

  /// `raw` may have any bits above the form's bytes.
  u64 expand(unsigned form, u64 raw) const {
    static constexpr u64 kKept[8] = {~0ULL, ~0ULL << 16, ~0ULL << 32, 0, ~0ULL << 48, ~0ULL, 0, ~0ULL};
    const u64 fresh = form == 3 ? static_cast<u64>(static_cast<i64>(raw << 16) >> 16) : raw;
    return (value_ & kKept[form]) | (fresh & ~kKept[form]);
  }

  /// The packet's address, or 0 if it is suppressed.
  u64 update(const Packet& packet) { return packet.has_ip() ? value_ = expand(packet.extra, packet.payload) : 0; }

  u64 get() const { return value_; }
  void set(u64 ip) { value_ = ip; }
  bool operator==(const LastIp&) const = default;

 private:
  u64 value_ = 0;
};

/// Branch outcomes that wait to be used, oldest in the top bit and a stop bit below the newest.
class TntBits {
 public:
  TntBits() = default;

  /// From the payload of a TNT packet, which is not 0.
  explicit TntBits(u64 payload) : bits_((payload << 1 | 1) << std::countl_zero(payload)) {}

  bool empty() const { return bits_ == kEmpty; }
  unsigned size() const { return 63 - std::countr_zero(bits_); }
  bool front() const { return (bits_ >> 63) != 0; }
  u8 front_byte() const { return bits_ >> 56; }
  bool holds(unsigned count) const { return bits_ << count != 0; }
  void pop(unsigned count = 1) { bits_ <<= count; }
  bool operator==(const TntBits&) const = default;

 private:
  static constexpr u64 kEmpty = u64{1} << 63;
  u64 bits_ = kEmpty;
};

constexpr bool is_short_tnt(u8 header) { return (header & 1) == 0 && header > 2; }

/// Joins the short TNT packets that start `word` into one TNT payload: up to seven full ones and one more. Returns
/// their number. It does not branch, so a run of packets costs the walker one misprediction rather than one each.
inline unsigned join_short_tnts(u64 word, u64& payload) {
  constexpr u64 kOnes = 0x0101010101010101;
  const unsigned full = std::countr_zero(((~word >> 7 | word) & kOnes) | u64{1} << 56) / 8;
  u64 bits = __builtin_bswap64(word) >> 1 & 0x3f * kOnes;
  bits = (bits & 0x00ff00ff00ff00ff) | (bits >> 2 & 0x0fc00fc00fc00fc0);
  bits = (bits & 0x0000ffff0000ffff) | (bits >> 4 & 0x00fff00000fff000);
  bits = (bits & 0x00000000ffffffff) | (bits >> 8 & 0x0000ffffff000000);
  payload = (bits | u64{1} << 48) >> (48 - 6 * full);

  const u8 last = word >> 8 * full;
  const unsigned more = is_short_tnt(last);
  const unsigned tail = (last >> 1 & -more) | (more ^ 1);
  const unsigned count = 31 - std::countl_zero(tail);
  payload = payload << count | (tail ^ 1U << count);
  return full + more;
}

/// Where the first PSB starts. Of a longer run of its pattern, the PSB is the end.
std::optional<size_t> find_psb(Bytes bytes);

std::string describe(const Packet& packet);

}  // namespace ptdecode::pt

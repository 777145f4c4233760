// Questions that only later packets answer.
#pragma once

#include "decoder/pt/packet.h"

namespace ptdecode::pt {

/// Steps over packets, leaving out PAD, up to the end of the bytes or the first that is damaged.
class Lookahead {
 public:
  explicit Lookahead(Bytes bytes, LastIp last_ip = {}) : rest_(bytes), last_ip_(last_ip) {}

  bool next();

  /// Steps to the next packet that is not just time or status.
  bool next_significant();

  const Packet* operator->() const { return &packet_; }

  /// Of the current TIP or FUP.
  u64 ip() const { return ip_; }

 private:
  Bytes rest_;
  PacketParser parser_;
  LastIp last_ip_;
  Packet packet_;
  u64 ip_ = 0;
};

/// What the packets after a PSB say.
struct PsbHeader {
  u64 ip = 0;          ///< 0 if tracing is off
  bool stale = false;  ///< erratum BDM70: the address is given though tracing is still off
  u64 tsc = 0;         ///< its low 56 bits, or 0
};

PsbHeader read_psb_header(Bytes after_psb);

/// Whether tracing is enabled before anything else happens.
bool enables_next(Bytes ahead);

/// The address at which a transaction aborts, if that is the next thing to happen; otherwise 0.
u64 aborts_next_at(Bytes ahead, LastIp last_ip);

/// The 64 branch outcomes that an emulated PTWRITE spells, starting with `pending`. They may be interrupted if the
/// handler is not traced; `interrupted_at` is not 0 if `ahead` starts within such an interrupt.
std::optional<u64> read_emulated_ptwrite(TntBits pending, Bytes ahead, LastIp last_ip, u64 interrupted_at);

}  // namespace ptdecode::pt

#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {

using enum PacketType;

bool Lookahead::next() {
  while (!rest_.empty() && rest_[0] == 0) rest_ = rest_.subspan(1);
  if (rest_.empty()) return false;
  packet_ = parser_.parse(rest_);
  rest_ = rest_.subspan(packet_.size);
  if (packet_.type == Psb) last_ip_ = {};
  if (packet_.type >= Tip && packet_.type <= Fup) ip_ = last_ip_.update(packet_);
  return packet_.type != Bad && packet_.type != Cut;
}

bool Lookahead::next_significant() {
  while (next()) {
    if (packet_.type != ModeExec && (packet_.type < Tsc || packet_.type > Mnt)) return true;
  }
  return false;
}

PsbHeader read_psb_header(Bytes after_psb) {
  PsbHeader header;
  for (Lookahead packets(after_psb); packets.next();) {
    const PacketType type = packets->type;
    if (type == Fup && header.ip == 0) {
      header.ip = packets.ip();
    } else if (type == Tsc) {
      header.tsc = packets->payload;
    } else if (type == PsbEnd) {
      if (header.ip == 0) break;
      while (packets.next_significant() && packets->type == ModeTsx) {
      }
      header.stale = packets->type == TipPge;
      break;
    } else if (type != ModeExec && type != ModeTsx && (type < Tsc || type > Mnt)) {
      break;
    }
  }
  return header;
}

bool enables_next(Bytes ahead) {
  Lookahead packets(ahead);
  return packets.next_significant() && packets->type == TipPge;
}

u64 aborts_next_at(Bytes ahead, LastIp last_ip) {
  Lookahead packets(ahead, last_ip);
  const bool aborts = packets.next_significant() && packets->type == ModeTsx && (packets->payload & 2) != 0;
  return aborts && packets.next_significant() && packets->type == Fup ? packets.ip() : 0;
}

std::optional<u64> read_emulated_ptwrite(TntBits pending, Bytes ahead, LastIp last_ip, u64 interrupted_at) {
  Lookahead packets(ahead, last_ip);
  u64 payload = 0;
  for (int count = 0; count < 64; ++count, pending.pop()) {
    while (pending.empty()) {
      if (!packets.next_significant()) return std::nullopt;
      const PacketType type = packets->type;
      if (type == Tip || type == Ovf || type == TraceStop) return std::nullopt;
      if (type == TipPge && packets.ip() != interrupted_at) return std::nullopt;
      if (type == Fup) interrupted_at = packets.ip();
      if (type == Tnt) pending = TntBits(packets->payload);
    }
    payload = payload << 1 | static_cast<u64>(pending.front());
  }
  return payload;
}

}  // namespace ptdecode::pt

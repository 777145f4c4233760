// Writes Intel PT packets, and keeps the state that compresses them: pending TNT bits, the last IP and cycles.
#pragma once

#include "tests/sim/hardware/trace_unit.h"

namespace ptdecode::sim {

class PtPackets {
 public:
  enum IpPacket : uint8_t { kTipPgd = 0x01, kTip = 0x0d, kTipPge = 0x11, kFup = 0x1d };

  PtPackets(const Bus& bus, Bytes& out) : bus_(bus), out_(out) {}

  // Each returns the stream, ready for a packet: after the pending TNT bits, and for timed() after a CYC packet too.
  Bytes& ordered();
  Bytes& timed();

  void psb();
  void tnt(bool taken);
  // The TIP of an indirect branch, which the processor may hold back until the TNT packet is full.
  void indirect(uint64_t to);
  void tip(uint64_t to);
  void ip(IpPacket packet, uint64_t address);
  void mtc(uint64_t index);
  void sometimes_pad();

  void send_next_ip_in_full() { full_ip_due_ = true; }
  void count_cycles(uint64_t ticks, uint64_t core_ratio) { cycles_ += ticks * core_ratio; }

 private:
  void cyc(uint64_t cycles);

  const Bus& bus_;
  Bytes& out_;
  uint64_t last_ip_ = 0;
  bool full_ip_due_ = false;
  uint64_t tnt_bits_ = 0, tnt_count_ = 0, tnt_limit_ = 0;
  std::vector<uint64_t> deferred_;
  uint64_t cycles_ = 0, tnt_cycles_ = 0;  // multiplied by the non-turbo ratio
  uint64_t reported_cycles_ = 0;
};

}  // namespace ptdecode::sim

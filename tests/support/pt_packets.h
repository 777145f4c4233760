// Writes Intel PT packets for scenario tests.
#pragma once

#include <string_view>
#include <vector>

#include "tests/support/flow_harness.h"

namespace ptdecode::test {

class PtPackets {
 public:
  const std::vector<u8>& bytes() const { return bytes_; }

  PtPackets& raw(std::string_view hex) {
    for (const u8 byte : from_hex(hex)) bytes_.push_back(byte);
    return *this;
  }

  PtPackets& psb() { return raw("0282 0282 0282 0282 0282 0282 0282 0282"); }
  PtPackets& psbend() { return raw("0223"); }

  /// A whole PSB+, in 64-bit mode. `ip` is 0 if tracing is off.
  PtPackets& sync(u64 ip = 0, u64 time = 0) {
    psb();
    if (time != 0) tsc(time);
    mode(64);
    return (ip != 0 ? fup(ip) : *this).psbend();
  }

  /// From letters T and N.
  PtPackets& tnt(std::string_view outcomes) {
    u64 bits = 1;
    for (const char outcome : outcomes) bits = bits << 1 | static_cast<u64>(outcome == 'T');
    return outcomes.size() <= 6 ? put(bits << 1, 1) : raw("02a3").put(bits, 6);
  }

  PtPackets& tip(u64 ip) { return address(0x0d, ip); }
  PtPackets& pge(u64 ip) { return address(0x11, ip); }
  PtPackets& pgd(u64 ip = 0) { return address(0x01, ip); }
  PtPackets& fup(u64 ip) { return address(0x1d, ip); }
  PtPackets& pip(bool non_root) { return raw("0243").put(non_root ? 1 : 0, 6); }
  PtPackets& ovf() { return raw("02f3"); }
  PtPackets& mode(int bits, bool interrupts = false) {
    return raw("99").put((bits == 64 ? 1 : bits == 32 ? 2 : 0) | (interrupts ? 4 : 0), 1);
  }
  PtPackets& tsx(bool inside, bool abort = false) {
    return raw("99").put(0x20 | (abort ? 2 : 0) | (inside ? 1 : 0), 1);
  }
  PtPackets& tsc(u64 value) { return raw("19").put(value, 7); }
  PtPackets& tma(u16 ctc, u16 fast) { return raw("0273").put(ctc, 3).put(fast, 2); }
  PtPackets& mtc(u8 value) { return raw("59").put(value, 1); }
  PtPackets& cbr(u8 ratio) { return raw("0203").put(ratio, 2); }

  PtPackets& cyc(u64 cycles) {
    put(cycles << 3 | (cycles > 31 ? 4 : 0) | 3, 1);
    for (cycles >>= 5; cycles != 0; cycles >>= 7) put(cycles << 1 | (cycles > 127 ? 1 : 0), 1);
    return *this;
  }

  PtPackets& put(u64 value, int size) {
    for (int i = 0; i < size; ++i) bytes_.push_back(value >> 8 * i);
    return *this;
  }

 private:
  PtPackets& address(u8 opcode, u64 ip) { return ip == 0 ? put(opcode, 1) : put(opcode | 3 << 5, 1).put(ip, 6); }

  std::vector<u8> bytes_;
};

}  // namespace ptdecode::test

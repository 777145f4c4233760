// Writes ETMv4 and ETE packets, and keeps the state that compresses them. There is no speculation (TRCIDR8 is 0) and
// TRCIDR0.COMMOPT is 1, as on Arm's Cortex-A and Neoverse cores.
#pragma once

#include <optional>

#include "tests/sim/hardware/trace_unit.h"

namespace ptdecode::sim {

class EtmPackets {
 public:
  enum class Exception : uint8_t { Call = 2, InstructionFault = 11, DataFault = 12, Irq = 14 };
  static constexpr uint64_t kCycleThreshold = 256;

  explicit EtmPackets(const Settings& settings) : settings_(settings) {}

  // A-Sync and Trace Info.
  void sync();
  // Some Cortex-A units send a stale address after their first Trace Info.
  void stale_address(uint64_t address);
  void trace_on(Pc pc, int tid);
  // An address with context.
  void locate(Pc pc, int tid, int exception_level = 0);
  void atom(const Transfer& transfer);
  // `at_target`: nothing has run since the last atom, so `resume` is also where that atom led; `omit_target` then
  // leaves out the atom's own address packet.
  void exception(Exception type, Pc resume, bool at_target, bool omit_target);
  void timestamp(uint64_t ticks, uint64_t cycles);
  void cycle_count(uint64_t cycles);
  void overflow() { flush().u8(0x00).u8(0x05); }
  // Writes the pending atoms and address.
  Bytes& flush();

  Bytes out;  // the owner empties it

 private:
  struct Address {
    uint64_t value = 0;
    bool thumb = false;

    bool operator==(const Address&) const = default;
  };

  static Address address_of(Pc pc) { return {pc.address, pc.isa == Isa::T32}; }
  void pack_atoms();
  void address(Address address);
  void long_address(Address address, bool wide);
  void remember(Address address) { history_ = {address, history_[0], history_[1]}; }
  void leb128(uint64_t value);

  const Settings& settings_;
  uint64_t atoms_ = 0;  // the oldest in bit 0
  unsigned atom_count_ = 0;
  std::optional<Address> target_;  // of the newest atom, not yet sent
  std::array<Address, 3> history_;
  std::deque<Address> returns_;
  std::optional<uint64_t> timestamp_;
  bool tid_sent_ = false, cycles_unknown_ = true;
};

}  // namespace ptdecode::sim

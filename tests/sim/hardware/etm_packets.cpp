#include "tests/sim/hardware/etm_packets.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ptdecode::sim {

void EtmPackets::sync() {
  flush().fill(11).u8(0x80).u8(0x01);
  if (settings_.cycacc) {
    out.u8(0x09).u8(0x01);
    leb128(kCycleThreshold);
  } else if (settings_.format == Format::Ete) {
    out.u8(0x00);
  } else {
    out.u8(0x01).u8(0x00);
  }
  history_ = {};
  returns_.clear();
  tid_sent_ = false;
  timestamp_.reset();
}

void EtmPackets::stale_address(uint64_t address) {
  out.u8(0x9d);
  long_address({address}, true);
}

void EtmPackets::trace_on(Pc pc, int tid) {
  flush().u8(0x04);
  cycles_unknown_ = true;
  tid_sent_ = false;
  locate(pc, tid);
}

void EtmPackets::locate(Pc pc, int tid, int exception_level) {
  flush();
  returns_.clear();
  // The ETE machine runs Linux at EL2, which puts the tid into the VMID instead of the context id.
  const bool send_tid = !std::exchange(tid_sent_, true) && !settings_.per_thread;
  const int tid_flag = settings_.format == Format::Ete ? 0x40 : 0x80;
  const Address address = address_of(pc);
  const bool wide = pc.isa == Isa::A64 || history_[0].value >> 32 != 0;
  out.u8((wide ? 0x85 : 0x82) + address.thumb);
  long_address(address, wide);
  out.u8(exception_level | (pc.isa == Isa::A64) << 4 | 0x20 | (send_tid ? tid_flag : 0));
  if (send_tid) out.u32(tid);
}

void EtmPackets::atom(const Transfer& transfer) {
  constexpr size_t kReturnStackDepth = 8;
  if (target_) flush();
  atoms_ |= uint64_t{transfer.taken || !is_branch(transfer.op)} << atom_count_;
  if (++atom_count_ == 48) pack_atoms();
  if (!transfer.taken) return;

  const Address to = address_of(transfer.to);
  if (is_direct(transfer.op)) {
    if (settings_.branch_broadcast) target_ = to;
  } else if (!is_call(transfer.op) && !returns_.empty() && returns_.back() == to) {
    returns_.pop_back();
  } else {
    target_ = to;
  }
  if (is_call(transfer.op) && settings_.retstack) {
    returns_.push_back(address_of(transfer.after));
    if (returns_.size() > kReturnStackDepth) returns_.pop_front();
  }
}

void EtmPackets::exception(Exception type, Pc resume, bool at_target, bool omit_target) {
  // Never with the return stack: OpenCSD 1.3.3 takes the omission for a pop.
  if (at_target && omit_target && !settings_.retstack) target_.reset();
  flush().u8(0x06).u8(static_cast<uint8_t>(type) << 1 | (at_target ? 0x40 : 0x01));
  address(address_of(resume));
}

void EtmPackets::timestamp(uint64_t ticks, uint64_t cycles) {
  flush().u8(settings_.cycacc ? 0x03 : 0x02);
  uint64_t changed = timestamp_ ? ticks ^ *timestamp_ : ~uint64_t{0};
  timestamp_ = ticks;
  for (int i = 0;; i++, ticks >>= 7) {
    changed >>= 7;
    out.u8(i == 8 ? ticks : (ticks & 0x7f) | (changed != 0 ? 0x80 : 0));
    if (i == 8 || changed == 0) break;
  }
  if (settings_.cycacc) leb128(cycles & 0xfff);
}

void EtmPackets::cycle_count(uint64_t cycles) {
  flush();
  const uint64_t excess = cycles - kCycleThreshold;
  if (std::exchange(cycles_unknown_, false) || cycles > 0xfff) {
    out.u8(0x0f);
  } else if (excess < 4) {
    out.u8(0x10 | excess);
  } else if (excess < 16) {
    out.u8(0x0d).u8(0xf0 | excess);
  } else {
    out.u8(0x0e);
    leb128(excess);
  }
}

Bytes& EtmPackets::flush() {
  pack_atoms();
  if (target_) address(*std::exchange(target_, std::nullopt));
  return out;
}

void EtmPackets::pack_atoms() {
  struct Packet {
    unsigned count, bits, header;
  };
  static constexpr std::array<Packet, 8> kFormats5And4{{{5, 0x1e, 0xf5},
                                                        {5, 0x00, 0xd5},
                                                        {5, 0x0a, 0xd6},
                                                        {5, 0x15, 0xd7},
                                                        {4, 0x0e, 0xdc},
                                                        {4, 0x00, 0xdd},
                                                        {4, 0x0a, 0xde},
                                                        {4, 0x05, 0xdf}}};
  const auto oldest = [&](unsigned count) { return static_cast<unsigned>(atoms_) & ((1U << count) - 1); };
  const auto choose = [&]() -> Packet {
    const unsigned run = std::countr_one(atoms_);
    if (run >= 3 && atom_count_ >= 4) {  // format 6: 3 to 23 E atoms, then one of either kind
      const unsigned count = std::min({run + 1, atom_count_, 24U});
      return {count, 0, (count > run ? 0xe0 : 0xc0) + count - 4};
    }
    for (const Packet& packet : kFormats5And4) {
      if (atom_count_ >= packet.count && oldest(packet.count) == packet.bits) return packet;
    }
    const unsigned count = std::min(atom_count_, 3U);
    return {count, 0, (count == 3 ? 0xf8 : count == 2 ? 0xd8 : 0xf6) + oldest(count)};
  };
  while (atom_count_ != 0) {
    const Packet packet = choose();
    out.u8(packet.header);
    atoms_ >>= packet.count;
    atom_count_ -= packet.count;
  }
}

void EtmPackets::address(Address address) {
  const int shift = address.thumb ? 1 : 2;
  const uint64_t changed = address.value ^ history_[0].value;
  if (const auto* match = std::ranges::find(history_, address); match != history_.end()) {
    out.u8(0x90 + (match - history_.begin()));
    remember(address);
  } else if (changed >> (shift + 15) == 0) {
    const bool two_bytes = changed >> (shift + 7) != 0;
    out.u8(0x95 + address.thumb).u8((address.value >> shift & 0x7f) | two_bytes << 7);
    if (two_bytes) out.u8(address.value >> (shift + 7));
    remember(address);
  } else {
    const bool wide = changed >> 32 != 0;
    out.u8((wide ? 0x9d : 0x9a) + address.thumb);
    long_address(address, wide);
  }
}

void EtmPackets::long_address(Address address, bool wide) {
  if (address.thumb) {
    out.u8(address.value >> 1 & 0x7f).u8(address.value >> 8);
  } else {
    out.u8(address.value >> 2 & 0x7f).u8(address.value >> 9 & 0x7f);
  }
  out.field(address.value >> 16, wide ? 6 : 2);
  remember(address);
}

void EtmPackets::leb128(uint64_t value) {
  for (; value > 0x7f; value >>= 7) out.u8(value | 0x80);
  out.u8(value);
}

}  // namespace ptdecode::sim

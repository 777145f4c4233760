#include "decoder/etm/opencsd_guard.h"

#include <opencsd/etmv4/trc_pkt_types_etmv4.h>

namespace ptdecode::etm {

namespace {

bool is_address(const ocsd_etmv4_i_pkt& packet) {
  return packet.type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && packet.type <= ETM4_PKT_I_ADDR_L_64IS1 &&
         packet.type != ETE_PKT_I_TS_MARKER;
}

}  // namespace

bool OpenCsdGuard::admits(const ocsd_etmv4_i_pkt& packet) {
  if (awaits_address_ && packet.type == ETM4_PKT_I_CTXT) return true;
  const bool in_order = !awaits_address_ || is_address(packet) || packet.type == ETM4_PKT_I_OVERFLOW;
  awaits_address_ =
      in_order && (packet.type == ETM4_PKT_I_EXCEPT || (packet.type == ETM4_PKT_I_Q && packet.Q_pkt.addr_present == 0));
  // After a depth above the unit's, the next packet would commit at once.
  const bool too_deep = packet.type == ETM4_PKT_I_TRACE_INFO && packet.curr_spec_depth > max_depth_;
  return admits_speculation(packet) && in_order && !too_deep;
}

bool OpenCsdGuard::cancel(u32 count) {
  constexpr u32 kDeepestSpeculation = 1 << 12;
  bare_atoms_ = count < 64 ? bare_atoms_ >> count : 0;
  return count <= kDeepestSpeculation;
}

bool OpenCsdGuard::admits_speculation(const ocsd_etmv4_i_pkt& packet) {
  const auto within = [&](auto first, auto last) { return packet.type >= first && packet.type <= last; };
  if (within(ETM4_PKT_I_ATOM_F6, 0xff) || within(ETM4_PKT_I_MISPREDICT, ETM4_PKT_I_CANCEL_F3)) {
    for (unsigned atom = 0; atom < packet.atom.num; ++atom) bare_atoms_ = bare_atoms_ << 1 | 1;
  }
  if (packet.type == ETM4_PKT_I_CANCEL_F1) return cancel(packet.cancel_elements);
  if (within(ETM4_PKT_I_CANCEL_F1_MISPRED, ETM4_PKT_I_CANCEL_F3)) {
    return cancel(packet.type == ETM4_PKT_I_MISPREDICT ? 0 : packet.cancel_elements) && (bare_atoms_ & 1) != 0;
  }
  if (is_address(packet)) {
    bare_atoms_ &= ~u64{1};
  } else if (packet.type == ETM4_PKT_I_EXCEPT) {
    bare_atoms_ <<= 1;
  } else if (!within(ETM4_PKT_I_ATOM_F6, 0xff) && !within(ETM4_PKT_I_CCNT_F2, ETM4_PKT_I_CCNT_F3) &&
             packet.type != ETM4_PKT_I_COMMIT && packet.type != ETM4_PKT_I_TIMESTAMP) {
    bare_atoms_ = 0;  // it may be a P0 element, or an address
  }
  return true;
}

}  // namespace ptdecode::etm

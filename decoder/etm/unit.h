#pragma once

#include "decoder/bytes.h"

namespace ptdecode::etm {

enum class Protocol : u8 { EtmV3, Ptm, EtmV4, Ete };

/// One cpu's trace unit, as its registers describe it.
struct Unit {
  Protocol protocol = Protocol::EtmV4;
  i32 cpu = -1;
  u32 config = 0;  ///< TRCCONFIGR or ETMCR
  u32 idr0 = 0;    ///< TRCIDR0 or ETMIDR
  u32 idr1 = 0;    ///< TRCIDR1 or ETMCCER
  u32 idr2 = 0;
  u32 idr8 = 0;
  u32 devarch = 0;

  bool is_v4() const { return protocol >= Protocol::EtmV4; }
  bool has_timestamps() const { return configured(is_v4() ? 11 : 28); }
  bool has_cycle_counts() const { return configured(is_v4() ? 4 : 12); }

  /// Whether every P0 element is a branch or an exception that did happen: no speculation, no Q elements, and no trace
  /// of data or of conditional instructions. All of Arm's application cores trace so.
  bool is_plain_v4() const { return is_v4() && idr8 == 0 && (config & 0x36706) == 0; }

  /// Whether it traces a Cortex-M. In ETMv4 those have 32-bit addresses and neither context ids nor VMIDs. In ETMv3
  /// they have the alternative encoding of branches and no security extensions.
  bool is_m_profile() const {
    return protocol == Protocol::EtmV4 ? (idr2 & 0x7fff) == 4 : protocol == Protocol::EtmV3 && (idr0 >> 19 & 3) == 2;
  }

  /// Whether the exception is SVC or its kin.
  bool is_call(u32 exception) const {
    constexpr u32 kMProfileSvc = 11;
    constexpr u32 kV4Call = 2;
    constexpr u32 kV3Smc = 2;
    constexpr u32 kV3Svc = 10;
    if (is_m_profile()) return exception == kMProfileSvc;
    return is_v4() ? exception == kV4Call : exception == kV3Smc || exception == kV3Svc;
  }

  /// When a Cortex-M goes from one handler straight to the next, the exception has this in place of a return address.
  bool is_tail_chain(u64 resume) const { return is_m_profile() && resume == 0xfffffffe; }

  /// A kernel that runs at EL2 has the thread id traced as the VMID.
  bool thread_in_vmid() const { return is_v4() && (configured(7) || configured(15)); }
  bool thread_in_context_id() const { return is_v4() ? configured(6) && !thread_in_vmid() : (config >> 14 & 3) == 3; }

  /// A 32-bit kernel shares the register with the ASID.
  i32 thread_of(u32 id) const { return static_cast<i32>(is_v4() ? id : id >> 8); }

  // ETMv4 and ETE only.
  bool has_return_stack() const { return configured(12); }
  bool has_instrumentation() const { return protocol == Protocol::Ete && (devarch >> 16 & 15) >= 3; }
  bool traces_waits() const { return idr2 >> 31 != 0; }
  bool cycle_counts_commit() const { return (idr0 >> 29 & 1) == 0; }
  unsigned vmid_size() const { return (idr2 >> 10 & 0x1f) <= 4 ? idr2 >> 10 & 0x1f : 0; }
  unsigned context_id_size() const { return (idr2 >> 5 & 0x1f) == 4 ? 4 : 0; }

 private:
  bool configured(unsigned bit) const { return (config >> bit & 1) != 0; }
};

}  // namespace ptdecode::etm

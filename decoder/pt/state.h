// All that the PT decoder carries from one packet to the next, and so from one chunk to the next.
#pragma once

#include <tuple>
#include <utility>

#include "decoder/pt/clock.h"
#include "decoder/pt/schedule.h"
#include "decoder/pt/walker.h"

namespace ptdecode::pt {

enum class Phase : u8 {
  Searching,    ///< for a PSB: packet boundaries are unknown
  Off,          ///< tracing is disabled
  Following,    ///< the code
  Interrupted,  ///< a FUP gave the source of an asynchronous branch, and its target is to come
  Overflowed,   ///< packets were dropped, and the next address resumes the flow
  Lost,         ///< after an error: packets are skipped up to a branch target that has code
};

/// Events that wait for the FUP that gives their address.
struct PendingEvents {
  struct Event {
    MarkKind kind;
    u64 payload;

    bool operator==(const Event&) const = default;
  };

  std::vector<Event> events;
  std::vector<u64> pebs;        ///< pairs of item and value
  std::vector<u64> event_data;  ///< pairs of type and value
  u8 block_type = 0;
  bool own_fup = false;  ///< the FUP is theirs alone, and starts no branch

  bool operator==(const PendingEvents&) const = default;
};

/// What MODE packets said. A new execution mode holds from the next address on.
struct Modes {
  Isa isa = Isa::X64;
  bool in_tx = false;
  bool aborting = false;
  bool crossing = false;  ///< a PIP has told of a VM entry or exit, which the next address completes
  bool interrupts = false;
  bool next_interrupts = false;

  bool operator==(const Modes&) const = default;
};

/// Of a MODE.Exec packet.
inline Isa isa_of_mode(const Packet& packet) {
  return (packet.payload & 1) != 0 ? Isa::X64 : (packet.payload & 2) != 0 ? Isa::X32 : Isa::X16;
}

struct Timing {
  TraceClock clock;
  CycleCounter cycles;
  u64 shown = 0;         ///< the time of the last sample, which lags the clock until the next confirmed branch
  u64 instructions = 0;  ///< since the clock was last told, up to the start of the flow
  u64 shown_cycles = 0;
  u16 cbr_payload = 0;
  i16 shown_cbr = -1;

  bool operator==(const Timing&) const = default;
};

/// The last error, to which skipped trace is charged up to the next PSB.
struct Fault {
  ErrorCode cause = ErrorCode::Unknown;
  const Code* code = nullptr;

  bool operator==(const Fault&) const = default;
};

/// What is kept across VM entries and exits. While no guest is `near`, it has the values below.
struct GuestState {
  bool near = false;              ///< a guest has run since the last PSB
  bool side_unknown = false;      ///< an overflow may have hidden an entry or an exit
  bool returns_unknown = false;   ///< some of a guest's calls and returns since the last PSB went unseen
  Schedule other_side;            ///< the host's in a guest, and otherwise that of the guest that ran last
  std::vector<u64> host_returns;  ///< the return stack at the last entry

  bool operator==(const GuestState&) const = default;
};

struct State final : Seam {
  u64 position = 0;  ///< in the stream
  Phase phase = Phase::Searching;
  PacketParser parser;
  PacketType previous = PacketType::Pad;  ///< Cyc or ModeExec if the last packet was that, otherwise Pad
  LastIp last_ip;
  TntBits bits;
  u64 psb = kNever;  ///< the position of the PSB whose PSBEND is to come
  u64 psb_ip = 0;
  u64 psb_offset = 0;  ///< what the last psb sample showed
  bool anew = false;   ///< no PSB has come since the stream began or broke
  WalkerPosition place;
  u16 last_flags = 0;  ///< of the last instruction before the flow, which events without an address show
  Modes modes;
  Timing timing;
  Schedule schedule;
  PendingEvents pending;
  std::optional<Fault> fault;
  GuestState guest;

  bool matches(const Seam& seam) const override {
    const auto members = [](const State& s) {
      return std::tie(s.position, s.phase, s.parser, s.previous, s.last_ip, s.bits, s.psb, s.psb_ip, s.psb_offset,
                      s.anew, s.place, s.last_flags, s.modes, s.timing, s.schedule, s.pending, s.fault, s.guest);
    };
    return members(*this) == members(static_cast<const State&>(seam));
  }
};

}  // namespace ptdecode::pt

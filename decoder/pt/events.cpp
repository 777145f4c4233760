// The part of the interpreter for all that is not control flow: modes, PTWRITE, power, Event Trace and PEBS.
#include <algorithm>

#include "decoder/pt/interpreter.h"
#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

using enum PacketType;

// Bounds on what damaged trace can pile up: more than any instruction, record or event has.
constexpr size_t kMaxPendingEvents = 16;
constexpr size_t kMaxPebsWords = 2 * 32 * 32;
constexpr size_t kMaxEventWords = 2 * 64;

constexpr u64 kInTransaction = 1;
constexpr u64 kAborted = 2;

/// Whether an event (CFE) can have the data (EVD) that came before it. Types that the SDM does not list pass.
bool fits_event(const std::vector<u64>& data, u64 event) {
  constexpr u64 kInterruptEvent = 1;
  constexpr u64 kVmExitEvent = 8;
  constexpr u64 kVmExitByInterrupt = 9;
  constexpr u64 kLastKnownEvent = 15;
  constexpr u64 kFaultAddress = 0;
  constexpr u64 kExitQualification = 1;
  constexpr u64 kExitReason = 2;
  for (size_t pair = 0; pair < data.size() && event <= kLastKnownEvent; pair += 2) {
    const bool of_exit = data[pair] == kExitQualification || data[pair] == kExitReason;
    if (data[pair] == kFaultAddress && event != kInterruptEvent) return false;
    if (of_exit && event != kVmExitEvent && event != kVmExitByInterrupt) return false;
  }
  return true;
}

}  // namespace

u16 Interpreter::ambient_flags(const Config& config, const Modes& modes) {
  return (modes.in_tx ? kInTx : 0) | (config.iflag && !modes.interrupts ? kInterruptsOff : 0);
}

void Interpreter::update_ambient() { builder_.set_ambient(ambient()); }

u16 Interpreter::last_flags() const {
  const EdgeArray& edges = builder_.flow().edges;
  if (edges.size() <= edges_with_known_flags_) return state_.last_flags;
  return flags_of(builder_.blocks()[edges[edges.size() - 1]].kind);
}

void Interpreter::forget_last_flags() {
  state_.last_flags = 0;
  edges_with_known_flags_ = builder_.flow().edges.size();
}

void Interpreter::on_mode(const Packet& packet) {
  Modes& modes = state_.modes;
  if (packet.type == ModeExec) {
    modes.isa = isa_of_mode(packet);
    modes.next_interrupts = (packet.payload & 4) != 0;
  } else if (state_.psb == kNever && state_.phase == Phase::Following) {
    modes.aborting = (packet.payload & kAborted) != 0;
    bind_to_fup(MarkKind::Transaction, packet.payload, !modes.aborting);
  } else if (state_.psb == kNever && state_.phase == Phase::Lost && (packet.payload & kAborted) == 0) {
    bind_to_fup(MarkKind::Transaction, packet.payload, true);
  } else {
    modes.in_tx = (packet.payload & kInTransaction) != 0;
    update_ambient();
  }
}

void Interpreter::bind_to_fup(MarkKind kind, u64 payload, bool own_fup) {
  if (state_.pending.events.size() < kMaxPendingEvents) state_.pending.events.push_back({kind, payload});
  state_.pending.own_fup |= own_fup;
}

void Interpreter::on_event(const Packet& packet) {
  PendingEvents& pending = state_.pending;
  const auto event = [&](MarkKind kind, bool has_fup) {
    if (has_fup) {
      bind_to_fup(kind, packet.payload, true);
    } else {
      time_.catch_up();
      add_event(kind, packet.payload, walker_.ip(), last_flags(), false);
    }
  };
  const auto append = [](std::vector<u64>& words, size_t limit, u64 key, u64 value) {
    if (words.size() < limit) words.insert(words.end(), {key, value});
  };
  switch (packet.type) {
    case Ptw: return event(MarkKind::Ptwrite, packet.has_ip());
    case Mwait: return event(MarkKind::Mwait, true);  // it shares the FUP of the EXSTOP after it
    case Pwre: return event(MarkKind::Pwre, !pending.events.empty() && pending.events.back().kind == MarkKind::Mwait);
    case Exstop:
      if (!packet.has_ip() && !pending.events.empty()) {
        time_.catch_up();
        add_pending_events(walker_.ip(), 0, 0);
      }
      return event(MarkKind::Exstop, packet.has_ip());
    case Pwrx: return event(MarkKind::Pwrx, false);
    case Bbp: pending.block_type = packet.payload; return;
    case Bip: return append(pending.pebs, kMaxPebsWords, pending.block_type << 8 | packet.extra, packet.payload);
    case Bep: return event(MarkKind::Pebs, packet.has_ip());
    case Evd: return append(pending.event_data, kMaxEventWords, packet.extra, packet.payload);
    case Cfe:
      if (!fits_event(pending.event_data, packet.payload & 0xff)) return fail(ErrorCode::BadPacket);
      // Without a FUP of its own, it belongs to the asynchronous branch that follows, if that is traced.
      if (!packet.has_ip() && state_.phase == Phase::Following)
        return bind_to_fup(MarkKind::Event, packet.payload, false);
      return event(MarkKind::Event, packet.has_ip());
    case Trig: pending.own_fup |= packet.has_ip(); return;
    case Cbr:
      time_.on_cbr(packet);
      if (state_.psb != kNever || state_.timing.clock.cbr() == state_.timing.shown_cbr) return;
      time_.catch_up();
      return add_cbr_if_changed(walker_.ip());
    default: return;
  }
}

Mark& Interpreter::add_event(MarkKind kind, u64 payload, u64 ip, u16 flags, bool exact) {
  std::vector<u64>& words = builder_.flow().words;
  PendingEvents& pending = state_.pending;
  if (kind == MarkKind::Pebs || kind == MarkKind::Event) {
    std::vector<u64>& pairs = kind == MarkKind::Pebs ? pending.pebs : pending.event_data;
    const u64 index = words.size();
    if (kind == MarkKind::Event) words.insert(words.end(), {payload & 0xff, payload >> 8});
    words.push_back(pairs.size() / 2);
    words.insert(words.end(), pairs.begin(), pairs.end());
    pairs.clear();
    pending.block_type = 0;
    payload = index;
  }
  Mark& mark = time_.mark(kind);
  mark.traits |= exact ? kExactIp : 0;
  mark.flags = ip != 0 ? flags : 0;
  mark.ip = ip;
  mark.payload = payload;
  return mark;
}

/// `addr` and `flags` are those of the asynchronous branch from `ip`, if there is one.
void Interpreter::add_pending_events(u64 ip, u64 addr, u16 flags) {
  if (config_.depth != Depth::Walk) add_visit(ip, flags);
  Modes& modes = state_.modes;
  for (const auto [kind, payload] : state_.pending.events) {
    if (kind == MarkKind::InterruptFlag) {
      apply_interrupt_flag(ip, 0, ambient() & kInTx);
      continue;
    }
    if (kind == MarkKind::Transaction) {
      modes.in_tx = (payload & kInTransaction) != 0;
      update_ambient();
    }
    add_event(kind, payload, ip, flags | ambient(), true).addr = addr;
  }
  state_.pending.events.clear();
  state_.pending.own_fup = false;
}

/// Takes on the interrupt flag of the last MODE.Exec, at `from` or by the branch to `to`. Returns its full flags.
u16 Interpreter::apply_interrupt_flag(u64 from, u64 to, u16 flags) {
  Modes& modes = state_.modes;
  flags |= interrupt_flags();
  modes.interrupts = modes.next_interrupts;
  if ((flags & kInterruptsToggle) == 0) return flags;
  update_ambient();
  Mark& mark = add_event(MarkKind::InterruptFlag, (modes.interrupts ? 1 : 0) | (to != 0 ? 2 : 0), from, flags, true);
  mark.flags = flags;
  mark.addr = to;
  return flags;
}

void Interpreter::add_emulated_ptwrite(u64 interrupted_at) {
  const std::optional<u64> payload = read_emulated_ptwrite(state_.bits, ahead(), state_.last_ip, interrupted_at);
  if (payload) {
    add_event(MarkKind::Ptwrite, *payload, walker_.ip(), last_flags(), false);
  } else {
    report(ErrorCode::BrokenPtwrite);
  }
}

void Interpreter::add_cbr_if_changed(u64 ip) {
  Timing& timing = state_.timing;
  if (std::exchange(timing.shown_cbr, timing.clock.cbr()) == timing.clock.cbr()) return;
  add_event(MarkKind::Cbr, timing.cbr_payload, ip, last_flags(), false);
}

void Interpreter::add_visit(u64 ip, u16 flags) { add_event(MarkKind::Visit, 0, ip, flags, true); }

}  // namespace ptdecode::pt

// The part of the interpreter that hands packets to the hot loop, and takes the timing packets between its runs.
#include "decoder/pt/interpreter.h"

namespace ptdecode::pt {

void Interpreter::take_fast_path(u64 end) {
  if (!config_.hot_loop || state_.psb != kNever || state_.parser.in_block() || awaits_deferred_tip_ ||
      window_.size < Feed::kOverread)
    return;
  const u64 stop = std::min(end - window_.position, window_.size - Feed::kOverread);
  Feed feed{window_.data + (state_.position - window_.position), window_.data + stop, state_.bits, state_.last_ip,
            state_.previous == PacketType::Cyc};
  do {
    if (state_.phase == Phase::Off) {
      pass_idle_time(feed);
    } else if (may_run_hot_loop()) {
      run_hot_loop(feed);
    }
  } while (take_break_in_flow(feed));
}

/// Takes a FUP, TIP.PGD or TIP.PGE as `dispatch` would. Real traces leave the traced code every few hundred
/// instructions. False if something else is next.
inline bool Interpreter::take_break_in_flow(Feed& feed) {
  if (!feed.bits.empty() || feed.next >= feed.end || state_.phase >= Phase::Overflowed ||
      state_.phase == Phase::Searching || config_.cyc_threshold || builder_.full()) {
    return false;
  }
  const u8 opcode = *feed.next & 0x1f;
  const unsigned form = *feed.next >> 5;
  const unsigned size = 1 + LastIp::kBytes[form];
  if ((opcode != kFupOpcode && opcode != kPgdOpcode && opcode != kPgeOpcode) || (size == 1 && form != 0)) return false;

  const u64 ip =
      form != 0 ? state_.last_ip.update({PacketType::Fup, 0, static_cast<u16>(form), load<u64>(feed.next + 1)}) : 0;
  state_.position += size;
  opcode == kFupOpcode ? on_fup(ip) : opcode == kPgdOpcode ? on_disable(ip) : on_enable(ip);
  state_.previous = PacketType::Pad;
  feed = {feed.next + size, feed.end, state_.bits, state_.last_ip, false};
  return true;
}

bool Interpreter::may_run_hot_loop() const {
  const Modes& modes = state_.modes;
  const bool plain_modes = !modes.crossing && modes.isa == walker_.isa() && modes.interrupts == modes.next_interrupts &&
                           !(modes.in_tx && config_.errata.bdm64);
  return state_.phase == Phase::Following && walks() && plain_modes &&
         (state_.previous == PacketType::Pad || (state_.previous == PacketType::Cyc && config_.cyc));
}

void Interpreter::take_over(const Feed& feed) {
  state_.position = window_.position + (feed.next - window_.data);
  state_.bits = feed.bits;
  state_.last_ip = feed.last_ip;
  state_.previous = feed.after_cyc ? PacketType::Cyc : PacketType::Pad;
}

/// While tracing is off, the trace is mostly MTC packets.
void Interpreter::pass_idle_time(Feed& feed) {
  const CrystalClock& crystal = state_.timing.clock.crystal();
  if (config_.cyc || state_.previous != PacketType::Pad || !crystal.steady()) return;
  u64 periods = 0;
  for (u8 last = crystal.last_mtc(); feed.next < feed.end && *feed.next == kMtcHeader; feed.next += 2) {
    periods += periods_between(std::exchange(last, feed.next[1]), feed.next[1]);
  }
  if (periods != 0) time_.on_mtc_periods(periods);
  take_over(feed);
}

// With CYC, the length of a cycle is measured from one MTC to the next. To spare reading those packets twice, the hot
// loop goes first and counts the cycles, and its log is turned into time when the measurement is done.
void Interpreter::run_hot_loop(Feed& feed) {
  std::optional<u64> measuring_end;
  for (;;) {
    if (config_.cyc_threshold && !feed.after_cyc && feed.bits.empty() && feed.next < feed.end) {
      state_.timing.cycles.expire();  // as `dispatch` would at the next packet
    }
    const bool ran = time_.open_log(log_, measuring_end.has_value()) && walker_.run_hot_loop(feed, log_);
    take_over(feed);
    if (measuring_end) {
      const u64 reach = *measuring_end - std::min(*measuring_end, state_.position);
      state_.timing.clock.measure_cycle(config_, ahead(reach), ran ? log_.count() : 0, feed.after_cyc);
    }
    if (ran) time_.replay(log_);

    const bool at_mtc = feed.after_cyc && feed.bits.empty() && feed.next < feed.end && *feed.next == kMtcHeader;
    if (!at_mtc || !state_.timing.clock.can_bound_cycles() || builder_.full()) return;
    const u8 mtc = feed.next[1];
    feed.next += 2;
    feed.after_cyc = false;
    take_over(feed);
    time_.on_mtc(mtc);
    state_.timing.clock.restart_cycles();
    measuring_end = measuring_end_from(stream_, state_.position);
  }
}

}  // namespace ptdecode::pt

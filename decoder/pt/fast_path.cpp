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
  if (state_.phase == Phase::Off) {
    pass_idle_time(feed);
  } else if (may_run_hot_loop()) {
    run_hot_loop(feed);
  }
}

bool Interpreter::may_run_hot_loop() const {
  const Modes& modes = state_.modes;
  const bool plain_modes = !modes.guest && modes.isa == walker_.isa() && modes.interrupts == modes.next_interrupts &&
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
  if (config_.cyc || state_.previous != PacketType::Pad) return;
  for (; feed.next < feed.end && *feed.next == kMtcHeader; feed.next += 2) time_.on_mtc(feed.next[1]);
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

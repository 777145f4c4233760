#include "decoder/pt/timekeeper.h"

namespace ptdecode::pt {

void Timekeeper::note_clock() {
  note_clock_at(builder_.flow().edges.size(), builder_.instructions(), timing_.clock.now());
}

void Timekeeper::note_clock_at(u32 edge, u32 instructions, u64 tick) {
  timing_.instructions = 0;
  instructions_at_clock_ = instructions;
  if (config_.period_ticks == 0) return;
  Flow& flow = builder_.flow();
  const bool superseded = flow.clocks.size() > flow.marks.back().clocks && flow.clocks.back().edge == edge;
  (superseded ? flow.clocks.back() : flow.clocks.emplace_back()) = {edge, instructions, tick};
}

void Timekeeper::finish() {
  timing_.instructions = instructions();
  // An estimate is rounded as perf's is, which depends on the whole count. So that one keeps its base.
  if (!config_.cyc) return;
  builder_.flow().cycle_base_step = timing_.shown_cycles;
  timing_.cycles.raise_base(std::exchange(timing_.shown_cycles, 0));
}

void Timekeeper::on_tsc(const Packet& packet, u64 reference) {
  timing_.clock.on_tsc(packet.payload, reference);
  note_clock();
  if (state_.previous == PacketType::Cyc) timing_.clock.restart_cycles();
}

void Timekeeper::on_tma(const Packet& packet) {
  timing_.clock.on_tma(config_, packet);
  if (!config_.count_cycles || config_.cyc) return;
  if (tracing() && state_.psb == kNever) {
    timing_.cycles.resume(timing_.clock.now());  // a TSC outside PSB+ means that the clocks had stopped
  } else {
    timing_.cycles.estimate(config_, timing_.clock.now(), timing_.clock.cbr(), in_flow());
  }
}

bool Timekeeper::on_mtc(u8 mtc) {
  const bool told = timing_.clock.on_mtc(config_, mtc);
  if (told) note_mtc();
  return told;
}

void Timekeeper::on_mtc_periods(u64 periods) {
  timing_.clock.pass_mtc_periods(config_, periods);
  note_mtc();
}

void Timekeeper::note_mtc() {
  note_clock();
  if (config_.count_cycles && !config_.cyc)
    timing_.cycles.estimate(config_, timing_.clock.now(), timing_.clock.cbr(), tracing());
}

void Timekeeper::on_cyc(const Packet& packet) {
  if (config_.count_cycles) timing_.cycles.add(packet.payload, tracing());
  if (timing_.clock.on_cyc(config_, packet.payload)) note_clock();
}

void Timekeeper::on_cbr(const Packet& packet) {
  timing_.cbr_payload = packet.payload;
  if (static_cast<u8>(packet.payload) != timing_.clock.cbr() && tracing()) on_enable();
  timing_.clock.on_cbr(config_, packet.payload);
}

void Timekeeper::on_enable() {
  if (config_.count_cycles && !config_.cyc) timing_.cycles.resume(timing_.clock.now());
}

// The sideband that user code depends on was written just before it ran, so its time must not lag. Guess two
// cycles for each instruction since the last timing packet.
u64 Timekeeper::estimate(unsigned more_instructions) const {
  const u64 cycles = 2 * (instructions() + more_instructions);
  const u8 cbr = timing_.clock.cbr();
  return timing_.clock.now() +
         (cbr != 0 && config_.nonturbo_ratio != 0 ? cycles * config_.nonturbo_ratio / cbr : cycles);
}

bool Timekeeper::publish_cycles() {
  const bool fresh = timing_.cycles.fresh();
  timing_.shown_cycles = timing_.cycles.total();
  timing_.cycles.expire();
  return fresh;
}

void Timekeeper::stamp_branch(bool enters_user) {
  if (config_.timed) {
    timing_.shown = enters_user ? estimate(walker_.block()->count) : std::max(timing_.shown, timing_.clock.now());
    builder_.set_time(timing_.shown);
    state_.schedule.advance(context_, timing_.shown, true);
    if (state_.schedule.task() != builder_.layout().task()) walker_.hand_over(state_.schedule.task());
  }
  const bool fresh = publish_cycles();
  builder_.stamp(timing_.shown, timing_.shown_cycles, fresh);
}

void Timekeeper::show(u64 time) {
  new_cycles_ = publish_cycles();
  if (!config_.timed) return;
  timing_.shown = time;
  builder_.set_time(time);
  state_.schedule.advance(context_, time, in_flow());
  builder_.set_task(state_.schedule.task(), walker_.ip());
}

Mark& Timekeeper::mark(MarkKind kind) {
  Mark& mark = builder_.mark(kind, walker_.ip());
  mark.cycles = timing_.shown_cycles;
  mark.traits = new_cycles_ ? kNewCycles : 0;
  return mark;
}

void Timekeeper::estimate_for_error() {
  new_cycles_ = false;
  if (config_.timed) builder_.set_time(timing_.shown = estimate(0));
}

void Timekeeper::pass_switch() {
  if (!state_.schedule.own_context(&context_).holds_early_switches()) return;
  const u64 before = std::exchange(timing_.shown, state_.schedule.pass_switch(context_, timing_.shown));
  builder_.set_time(timing_.shown);
  builder_.mark(MarkKind::Arrival, walker_.ip()).traits = timing_.shown != before ? kAwaitsRecord : 0;
  builder_.set_task(state_.schedule.task(), walker_.ip());
}

}  // namespace ptdecode::pt

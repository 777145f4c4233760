// The part of the Timekeeper that turns the hot loop's log into clocks and stamps.
#include "decoder/pt/code_ahead.h"
#include "decoder/pt/timekeeper.h"

namespace ptdecode::pt {
namespace {

// Next to the end of a time period, it matters exactly where each clock lies: see Period.
constexpr u64 kPeriodMargin = 256;

/// A count that certainly takes less than `ticks`.
u64 count_within(u64 ticks, double ticks_per_count) {
  constexpr double kPlenty = 0x1p40;
  constexpr u64 kRounding = 4096;  // of times as doubles, which have 53 bits
  const double room = static_cast<double>(ticks - std::min(ticks, kRounding));
  return static_cast<u64>(room < kPlenty * ticks_per_count ? room / ticks_per_count : kPlenty);
}

}  // namespace

bool Timekeeper::open_log(ReadingLog& log, bool measuring) const {
  const TraceClock& clock = timing_.clock;
  const u64 until = config_.timed ? state_.schedule.until() : kNever;
  const bool due = std::max(clock.now(), timing_.shown) >= until;
  if (due && behind()) return false;
  const u64 room = due ? 0 : until - clock.now();

  if (config_.cyc) {
    const std::optional<CycleScale> scale = clock.cycle_scale(config_);
    const double length = measuring ? TraceClock::longest_cycle(config_) : scale ? scale->ticks_per_cycle : 0;
    log.counter = ReadingLog::Counter::Cycles;
    log.limit = due ? 0 : count_within(room, length);
  } else if (clock.crystal().steady()) {
    log.last_mtc = clock.crystal().last_mtc();
    log.limit = count_within(room, ticks_per_mtc_);
  } else {
    log.limit = 0;
  }
  return true;
}

void Timekeeper::replay(const ReadingLog& log) {
  TraceClock& clock = timing_.clock;
  if (log.size == 1) {
    stamp_after(log.readings[0], builder_.flow().edges.size(), clock.now());
  } else if (config_.cyc) {
    const std::optional<CycleScale> known = clock.cycle_scale(config_);
    replay(log, known.has_value(),
           [scale = known.value_or(CycleScale{})](u64 count) { return scale.tsc_after(count); });
    clock.on_cyc(config_, log.count());
  } else {
    replay(log, true, [&](u64 count) { return clock.crystal().tsc_after(config_, count); });
    clock.pass_mtc_periods(config_, log.count());
  }
}

template <class TickAfter>
void Timekeeper::replay(const ReadingLog& log, bool tells_time, TickAfter tick_after) {
  u64 now = timing_.clock.now();
  const Reading* previous = log.readings.data();
  const size_t first_clock = first_needed(log, std::max(now, tick_after(log.count())));
  const size_t first = config_.coarse_times ? first_clock : 1;
  for (const Reading& reading : std::span(log.readings).first(log.size).subspan(first)) {
    stamp_after(*previous, reading.edge, now);
    if (tells_time) now = std::max(now, tick_after(reading.count));
    if (tells_time && &reading >= &log.readings[first_clock]) note_clock_at(reading.edge, reading.instructions, now);
    if (config_.count_cycles && config_.cyc) {
      timing_.cycles.add(reading.count - previous->count, true);
    } else if (config_.count_cycles) {
      timing_.cycles.estimate(config_, now, timing_.clock.cbr(), true);
    }
    previous = &reading;
  }
  stamp_after(*previous, builder_.flow().edges.size(), now);
}

/// Unless a time period may end meanwhile, only the last readings leave anything behind: the clock, and the time of the
/// last branch that had a reading before it.
size_t Timekeeper::first_needed(const ReadingLog& log, u64 last_tick) const {
  const u64 reach = last_tick + instructions() + kPeriodMargin;  // a period counts each instruction as a tick
  if (config_.period_ticks != 0 && (timing_.clock.now() ^ reach) >= config_.period_ticks) return 1;
  size_t first = log.size - 1;
  while (first > 1 && log.readings[first].edge == log.readings[log.size - 1].edge) --first;
  return first;
}

/// As `stamp_branch` does, for the first branch after the reading that a packet confirmed, if one came before
/// `next_edge`.
inline void Timekeeper::stamp_after(const Reading& reading, u32 next_edge, u64 now) {
  if (!behind(now)) return;
  Flow& flow = builder_.flow();
  u32 edge = reading.edge;
  u32 instructions = reading.instructions;
  for (; edge != next_edge && !needs_packet(flow.edges[edge].kind()); ++edge) {
    instructions += builder_.blocks()[flow.edges[edge]].count;
  }
  if (edge == next_edge) return;
  if (config_.timed) builder_.set_time(timing_.shown = std::max(timing_.shown, now));
  const bool fresh = publish_cycles();
  flow.stamps.emplace_back() = {edge, instructions, timing_.shown, timing_.shown_cycles, fresh};
}

}  // namespace ptdecode::pt

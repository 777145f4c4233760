#pragma once

#include <cmath>

#include "decoder/pt/state.h"

namespace ptdecode::pt {

/// Feeds timing packets to the clock, and decides which time and task each part of the flow shows.
///
/// Timing packets say nothing of where in the code they fell. So the shown time catches up with the clock only
/// where a packet confirms the flow: at the next branch that needs one, or at an event.
class Timekeeper {
 public:
  Timekeeper(const Config& config, const Context& context, FlowBuilder& builder, Walker& walker, State& state)
      : config_(config), context_(context), builder_(builder), walker_(walker), state_(state), timing_(state.timing) {}

  void on_tsc(const Packet& packet, u64 reference);
  void on_tma(const Packet& packet);
  bool on_mtc(u8 mtc);               ///< whether it told the time
  void on_mtc_periods(u64 periods);  ///< see TraceClock::pass_mtc_periods
  void on_cyc(const Packet& packet);
  void on_cbr(const Packet& packet);
  void on_enable();

  /// Prepares a log for the hot loop. False if that must not run, because its first branch would change the task.
  /// `measuring`: the length of a cycle will be known only afterwards.
  bool open_log(ReadingLog& log, bool measuring) const;

  /// Does what the logged packets and the branches after them would have done, one by one.
  void replay(const ReadingLog& log);

  /// Notes the clock in the flow, and counts instructions from here.
  void note_clock();

  /// Since the clock was last noted.
  u64 instructions() const { return timing_.instructions + builder_.instructions() - instructions_at_clock_; }

  /// Whether the next confirmed branch has anything to catch up with.
  bool behind() const { return behind(timing_.clock.now()); }

  /// Catches up at the branch of the walker's block, before it is run. `enters_user`: it leaves the kernel.
  void stamp_branch(bool enters_user);

  /// Catches up for the marks that follow, which `mark` adds.
  void catch_up() { show(std::max(timing_.shown, timing_.clock.now())); }
  void catch_up_to_tsc() { show(std::max(timing_.shown, timing_.clock.last_tsc())); }
  void catch_up_entering_user() { show(estimate(0)); }
  Mark& mark(MarkKind kind);

  /// An error shows the estimated time, under the task that ran into it.
  void estimate_for_error();

  /// The kernel has branched to its context switch.
  void pass_switch();

  /// Brings the state up to date at the end of the flow.
  void finish();

 private:
  bool tracing() const { return state_.phase != Phase::Off && state_.phase != Phase::Overflowed; }
  bool in_flow() const { return state_.phase == Phase::Following || state_.phase == Phase::Interrupted; }
  bool behind(u64 now) const {
    return (config_.timed && now > timing_.shown) ||
           (config_.count_cycles && (timing_.cycles.fresh() || timing_.cycles.total() != timing_.shown_cycles));
  }
  u64 estimate(unsigned more_instructions) const;
  void show(u64 time);
  bool publish_cycles();
  void note_mtc();
  void note_clock_at(u32 edge, u32 instructions, u64 tick);
  void stamp_after(const Reading& reading, u32 next_edge, u64 now);
  size_t first_needed(const ReadingLog& log, u64 last_tick) const;
  template <class TickAfter>
  void replay(const ReadingLog& log, bool tells_time, TickAfter tick_after);

  const Config& config_;
  const Context& context_;
  FlowBuilder& builder_;
  Walker& walker_;
  State& state_;
  Timing& timing_;
  double ticks_per_mtc_ =
      std::ldexp(1.0 * config_.ctc_numerator / std::max(config_.ctc_denominator, 1U), config_.mtc_shift);
  u32 instructions_at_clock_ = 0;
  bool new_cycles_ = false;
};

}  // namespace ptdecode::pt

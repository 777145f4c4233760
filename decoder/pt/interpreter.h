#pragma once

#include "decoder/flow/stream.h"
#include "decoder/pt/clock_scan.h"
#include "decoder/pt/code_ahead.h"
#include "decoder/pt/timekeeper.h"

namespace ptdecode::pt {

/// Gives the schedule the task of an extent of a trace without time.
void enter_untimed(const Context& context, const Extent& extent, Schedule& schedule);

/// Turns packets into one flow. It takes one packet at a time, so it can stop before any and go on from `State`.
/// interpreter.cpp reads and dispatches, fast_path.cpp passes the common packets to the hot loop,
/// branches.cpp follows the control flow, guests.cpp goes into virtual machines and back, events.cpp has all else.
class Interpreter {
 public:
  /// The builder must have started a flow with the state's task and time.
  Interpreter(const Config& config, const Context& context, const Stream& stream, FlowBuilder& builder, State& state);

  /// Decodes the packets that begin before `end`, or fewer if the flow fills. Returns whether it got there.
  bool run(u64 end);

  static u16 ambient_flags(const Config& config, const Modes& modes);

 private:
  /// A copy of a piece of the stream that holds no break.
  struct Window {
    const u8* data = nullptr;
    u64 position = 0;
    u64 size = 0;
  };

  // interpreter.cpp
  void run_window(u64 end);
  void begin_anew();
  void search_psb(u64 end);
  Packet read_packet();
  void dispatch(const Packet& packet);
  void on_psb();
  void end_psb();
  void on_overflow();
  void fail(ErrorCode cause, Phase next = Phase::Lost);
  void report(ErrorCode cause);
  Bytes ahead(u64 limit = kLookahead) const;

  // fast_path.cpp
  void take_fast_path(u64 end);
  bool may_run_hot_loop() const;
  void run_hot_loop(Feed& feed);
  void pass_idle_time(Feed& feed);
  bool take_break_in_flow(Feed& feed);
  void take_over(const Feed& feed);

  // branches.cpp
  template <class Stop>
  const Block* walk(u64 goal, Stop&& stops_at);
  const Block* walk_to_decision();
  bool walk_to(u64 ip);
  void use_bit();
  void on_tip(u64 target);
  void on_enable(u64 target);
  void on_disable(u64 target);
  void on_fup(u64 ip);
  void take_indirect(u64 target);
  void end_interrupt(u64 target, bool disables);
  void begin_trace(u64 target);
  void add_fused_branch(u64 target, u16 more_flags);
  void add_branch(u64 from, u64 to, u16 flags);
  void notice_switch();
  bool filtered_out(u64 address) const;
  void resume_at(u64 target);
  void place_blind_disable();
  u64 target_before_abort(u64 traced) const;
  CodeAhead code_from(u64 ip) const;

  // guests.cpp
  void on_pip(bool non_root);
  void settle_side();
  void settle_side_at_psb();
  void cross_by_branch(u64 target);
  void cross_by_event(u64 target);
  void arrive_across(u64 target, u16 flags);
  ErrorCode note_error_near_guest(ErrorCode cause);

  // events.cpp
  void on_event(const Packet& packet);
  void on_mode(const Packet& packet);
  void bind_to_fup(MarkKind kind, u64 payload, bool own_fup);
  Mark& add_event(MarkKind kind, u64 payload, u64 ip, u16 flags, bool exact);
  void add_pending_events(u64 ip, u64 addr, u16 flags);
  void add_emulated_ptwrite(u64 interrupted_at);
  void add_cbr_if_changed(u64 ip);
  void add_visit(u64 ip, u16 flags = 0);
  u16 apply_interrupt_flag(u64 from, u64 to, u16 flags);
  void update_ambient();
  u16 last_flags() const;
  void forget_last_flags();

  bool walks() const { return config_.depth == Depth::Walk && config_.branches; }
  u16 ambient() const { return ambient_flags(config_, state_.modes); }
  u16 interrupt_flags() const {
    const bool toggles = config_.iflag && state_.modes.interrupts != state_.modes.next_interrupts;
    return (ambient() & kInterruptsOff) | (toggles ? kInterruptsToggle : 0);
  }

  /// How far any question looks, so that answers do not depend on where a chunk ends.
  static constexpr u64 kLookahead = 2048;

  const Config& config_;
  const Context& context_;
  const Stream& stream_;
  FlowBuilder& builder_;
  State& state_;
  Walker walker_;
  Timekeeper time_;
  u64 switch_address_ = state_.schedule.own_context(&context_).switch_address();
  Window window_;
  ReadingLog log_;
  u32 edges_with_known_flags_ = 0;  ///< `state_.last_flags` covers this many
  bool awaits_deferred_tip_ = false;
};

}  // namespace ptdecode::pt

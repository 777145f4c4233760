#pragma once

#include <optional>

#include "decoder/etm/source.h"
#include "decoder/flow/flow_builder.h"

namespace ptdecode::etm {

/// Follows execution as a CoreSight trace tells it, whatever the protocol, and writes the flow.
///
/// An address in the trace does not prove that anything ran there: a trace of user space names the kernel's vectors
/// too. So nothing is written until `enter`, and a branch whose target is not traced goes to 0.
class Follower {
 public:
  /// All that lasts from one flow to the next.
  struct State {
    struct Outage {
      ErrorCode cause;
      const Code* code;
      u64 since;  ///< the position up to which its bytes have been counted
      bool operator==(const Outage&) const = default;
    };

    size_t segment = 0;
    u64 position = 0;  ///< in the track, of the packet at hand
    u64 address = 0;   ///< of the next instruction, if `located`
    Isa isa = Isa::A64;
    bool located = false;
    bool running = false;     ///< the flow has a trace begin and no end yet
    bool fresh_time = false;  ///< a timestamp has come since tracing last stopped
    u64 time = 0;
    u64 shown_time = 0;  ///< the last that the flow was told
    u64 cycles = 0;
    TaskFinder finder;
    std::optional<Outage> outage;

    bool operator==(const State&) const = default;
  };

  /// Starts `flow`.
  Follower(const Source& source, State& state, FlowBuilder& builder, Flow& flow);

  /// Ends the flow. Either nothing is `running`, or `enter` has just succeeded.
  void finish();

  const State& state() const { return state_; }
  const Segment& segment() const { return source_.track.segments()[state_.segment]; }
  FlowBuilder& builder() { return builder_; }

  /// Call these around each segment. `close` moves on to the next.
  void open();
  void close();

  void seek(u64 position) { state_.position = position; }
  void set_thread(u32 id) { state_.finder.set_thread(segment().unit->thread_of(id)); }
  void set_timestamp(u64 timestamp);
  void add_cycles(u64 cycles);

  /// Whether tracing is about to begin with a time that may be long past.
  bool wants_timestamp() const { return !state_.running && !state_.fresh_time && source_.options.to_tick; }

  void jump(u64 address, Isa isa) {
    state_.address = address;
    state_.isa = isa;
    state_.located = true;
  }

  /// Tracing was off for a while.
  void stop();

  /// Reports an error, unless it only continues the last, and stops.
  void fail(ErrorCode cause, const Code* code = nullptr);

  /// The instruction at the current address ran. Returns its block or, after reporting that there is none, 0.
  BlockId enter();

  /// The whole of the block just entered ran.
  void run(BlockId block, bool taken);

  /// Takes the address from the flow's last edge, which someone else may have stored.
  void resume_after(Edge edge);

  /// Execution reached `end` without taking a branch. Instructions that have an atom are a mismatch unless
  /// `through_atoms`. Returns false after an error.
  bool run_until(u64 end, bool through_atoms);

  /// The last instruction that `run_until` passed is a branch, and was taken.
  void take_last();

  /// `resume` is the preferred return address, up to which execution has been followed. A call is SVC or its kin.
  void exception(bool call, u64 resume);

  /// Whether the block's last instruction has an atom.
  bool has_atom(const Block& block) const {
    return block.kind != BranchKind::None && ((block.traits & kWaits) == 0 || segment().unit->traces_waits());
  }

 private:
  struct Exception {
    bool call;
    u64 resume;
  };

  void await_address() { state_.located = false; }

  /// The last edge, unless a mark has come since.
  Edge* open_edge();

  Mark& mark(MarkKind kind, u64 at);
  Mark& branch(u64 ip, u64 addr, u16 flags, u64 at);
  Mark& fuse(Edge& edge, u64 addr, u16 flags);
  void cut_branch(u16 flags);
  void close_exception(u64 handler);
  void update_task(u64 at);
  void begin(u64 address);
  void count_outage();
  BlockId find_block();

  const Source& source_;
  State& state_;
  FlowBuilder& builder_;
  Blocks blocks_;
  std::optional<Exception> exception_;  ///< it is not known yet whether its handler is traced
};

}  // namespace ptdecode::etm

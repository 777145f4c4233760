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
    bool in_transaction = false;
    u64 time = 0;
    u64 shown_time = 0;  ///< the last that the flow was told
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

  void set_timestamp(u64 timestamp) {
    if (!source_.options.to_tick) return;
    state_.time = source_.options.to_tick(timestamp);
    state_.fresh_time = true;
  }

  /// The cycles up to the instruction with the last atom.
  void add_cycles(u64 cycles) {
    if (!source_.options.count_cycles) return;
    cycles_ += cycles;
    const Edge* const last = open_edge();
    if (last == nullptr) return;
    Flow& flow = builder_.flow();
    const u32 edge = flow.edges.size() - 1;
    if (!flow.stamps.empty() && flow.stamps.back().edge == edge) flow.stamps.pop_back();
    flow.stamps.push_back({edge, builder_.instructions() - blocks_[*last].count, state_.shown_time, cycles_, true});
  }

  /// Gives the next edge the time of the last timestamp, if the flow has not been told that yet.
  void stamp_next_edge() {
    if (state_.time == state_.shown_time) return;
    state_.shown_time = state_.time;
    builder_.clock(state_.time);
    builder_.stamp(state_.time, cycles_);
  }

  /// Undoes `stamp_next_edge` if no edge has come since. `shown_time` is the state's before it.
  void retract_stamp(u64 shown_time);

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

  // ETE's transactions and instrumentation; in ete_events.cpp.
  void start_transaction();
  void commit_transaction();
  void fail_transaction();

  /// A Trace Info packet says that a transaction began earlier.
  void join_transaction();

  /// A TRCIT instruction wrote `payload` into the trace.
  void instrument(u64 payload);

  /// Whether the block's last instruction has an atom.
  bool has_atom(const Block& block) const {
    return block.kind != BranchKind::None && ((block.traits & kWaits) == 0 || segment().unit->traces_waits());
  }

 private:
  /// A branch that the hardware made, and whose target is still to come.
  struct Exception {
    enum class Kind : u8 { Call, Interrupt, FailedTransaction };

    Kind kind;
    u64 resume;
  };

  void await_address() { state_.located = false; }

  /// The last edge, unless a mark has come since.
  Edge* open_edge() {
    Flow& flow = builder_.flow();
    return flow.edges.size() > flow.marks.back().edge ? flow.edges.end() - 1 : nullptr;
  }

  Mark& mark(MarkKind kind, u64 at);
  Mark& branch(u64 ip, u64 addr, u16 flags, u64 at);
  Mark& fuse(Edge& edge, u64 addr, u16 flags);
  void cut_branch(u16 flags);
  void close_exception(u64 handler);
  void update_task(u64 at);
  void begin(u64 address);
  void count_outage();
  BlockId find_block();
  u64 run_through(u32 mask, u32 pattern);
  Mark& mark_event(MarkKind kind, u64 instruction);
  void set_in_transaction(bool inside);
  u16 ambient() const { return state_.in_transaction ? kInTx : 0; }

  const Source& source_;
  State& state_;
  FlowBuilder& builder_;
  Blocks blocks_;
  u64 cycles_ = 0;                      ///< since the start of the flow
  std::optional<Exception> exception_;  ///< it is not known yet whether its handler is traced
};

}  // namespace ptdecode::etm

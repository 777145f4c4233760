#include "decoder/etm/walker.h"

#include <algorithm>
#include <utility>

namespace ptdecode::etm {
namespace {

constexpr size_t kWindowSize = 32 << 10;
constexpr size_t kLookAhead = 128;  // how far tracing that begins looks for its time
constexpr size_t kMargin = kLookAhead + PacketParser::kLongestPacket;
constexpr size_t kEdgeBatch = 4096;

/// The next timestamp before `end`. Unless `any` will do, tracing must not stop before it.
std::optional<u64> next_timestamp(PacketParser parser, const u8* at, const u8* end, const Unit& unit, bool any) {
  while (at < end) {
    const PacketKind kind = parser.parse(at, unit).kind;
    if (kind == PacketKind::Timestamp && at <= end) return parser.timestamp();
    if (kind == PacketKind::Bad || (kind == PacketKind::TraceOn && !any)) break;
  }
  return std::nullopt;
}

class AtomWalker {
 public:
  AtomWalker(const Source& source, Follower& follower, WalkerState& state, u64 limit)
      : track_(source.track),
        follower_(follower),
        builder_(follower.builder()),
        blocks_(builder_.blocks()),
        segment_(follower.segment()),
        unit_(*segment_.unit),
        state_(state),
        limit_(limit) {}

  u64 position() const { return window_position_ + (at_ - builder_.scratch().data()); }

  bool walk(u64 from) {
    fill_window(from);
    for (bool stopping = false;;) {
      while (state_.atoms.count != 0) {
        if (!step(stopping)) return false;
      }
      const u64 now = position();
      if (now >= segment_.end) return true;
      stopping = now >= limit_ || builder_.full();
      if (stopping && !follower_.state().running) return false;
      if (at_ >= refill_) fill_window(now);
      follower_.seek(now);
      if (state_.synchronized) {
        take_packet();
      } else {
        synchronize();
      }
    }
  }

 private:
  void fill_window(u64 from) {
    std::vector<u8>& window = builder_.scratch();
    const u64 wanted = std::min<u64>(kWindowSize, std::max(limit_, from) - from) + 2 * kMargin;
    const u64 size = std::min(wanted, segment_.end - from);
    window.resize(kWindowSize + 3 * kMargin);
    track_.read(from, std::span(window).first(size));
    std::fill_n(window.data() + size, kMargin, 0);
    window_position_ = from;
    at_ = window.data();
    end_ = at_ + size;
    refill_ = from + size == segment_.end ? end_ : end_ - kMargin;
    fast_end_ = at_ + std::min<u64>({std::max(limit_, from) - from, size - std::min(size, kMargin)});
  }

  /// Moves to the next A-Sync, but not past the limit, where a seam may be due.
  void synchronize() {
    const size_t reach = std::min<u64>(refill_ - at_, limit_ - position());
    const size_t found = find_sync({at_, end_}, unit_);
    state_.synchronized = found < reach;
    at_ += std::min(found, reach);
  }

  void lose_track() {
    state_.atoms = {};
    state_.returns.clear();
    state_.link = 0;
    state_.awaits_target = state_.at_address = false;
  }

  void fail(ErrorCode cause, const Code* code = nullptr) {
    follower_.fail(cause, code);
    lose_track();
  }

  /// Addresses here have bit 0 set for T32 code.
  Isa isa_at(u64 address) const {
    return state_.parser.is_aarch64() ? Isa::A64 : (address & 1) != 0 ? Isa::T32 : Isa::A32;
  }
  u64 plain(u64 address) const { return address & (state_.parser.is_aarch64() ? ~u64{1} : 0xfffffffe); }
  u64 return_address(BlockId call) const {
    return builder_.successor(call, false) | static_cast<u64>(blocks_[call].isa() == Isa::T32);
  }

  void jump(u64 address) {
    state_.awaits_target = false;
    if (state_.link != 0) state_.returns.push(std::exchange(state_.link, 0));
    if (state_.parser.has_context()) follower_.jump(plain(address), isa_at(address));
  }

  /// Something ran after the last atom. If that had an indirect branch and no address, it returned.
  bool settle_target() {
    state_.at_address = false;
    if (state_.awaits_target && state_.returns.empty()) {
      // After code that could not be followed, the unit's stack has entries that this one lacks.
      fail(ErrorCode::Mismatch);
    } else if (state_.awaits_target) {
      jump(state_.returns.pop());
    }
    return follower_.state().located;
  }

  void note_taken(BlockId id) {
    const BranchKind kind = blocks_[id].kind;
    state_.awaits_target = !is_direct(kind);
    if (!unit_.has_return_stack()) return;
    if (kind == BranchKind::Call) state_.returns.push(return_address(id));
    if (kind == BranchKind::IndirectCall) state_.link = return_address(id);
  }

  /// Units stamp what has happened, so the time at which tracing begins can come a little later.
  void find_time() {
    if (!follower_.wants_timestamp()) return;
    const auto found = next_timestamp(state_.parser, at_, std::min(at_ + kLookAhead, end_), unit_, false);
    if (found) follower_.set_timestamp(*found);
  }

  void take_packet() {
    const u8* const header = at_;
    const Packet packet = state_.parser.parse(at_, unit_);
    if (at_ > end_) {  // the unit was stopped in mid-packet
      at_ = end_;
      return;
    }
    if (packet.has_thread) follower_.set_thread(packet.thread);
    switch (packet.kind) {
      case PacketKind::Atoms:
        state_.atoms = atoms_of(*header);
        if (follower_.state().located) find_time();
        break;
      case PacketKind::Address: state_.at_address = true; [[fallthrough]];
      case PacketKind::Context:
        if (state_.at_address) jump(state_.parser.address());
        break;
      case PacketKind::Timestamp: follower_.set_timestamp(state_.parser.timestamp()); break;
      case PacketKind::Cycles: follower_.add_cycles(packet.value); break;
      case PacketKind::Exception: take_exception(packet); break;
      case PacketKind::Source: take_source(); break;
      case PacketKind::TraceInfo:
        if (state_.awaits_target && !state_.returns.empty()) jump(state_.returns.pop());
        state_.returns.clear();
        state_.at_address = false;
        if (packet.value != 0) follower_.join_transaction();
        break;
      case PacketKind::TransactionStart: follower_.start_transaction(); break;
      case PacketKind::TransactionFailure:
        if (state_.awaits_target && !state_.returns.empty()) jump(state_.returns.pop());
        follower_.fail_transaction();
        state_.link = 0;
        state_.awaits_target = state_.at_address = false;
        break;
      case PacketKind::TransactionCommit:
      case PacketKind::Instrumentation: take_event(packet); break;
      case PacketKind::TraceOn:
      case PacketKind::Discard:
      case PacketKind::Reset:
        follower_.stop();
        lose_track();
        break;
      case PacketKind::Overflow: fail(ErrorCode::Overflow); break;
      case PacketKind::Bad:
        follower_.fail(ErrorCode::BadPacket);
        state_ = {};
        at_ = header + 1;
        break;
      case PacketKind::Ignored: break;
    }
  }

  void take_exception(const Packet& packet) {
    if (!state_.parser.has_context()) return;
    const u64 resume = state_.parser.address();
    if (packet.at_target || unit_.is_tail_chain(plain(resume))) {
      if (state_.awaits_target && !state_.returns.empty() && state_.returns.top() == resume) state_.returns.pop();
      jump(resume);
    }
    find_time();
    if (settle_target() && !follower_.run_until(plain(resume), false)) lose_track();
    follower_.exception(unit_.is_call(packet.value), plain(resume));
  }

  /// An instruction without an atom has run.
  void take_event(const Packet& packet) {
    if (settle_target()) find_time();
    packet.kind == PacketKind::Instrumentation ? follower_.instrument(packet.value) : follower_.commit_transaction();
    if (!follower_.state().located) lose_track();
  }

  void take_source() {
    if (!settle_target()) return;
    find_time();
    const BlockId last = follower_.run_until(plain(state_.parser.address()), true) ? follower_.enter() : 0;
    if (last == 0) return lose_track();
    if (blocks_[last].count != 1 || !follower_.has_atom(blocks_[last])) return fail(ErrorCode::Mismatch);
    run(last, true);
  }

  void run(BlockId id, bool atom) {
    const bool taken = atom && blocks_[id].kind != BranchKind::Barrier;
    follower_.run(id, taken);
    if (taken) note_taken(id);
  }

  /// Follows one block toward the next atom, whatever it takes. Returns false where the flow can end, if `stopping`.
  bool step(bool stopping) {
    follower_.seek(position());
    if (!settle_target()) {
      state_.atoms = {};
      return true;
    }
    const BlockId id = follower_.enter();
    if (id == 0) {
      lose_track();
      return true;
    }
    const Block& block = blocks_[id];
    const bool has_atom = follower_.has_atom(block);
    const bool atom = has_atom && (state_.atoms.bits & 1) != 0;
    // Only in AArch32 can any branch have a condition. The error changes the last edge, so no seam may come before it.
    if (has_atom && !atom && block.isa() == Isa::A64 && block.kind != BranchKind::Conditional &&
        flags_of(block.kind) != 0) {
      fail(ErrorCode::Mismatch, builder_.layout()[block.image].mapping->code);
      return true;
    }
    if (stopping || builder_.full()) return false;

    if (has_atom) state_.atoms = {state_.atoms.bits >> 1, state_.atoms.count - 1};
    run(id, atom);
    if (state_.awaits_target) return true;
    const Edge last = builder_.flow().edges.end()[-1];
    const BlockId next = block.next[last.taken()].load(std::memory_order_acquire);
    if (next == 0) return true;
    if (unit_.has_timestamps() || unit_.has_cycle_counts()) {
      unit_.has_return_stack() ? follow_links<true, true>(next) : follow_links<false, true>(next);
    } else {
      unit_.has_return_stack() ? follow_links<true, false>(next) : follow_links<false, false>(next);
    }
    return true;
  }

  /// Takes the timestamps and cycle counts that start at `at`, for the fast path, which has stored edges up to `out`.
  [[gnu::always_inline]] void take_timing(const u8*& at, Edge* out, u32 instructions) {
    while (at < fast_end_ && is_timing_header(*at, unit_)) {
      builder_.commit(out, instructions);
      const Packet packet = state_.parser.parse_timing(at, unit_);
      if (packet.kind == PacketKind::Cycles) follower_.add_cycles(packet.value);
      if (packet.kind == PacketKind::Timestamp) follower_.set_timestamp(state_.parser.timestamp());
    }
  }

  /// The fast path. Follows atoms, plain addresses and timing packets from block `id` on, for as long as the blocks are
  /// linked or cached. It leaves the state just as `step` and `take_packet` would have.
  template <bool kReturnStack, bool kTiming>
  [[gnu::noinline]] void follow_links(BlockId id) {
    EdgeArray& edges = builder_.flow().edges;
    edges.reserve_more(kEdgeBatch + 64);
    Edge* const first_out = edges.end();
    Edge* out = first_out;
    Edge* const out_end = out + kEdgeBatch;
    u32 instructions = builder_.instructions();
    const Blocks blocks = blocks_;
    const u8* const end = fast_end_;
    const u8* at = at_;
    const u8* first_atoms = at;  // from here to `at`, all bytes are atom packets
    u64 atoms = state_.atoms.bits;
    u32 count = state_.atoms.count;
    u64 time_before_stamp = 0;
    u64 target = 0;  // of the last indirect branch
    bool has_target = false;
    const Edge* out_at_address = nullptr;  // `out` at the last address packet

    while (id != 0) {
      if (count == 0) {
        // Taking many packets at once spares a mispredicted branch for each.
        for (first_atoms = at; count <= 40 && at < end && *at >= kFirstAtomHeader; ++at) {
          atoms |= u64{atoms_of(*at).bits} << count;
          count += atoms_of(*at).count;
        }
        if (out >= out_end) break;
        if (count == 0) {
          if (at >= end) break;
          if (kTiming && is_timing_header(*at, unit_)) {
            take_timing(at, out, instructions);
            continue;
          }
          // With branch broadcast, an address also confirms the target of a direct branch.
          if (!state_.parser.parse_address(at)) break;
          out_at_address = out;
          const u64 address = state_.parser.address();
          if (plain(address) != builder_.address(id) || isa_at(address) != blocks[id].isa()) break;
          continue;
        }
        if (const Follower::State& now = follower_.state(); kTiming && now.time != now.shown_time) {
          if (now.finder.stale(now.time)) break;  // the code may be another at this time
          time_before_stamp = now.shown_time;
          builder_.commit(out, instructions);
          follower_.stamp_next_edge();
        }
      }
      const Block& block = blocks[id];
      const bool taken = (atoms & 1) != 0;
      if (is_direct(block.kind)) [[likely]] {
        const BlockId next = block.next[taken].load(std::memory_order_acquire);
        // A jump or call that is not taken may be an error. The atom is hard to predict, so there is one test for both.
        const unsigned plausible = (atoms & 1) | static_cast<unsigned>(block.kind == BranchKind::Conditional);
        if (next == 0 || plausible == 0) break;
        if (kReturnStack && taken && block.kind == BranchKind::Call) state_.returns.push(return_address(id));
        *out++ = Edge(std::exchange(id, next), taken);
        instructions += block.count;
        atoms >>= 1;
        --count;
      } else if (block.kind == BranchKind::None) {
        const BlockId next = block.next[0].load(std::memory_order_acquire);
        if (next == 0 || out >= out_end) break;
        *out++ = Edge(std::exchange(id, next), false);
        instructions += block.count;
      } else {
        if (!taken || block.kind == BranchKind::Barrier) break;
        *out++ = Edge(id, true);
        instructions += block.count;
        atoms >>= 1;
        if (--count == 0 && kTiming) take_timing(at, out, instructions);
        // The target is in the next packet or, if another atom comes first, on the return stack.
        const bool by_address = count == 0 && *at < kFirstAtomHeader;
        has_target =
            at < end && (by_address ? state_.parser.parse_address(at) : kReturnStack && !state_.returns.empty());
        if (!has_target) break;
        if (by_address) out_at_address = out;
        target = by_address ? state_.parser.address() : state_.returns.pop();
        if (kReturnStack && block.kind == BranchKind::IndirectCall) state_.returns.push(return_address(id));
        id = builder_.recall(plain(target), isa_at(target));
      }
    }

    // Gives back the packets of which no atom was used, so that a seam does not depend on how far this got.
    while (count != 0 && at != first_atoms && count >= atoms_of(at[-1]).count) count -= atoms_of(*--at).count;
    at_ = at;
    state_.atoms = {static_cast<u32>(atoms & ((u64{1} << count) - 1)), count};
    builder_.commit(out, instructions);
    if (kTiming) follower_.retract_stamp(time_before_stamp);
    if (out != first_out) follower_.resume_after(out[-1]);
    state_.at_address = out == out_at_address;
    if (state_.at_address) {
      jump(state_.parser.address());
    } else if (!follower_.state().located) {
      has_target ? jump(target) : note_taken(out[-1].block());
    }
  }

  const Track& track_;
  Follower& follower_;
  FlowBuilder& builder_;
  Blocks blocks_;
  const Segment& segment_;
  const Unit& unit_;
  WalkerState& state_;
  u64 limit_;

  // The window, in the builder's scratch space.
  u64 window_position_ = 0;
  const u8* at_ = nullptr;
  const u8* fast_end_ = nullptr;  ///< packets that start before it are whole, and before the limit
  const u8* refill_ = nullptr;
  const u8* end_ = nullptr;
};

}  // namespace

bool walk_segment(const Source& source, Follower& follower, WalkerState& state, u64& position, u64 limit) {
  AtomWalker walker(source, follower, state, limit);
  const bool done = walker.walk(position);
  position = walker.position();
  follower.seek(position);
  return done;
}

std::optional<u64> first_timestamp(Bytes trace, const Unit& unit) {
  return next_timestamp({}, trace.data() + find_sync(trace, unit), trace.data() + trace.size(), unit, true);
}

}  // namespace ptdecode::etm

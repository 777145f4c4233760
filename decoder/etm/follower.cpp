#include "decoder/etm/follower.h"

#include <algorithm>

namespace ptdecode::etm {
namespace {

// Code that runs further than this without a taken branch is taken for a mismatch.
constexpr u64 kLongestRun = 1 << 20;

bool is_branch(const Block& block) { return flags_of(block.kind) != 0; }

u64 merge_order(const Source& source, size_t segment) {
  const std::vector<Segment>& segments = source.track.segments();
  return source.options.to_tick ? 0 : segments[std::min(segment, segments.size() - 1)].moment;
}

}  // namespace

Follower::Follower(const Source& source, State& state, FlowBuilder& builder, Flow& flow)
    : source_(source), state_(state), builder_(builder), blocks_(builder.blocks()) {
  builder.start(flow, source.context, state.finder.task(), state.shown_time, merge_order(source, state.segment),
                ambient());
}

void Follower::finish() {
  count_outage();
  builder_.flow().cycle_base_step = cycles_;
  builder_.finish(state_.running ? state_.address : 0);
}

void Follower::open() {
  seek(segment().begin);
  if (!segment().after_gap || state_.segment == 0) return;
  update_task(0);
  mark(MarkKind::Gap, 0);
}

void Follower::close() {
  seek(segment().end);
  state_.located &= state_.running && !exception_;  // an address at which nothing ran is no place for the error
  if (segment().before_loss) fail(ErrorCode::LostData);
  stop();
  count_outage();
  if (!segment().before_loss) state_.outage.reset();  // otherwise the wait for an A-Sync is part of the same loss
  set_in_transaction(false);
  state_.finder.reset();
  ++state_.segment;
}

void Follower::retract_stamp(u64 shown_time) {
  Flow& flow = builder_.flow();
  if (flow.stamps.empty() || flow.stamps.back().edge != flow.edges.size()) return;
  flow.stamps.pop_back();
  flow.clocks.pop_back();
  state_.shown_time = shown_time;
  builder_.set_time(shown_time);
}

Mark& Follower::mark(MarkKind kind, u64 at) {
  if (state_.time != state_.shown_time) {
    state_.shown_time = state_.time;
    builder_.set_time(state_.time);
    builder_.clock(state_.time);
  }
  Mark& added = builder_.mark(kind, at);
  added.cycles = cycles_;
  return added;
}

Mark& Follower::branch(u64 ip, u64 addr, u16 flags, u64 at) {
  Mark& added = mark(MarkKind::Branch, at);
  added.ip = ip;
  added.addr = addr;
  added.flags = flags | ambient();
  if ((flags & kTraceEnd) != 0) added.traits |= kStopped;
  return added;
}

Mark& Follower::fuse(Edge& edge, u64 addr, u16 flags) {
  const Block& block = blocks_[edge];
  edge = Edge(edge.block(), false);
  const u64 ip = builder_.layout().branch_address(block);
  Mark& added = branch(ip, addr, flags, ip);
  added.traits |= kFused;
  added.length = block.size - block.last();
  return added;
}

void Follower::cut_branch(u16 flags) {
  Edge* const last = open_edge();
  if (last != nullptr && last->taken()) fuse(*last, 0, flags_of(blocks_[*last].kind) | flags);
}

void Follower::close_exception(u64 handler) {
  if (!exception_) return;
  const auto [kind, resume] = *exception_;
  exception_.reset();
  const u16 end = handler == 0 ? kTraceEnd : 0;
  if (handler == 0) cut_branch(0);
  Edge* const last = open_edge();
  if (kind == Exception::Kind::FailedTransaction) {
    branch(resume, handler, kBranch | kTxAbort | end, resume);
  } else if (kind == Exception::Kind::Interrupt) {
    branch(resume, handler, handler == 0 ? kBranch | kAsync | end : kBranch | kCall | kAsync | kInterrupt, resume);
  } else if (last != nullptr && blocks_[*last].kind == BranchKind::None) {
    fuse(*last, handler, flags_of(BranchKind::Syscall) | end);
  } else {
    branch(resume, handler, flags_of(BranchKind::Syscall) | end, resume);
  }
}

void Follower::stop() {
  const Edge* const last = open_edge();
  if (exception_) {
    close_exception(0);
  } else if (last != nullptr && last->taken()) {
    cut_branch(kTraceEnd);
  } else if (state_.running) {
    const u64 next = last != nullptr ? builder_.successor(last->block(), false) : state_.address;
    branch(next, 0, kBranch | kTraceEnd, next);
  }
  state_.running = state_.located = state_.fresh_time = false;
}

void Follower::count_outage() {
  if (!state_.outage) return;
  State::Outage& outage = *state_.outage;
  if (state_.position <= outage.since) return;
  builder_.lose(outage.cause, outage.code, state_.position - outage.since);
  outage.since = state_.position;
}

void Follower::fail(ErrorCode cause, const Code* code) {
  const u64 at = state_.located ? state_.address : 0;
  close_exception(0);
  if (cause != ErrorCode::NoInstruction) cut_branch(kTraceEnd);
  state_.running = state_.located = false;
  // The packet that ends a transaction may be among those lost.
  if (cause != ErrorCode::NoInstruction && cause != ErrorCode::Mismatch) set_in_transaction(false);
  if (state_.outage && state_.outage->cause == cause && state_.outage->code == code) return;
  count_outage();
  state_.outage = {cause, code, state_.position};
  update_task(at);
  Mark& error = mark(MarkKind::Error, at);
  error.payload = static_cast<u64>(cause);
  error.addr = source_.track.file_offset(state_.position);
}

void Follower::update_task(u64 at) {
  if (state_.finder.stale(state_.time)) state_.finder.update(source_, segment(), state_.time);
  builder_.set_task(state_.finder.task(), at, merge_order(source_, state_.segment));
}

void Follower::begin(u64 address) {
  count_outage();
  state_.outage.reset();
  state_.running = true;
  branch(0, address, kBranch | kTraceBegin, address);
}

BlockId Follower::find_block() {
  const u64 address = state_.address;
  const Edge* const last = open_edge();
  const bool links = last != nullptr && (!last->taken() || is_direct(blocks_[*last].kind)) &&
                     blocks_[*last].isa() == state_.isa && builder_.successor(last->block(), last->taken()) == address;
  BlockId block = links ? builder_.follow(last->block(), last->taken()) : builder_.locate(address, state_.isa);
  if (block != 0) return block;

  const Mapping* const mapping = state_.finder.find(source_, segment(), address);
  if (state_.finder.task() != builder_.layout().task()) {
    update_task(address);
    block = builder_.locate(address, state_.isa);
  }
  if (block == 0) fail(ErrorCode::NoInstruction, mapping != nullptr ? mapping->code : nullptr);
  return block;
}

BlockId Follower::enter() {
  const u64 address = state_.address;
  close_exception(address);
  if (const Edge* last = open_edge(); last != nullptr && !last->taken()) {
    if (builder_.successor(last->block(), false) != address) {
      fail(ErrorCode::Mismatch);
      state_.located = true;
    }
  }
  if (state_.finder.stale(state_.time)) update_task(address);
  const BlockId block = find_block();
  if (block != 0 && !state_.running) begin(address);
  return block;
}

void Follower::run(BlockId block, bool taken) {
  stamp_next_edge();
  builder_.add(block, taken);
  resume_after(Edge(block, taken));
}

void Follower::resume_after(Edge edge) {
  const Block& block = blocks_[edge];
  if (edge.taken() && !is_direct(block.kind)) return await_address();
  Isa isa = block.isa();
  if (edge.taken() && (block.traits & kExchanges) != 0) isa = isa == Isa::A32 ? Isa::T32 : Isa::A32;
  jump(builder_.successor(edge.block(), edge.taken()), isa);
}

bool Follower::run_until(u64 end, bool through_atoms) {
  while (state_.address != end) {
    const u64 distance = end - state_.address;
    const BlockId id = enter();
    if (id == 0) return false;
    const Block& block = blocks_[id];
    if (distance < block.size) {
      // An address inside a 32-bit Thumb instruction stands for that instruction.
      const unsigned size = std::bit_width(block.starts & ((u64{2} << distance) - 1)) - 1;
      if (size != 0) run(builder_.cache().prefix(id, size), false);
      break;
    }
    if (distance > kLongestRun || (has_atom(block) && !through_atoms)) {
      fail(ErrorCode::Mismatch, builder_.layout()[block.image].mapping->code);
      return false;
    }
    run(id, false);
  }
  return true;
}

void Follower::take_last() {
  Edge* const last = open_edge();
  if (last == nullptr || !is_branch(blocks_[*last])) return;
  *last = Edge(last->block(), true);
  resume_after(*last);
}

void Follower::exception(bool call, u64 resume) {
  // After lost trace, an exception shows that tracing runs again. After any other error, only an instruction does.
  if (!state_.outage || state_.outage->cause == ErrorCode::LostData) {
    close_exception(resume);
    if (!state_.running) {
      update_task(resume);
      begin(resume);
    }
    exception_ = {call ? Exception::Kind::Call : Exception::Kind::Interrupt, resume};
  }
  await_address();
}

}  // namespace ptdecode::etm

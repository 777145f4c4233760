// The part of the follower for ETE's transactions and instrumentation. Their marks are those of Intel's TSX and
// PTWRITE.
#include <algorithm>

#include "decoder/etm/follower.h"

namespace ptdecode::etm {
namespace {

constexpr u32 kTcommit = 0xd503307f;
constexpr u32 kTrcit = 0xd50b72e0;
constexpr u32 kRegisterField = 0x1f;
constexpr size_t kLongestSearch = 64 << 10;  // bytes of code without a branch

}  // namespace

/// These instructions have no atom, so the trace only tells that one ran before the next branch. Runs the code through
/// the first that has `pattern` under `mask`, and returns its address; 0 if there is none.
u64 Follower::run_through(u32 mask, u32 pattern) {
  const BlockId first = state_.located && state_.isa == Isa::A64 ? enter() : 0;
  if (first == 0) return 0;
  const u64 start = state_.address;
  const Mapping& mapping = *builder_.layout()[blocks_[first].image].mapping;
  const Bytes code = mapping.bytes(mapping.offset_of(start));
  for (size_t at = 0; at + sizeof(u32) <= std::min(code.size(), kLongestSearch); at += sizeof(u32)) {
    if ((load<u32>(&code[at]) & mask) == pattern) return run_until(start + at + sizeof(u32), false) ? start + at : 0;
    const Instruction instruction = decode_arm(code.subspan(at), Isa::A64, 0);
    if (instruction.kind != BranchKind::None && (instruction.traits & kWaits) == 0) break;
  }
  return 0;
}

/// `instruction` is the address of the one that caused the event, or 0 if that is unknown.
Mark& Follower::mark_event(MarkKind kind, u64 instruction) {
  if (exception_ || (state_.running && !state_.located)) stop();
  if (!state_.running) update_task(0);
  Mark& event = mark(kind, state_.running ? state_.address : 0);
  event.flags = ambient();
  if (instruction != 0) {
    event.ip = instruction;
    event.traits |= kExactIp;
  }
  return event;
}

void Follower::set_in_transaction(bool inside) {
  state_.in_transaction = inside;
  builder_.set_ambient(ambient());
}

void Follower::start_transaction() {
  set_in_transaction(true);
  mark_event(MarkKind::Transaction, 0);
}

void Follower::join_transaction() {
  if (!state_.running) set_in_transaction(true);
}

void Follower::commit_transaction() {
  const u64 instruction = run_through(~u32{0}, kTcommit);
  set_in_transaction(false);
  mark_event(MarkKind::Transaction, instruction);
}

// The trace does not tell how far past its last branch the transaction got, so it is taken to fail right there.
void Follower::fail_transaction() {
  set_in_transaction(false);
  mark_event(MarkKind::Transaction, 0).flags = kBranch | kTxAbort;
  if (state_.running) exception_ = {Exception::Kind::FailedTransaction, state_.address};
  await_address();
}

void Follower::instrument(u64 payload) {
  mark_event(MarkKind::Ptwrite, run_through(~kRegisterField, kTrcit)).payload = payload;
}

}  // namespace ptdecode::etm

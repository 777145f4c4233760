// Turns the packets of one SPE record into an Operation.
#pragma once

#include "decoder/spe/packet.h"
#include "ptdecode/operation.h"

namespace ptdecode::spe {

/// The most that the architecture allows, with the padding inside.
inline constexpr size_t kLongestRecord = 2048;

/// An address has 56 bits. Those of the kernel, at EL1 or EL2, get their top byte back.
inline u64 code_address(u64 payload) {
  const u64 state = payload >> 61;  // the non-secure bit, then the exception level
  return (payload << 8 >> 8) | (state == 5 || state == 6 ? u64{0xff} << 56 : 0);
}

inline u64 untagged_address(u64 payload) {
  return (payload << 8 >> 8) | ((payload >> 52 & 15) == 15 ? u64{0xff} << 56 : 0);
}

/// Sets what the packet tells, and returns which part that is; 0 if it is none.
[[gnu::always_inline]] inline u16 apply_packet(Packet packet, u64 payload, Operation& to) {
  using enum Operation::Part;
  const auto set_kind = [&](Operation::Kind kind) {
    to.kind = kind;
    to.subclass = payload;
    return kKind;
  };
  switch (packet) {
    case Packet::Pc:
      to.pc = code_address(payload);
      to.exception_level = payload >> 61 & 3;
      to.non_secure = payload >> 63 != 0;
      return kPc;
    case Packet::DataAddress:
      to.data_address = untagged_address(payload);
      to.tag = payload >> 56;
      return kDataAddress;
    case Packet::ContextEl1:
      if (!to.has(kContextEl2)) to.context = payload;
      return kContextEl1;
    case Packet::ContextEl2: to.context = payload; return kContextEl2;
    case Packet::Target: to.target = code_address(payload); return kTarget;
    case Packet::PreviousTarget: to.previous_target = code_address(payload); return kPreviousTarget;
    case Packet::PhysicalAddress: to.physical_address = payload << 8 >> 8; return kPhysicalAddress;
    case Packet::TotalLatency: to.total_latency = payload; return kTotalLatency;
    case Packet::IssueLatency: to.issue_latency = payload; return kIssueLatency;
    case Packet::TranslationLatency: to.translation_latency = payload; return kTranslationLatency;
    case Packet::Events: to.events = payload; return kEvents;
    case Packet::SourceCode: to.source_code = payload; return kSourceCode;
    case Packet::Timestamp: to.timestamp = payload; return kTimestamp;
    case Packet::OtherOperation: return set_kind(Operation::Kind::Other);
    case Packet::MemoryOperation: return set_kind((payload & 1) != 0 ? Operation::Kind::Store : Operation::Kind::Load);
    case Packet::BranchOperation: return set_kind(Operation::Kind::Branch);
    default: return 0;
  }
}

enum class RecordEnd : u8 {
  Whole,
  Cut,     ///< it goes on past the limit
  Broken,  ///< it has a bad packet, or no pc, or a part twice, which means that another record has begun
};

/// Reads the record at `at` into a new operation, and moves `at` past it if it is whole. kPacketOverread bytes after
/// `limit` must be readable.
inline RecordEnd read_record(const u8*& at, const u8* limit, Operation& operation) {
  const u8* next = at;
  bool broken = false;
  const auto take = [&](Packet packet, u64 payload, size_t size) __attribute__((always_inline)) {
    const u16 part = apply_packet(packet, payload, operation);
    broken = packet == Packet::Bad || (operation.parts & part) != 0;
    operation.parts |= part;
    next += size;
    return broken || packet == Packet::End || packet == Packet::Timestamp;
  };
  do {
    if (next >= limit) return RecordEnd::Cut;
  } while (!read_packet(next, take));
  if (next > limit) return RecordEnd::Cut;
  if (broken || !operation.has(Operation::kPc)) return RecordEnd::Broken;
  at = next;
  return RecordEnd::Whole;
}

}  // namespace ptdecode::spe

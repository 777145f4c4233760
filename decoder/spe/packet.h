// The packets of Arm SPE. A record is a run of them, up to an End or a Timestamp.
#pragma once

#include <string>

#include "decoder/bytes.h"

namespace ptdecode::spe {

enum class Packet : u8 {
  // Addresses and counters, each in the order of their indexes.
  Pc,
  Target,
  DataAddress,
  PhysicalAddress,
  PreviousTarget,
  TotalLatency,
  IssueLatency,
  TranslationLatency,

  Events,
  SourceCode,
  ContextEl1,
  ContextEl2,
  OtherOperation,
  MemoryOperation,
  BranchOperation,
  Timestamp,
  End,
  Padding,
  Unnamed,  ///< an address, counter or context with an index that has no meaning yet
  Bad,
};

/// So many bytes from a packet's first can be read, whatever its size.
inline constexpr size_t kPacketOverread = 16;

/// A packet whose header has the two bytes of the extended form.
struct ExtendedPacket {
  Packet packet = Packet::Bad;
  u64 payload = 0;
  size_t size = 1;
};
ExtendedPacket read_extended_packet(const u8* at);

/// Calls `visit` with the packet at `at`, its payload and its size, and returns the result. Each kind has a call of its
/// own, so that a visitor that is inlined sees constants. Up to eight bytes of padding are one packet.
template <class Visit>
[[gnu::always_inline]] inline auto read_packet(const u8* at, Visit&& visit) {
  switch (*at) {
    case 0x00: return visit(Packet::Padding, 0, load<u64>(at) == 0 ? 8 : __builtin_ctzll(load<u64>(at)) / 8);
    case 0x01: return visit(Packet::End, 0, 1);
    case 0x71: return visit(Packet::Timestamp, load<u64>(at + 1), 9);
    case 0x42: return visit(Packet::Events, at[1], 2);
    case 0x52: return visit(Packet::Events, load<u16>(at + 1), 3);
    case 0x62: return visit(Packet::Events, load<u32>(at + 1), 5);
    case 0x72: return visit(Packet::Events, load<u64>(at + 1), 9);
    case 0x43: return visit(Packet::SourceCode, at[1], 2);
    case 0x53: return visit(Packet::SourceCode, load<u16>(at + 1), 3);
    case 0x63: return visit(Packet::SourceCode, load<u32>(at + 1), 5);
    case 0x73: return visit(Packet::SourceCode, load<u64>(at + 1), 9);
    case 0x64: return visit(Packet::ContextEl1, load<u32>(at + 1), 5);
    case 0x65: return visit(Packet::ContextEl2, load<u32>(at + 1), 5);
    case 0x66 ... 0x67: return visit(Packet::Unnamed, load<u32>(at + 1), 5);
    case 0x48: return visit(Packet::OtherOperation, at[1], 2);
    case 0x49: return visit(Packet::MemoryOperation, at[1], 2);
    case 0x4a: return visit(Packet::BranchOperation, at[1], 2);
    case 0xb0: return visit(Packet::Pc, load<u64>(at + 1), 9);
    case 0xb1: return visit(Packet::Target, load<u64>(at + 1), 9);
    case 0xb2: return visit(Packet::DataAddress, load<u64>(at + 1), 9);
    case 0xb3: return visit(Packet::PhysicalAddress, load<u64>(at + 1), 9);
    case 0xb4: return visit(Packet::PreviousTarget, load<u64>(at + 1), 9);
    case 0xb5 ... 0xb7: return visit(Packet::Unnamed, load<u64>(at + 1), 9);
    case 0x98: return visit(Packet::TotalLatency, load<u16>(at + 1), 3);
    case 0x99: return visit(Packet::IssueLatency, load<u16>(at + 1), 3);
    case 0x9a: return visit(Packet::TranslationLatency, load<u16>(at + 1), 3);
    case 0x9b ... 0x9f: return visit(Packet::Unnamed, load<u16>(at + 1), 3);
    case 0x20 ... 0x23: {
      const ExtendedPacket extended = read_extended_packet(at);
      return visit(extended.packet, extended.payload, extended.size);
    }
    default: return visit(Packet::Bad, 0, 1);
  }
}

/// For people, as in "issue latency 4".
std::string describe(Packet packet, u64 payload);

}  // namespace ptdecode::spe

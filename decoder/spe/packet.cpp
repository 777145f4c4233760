#include "decoder/spe/packet.h"

#include <fmt/core.h>

namespace ptdecode::spe {

ExtendedPacket read_extended_packet(const u8* at) {
  const auto indexed = [index = (at[0] & 3) << 3 | (at[1] & 7)](Packet first, Packet last) {
    const int packet = static_cast<int>(first) + index;
    return packet <= static_cast<int>(last) ? static_cast<Packet>(packet) : Packet::Unnamed;
  };
  if ((at[1] & 0xf8) == 0xb0) return {indexed(Packet::Pc, Packet::PreviousTarget), load<u64>(at + 2), 10};
  if ((at[1] & 0xf8) == 0x98) return {indexed(Packet::TotalLatency, Packet::TranslationLatency), load<u16>(at + 2), 4};
  return at[1] == 0 ? ExtendedPacket{Packet::Padding, 0, 2} : ExtendedPacket{};  // the former asks for alignment
}

std::string describe(Packet packet, u64 payload) {
  switch (packet) {
    case Packet::Pc: return fmt::format("pc {:#x}", payload);
    case Packet::Target: return fmt::format("target {:#x}", payload);
    case Packet::DataAddress: return fmt::format("data address {:#x}", payload);
    case Packet::PhysicalAddress: return fmt::format("physical address {:#x}", payload);
    case Packet::PreviousTarget: return fmt::format("previous target {:#x}", payload);
    case Packet::TotalLatency: return fmt::format("total latency {}", payload);
    case Packet::IssueLatency: return fmt::format("issue latency {}", payload);
    case Packet::TranslationLatency: return fmt::format("translation latency {}", payload);
    case Packet::Events: return fmt::format("events {:#x}", payload);
    case Packet::SourceCode: return fmt::format("data source {}", payload);
    case Packet::ContextEl1: return fmt::format("context el1 {}", payload);
    case Packet::ContextEl2: return fmt::format("context el2 {}", payload);
    case Packet::OtherOperation: return fmt::format("other {:#x}", payload);
    case Packet::MemoryOperation: return fmt::format("{} {:#x}", (payload & 1) != 0 ? "store" : "load", payload);
    case Packet::BranchOperation: return fmt::format("branch {:#x}", payload);
    case Packet::Timestamp: return fmt::format("timestamp {}", payload);
    case Packet::End: return "end";
    case Packet::Padding: return "padding";
    case Packet::Unnamed: return fmt::format("unknown index {:#x}", payload);
    case Packet::Bad: break;
  }
  return "bad packet";
}

}  // namespace ptdecode::spe

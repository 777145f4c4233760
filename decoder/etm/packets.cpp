#include "decoder/etm/packets.h"

#include <algorithm>

namespace ptdecode::etm {
namespace {

constexpr u32 kResetException = 0;
constexpr u32 kTransactionFailure = 0x18;

u32 parse_bytes(const u8*& at, unsigned size) {
  u32 number = 0;
  std::memcpy(&number, at, size);
  at += size;
  return number;
}

/// `at` is past the header, which is the first of an A-Sync's zeros.
PacketKind parse_extension(const u8*& at) {
  const u8* const header = at - 1;
  if (*at != 0) {
    const u8 type = *at++;
    return type == 0x03 ? PacketKind::Discard : type == 0x05 ? PacketKind::Overflow : PacketKind::Bad;
  }
  const auto [wanted, found] = std::mismatch(kSync.begin(), kSync.end(), header);
  at = wanted == kSync.end() ? found : found + 1;
  return wanted == kSync.end() ? PacketKind::Ignored : PacketKind::Bad;
}

}  // namespace

size_t find_sync(Bytes bytes, const Unit& unit) {
  const Bytes sync = sync_of(unit);
  const void* const found = bytes.empty() ? nullptr : memmem(bytes.data(), bytes.size(), sync.data(), sync.size());
  return found == nullptr ? bytes.size() : static_cast<const u8*>(found) - bytes.data();
}

void PacketParser::parse_context(const u8*& at, const Unit& unit, Packet& packet) {
  const u8 info = *at++;
  has_context_ = true;
  aarch64_ = (info & 0x10) != 0;
  const auto parse_id = [&](unsigned size, bool is_thread) {
    const u32 id = parse_bytes(at, size);
    if (!is_thread || size == 0) return;
    packet.has_thread = true;
    packet.thread = id;
  };
  if ((info & 0x40) != 0) parse_id(unit.vmid_size(), unit.thread_in_vmid());
  if ((info & 0x80) != 0) parse_id(unit.context_id_size(), unit.thread_in_context_id());
}

/// An address, with or without a context.
bool PacketParser::parse_target(const u8*& at, const Unit& unit, Packet& packet) {
  if (parse_address(at)) return true;
  const u8 header = *at++;
  if (header != 0x82 && header != 0x83 && header != 0x85 && header != 0x86) return false;
  long_address(at, header == 0x83 || header == 0x86, header >= 0x85);
  parse_context(at, unit, packet);
  return true;
}

Packet PacketParser::parse_trace_info(const u8*& at, const Unit& unit) {
  constexpr unsigned kInfoSection = 0;
  constexpr unsigned kThresholdSection = 3;
  Packet packet{PacketKind::TraceInfo};
  history_ = {};
  timestamp_ = 0;
  cycle_threshold_ = 0;
  const u32 sections = parse_number(at);
  for (unsigned section = 0; section < 5; ++section) {
    if ((sections >> section & 1) == 0) continue;
    const u32 value = parse_number(at);
    if (section == kInfoSection && unit.protocol == Protocol::Ete) packet.value = value >> 6 & 1;
    if (section == kThresholdSection) cycle_threshold_ = value;
  }
  return packet;
}

Packet PacketParser::parse_exception(const u8*& at, const Unit& unit) {
  const u8 info = *at++;
  Packet packet{PacketKind::Exception, (info & 0x41) == 0x40};
  packet.value = info >> 1 & 0x1f;
  if (info >= 0x80) packet.value |= (*at++ & 0x1f) << 5;
  if (unit.protocol == Protocol::Ete && packet.value == kResetException) return {PacketKind::Reset};
  if (unit.protocol == Protocol::Ete && packet.value == kTransactionFailure) return {PacketKind::TransactionFailure};
  if (*at == 0x81) parse_context(++at, unit, packet);
  return parse_target(at, unit, packet) ? packet : Packet{};
}

Packet PacketParser::parse_source(const u8*& at, u8 header) {
  if (header <= 0xb2) {
    remember(history_[header & 3]);
  } else if (header == 0xb4 || header == 0xb5) {
    short_address(at, (header & 1) != 0);
  } else if (header >= 0xb6 && header <= 0xb9) {
    long_address(at, (header & 1) != 0, header >= 0xb8);
  } else {
    return {};
  }
  return {PacketKind::Source};
}

Packet PacketParser::parse(const u8*& at, const Unit& unit) {
  const u8 header = *at;
  if (is_timing_header(header, unit)) return parse_timing(at, unit);
  if (header > 0x81 && header < 0xb0) {
    Packet packet{PacketKind::Address};
    return parse_target(at, unit, packet) ? packet : Packet{};
  }
  ++at;
  if (header >= kFirstAtomHeader) return {PacketKind::Atoms};
  const bool ete = unit.protocol == Protocol::Ete;
  if (header >= 0xb0) return ete ? parse_source(at, header) : Packet{};
  if (header >= 0x70 && header <= 0x80) return {PacketKind::Ignored};  // padding, events, an unchanged context
  switch (header) {
    case 0x00: return {parse_extension(at)};
    case 0x01: return parse_trace_info(at, unit);
    case 0x04: return {PacketKind::TraceOn};
    case 0x05: return {unit.is_m_profile() ? PacketKind::Ignored : PacketKind::Bad};  // a return to secure code
    case 0x06: return parse_exception(at, unit);
    case 0x07: return {PacketKind::Ignored};  // an exception return, which the code shows too
    case kInstrumentationHeader:
      if (!unit.has_instrumentation()) return {};
      at += kInstrumentationSize - 1;
      return {.kind = PacketKind::Instrumentation, .value = load<u64>(at - sizeof(u64))};
    case 0x0a: return {ete ? PacketKind::TransactionStart : PacketKind::Bad};
    case 0x0b: return {ete ? PacketKind::TransactionCommit : PacketKind::Bad};
    case 0x81: {
      Packet packet{PacketKind::Context};
      parse_context(at, unit, packet);
      return packet;
    }
    default: return {};
  }
}

}  // namespace ptdecode::etm

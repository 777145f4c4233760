#include "decoder/pt/packet.h"

#include <fmt/core.h>

#include <algorithm>

namespace ptdecode::pt {
namespace {

using enum PacketType;

constexpr u64 kPsbHalf = 0x8202820282028202;

/// A packet whose payload is all that follows its first `header` bytes.
Packet whole(Bytes bytes, PacketType type, u8 header, u8 size, u16 extra = 0) {
  if (bytes.size() < size) return {Cut, static_cast<u8>(bytes.size())};
  u64 payload = 0;
  if (bytes.size() >= header + sizeof payload) {
    payload = size == header ? 0 : load<u64>(&bytes[header]) & ~u64{0} >> (64 - 8 * (size - header));
  } else {
    std::memcpy(&payload, bytes.data() + header, size - header);
  }
  return {type, size, extra, payload};
}

Packet parse_psb(Bytes bytes) {
  const size_t size = std::min(bytes.size(), kPsbSize);
  for (size_t i = 2; i < size; ++i) {
    if (bytes[i] != bytes[i - 2]) return {};
  }
  return {size == kPsbSize ? Psb : Cut, static_cast<u8>(size)};
}

Packet parse_extended(Bytes bytes) {
  if (bytes.size() < 2) return {Cut};
  const u8 opcode = bytes[1];
  const u8 third = bytes.size() > 2 ? bytes[2] : 0;
  Packet packet;
  switch (opcode) {
    case 0x82: return parse_psb(bytes);
    case 0x23: return {PsbEnd, 2};
    case 0xf3: return {Ovf, 2};
    case 0x83: return {TraceStop, 2};
    case 0x03: return whole(bytes, Cbr, 2, 4);
    case 0x43: return whole(bytes, Pip, 2, 8);
    case 0xc8: return whole(bytes, Vmcs, 2, 7);
    case 0xc2: return whole(bytes, Mwait, 2, 10);
    case 0x22: return whole(bytes, Pwre, 2, 4);
    case 0xa2: return whole(bytes, Pwrx, 2, 7);
    case 0x53: return whole(bytes, Evd, 3, 11, third & 0x3f);
    case 0x12:
    case 0x92: return whole(bytes, Ptw, 2, 6, opcode >> 7);
    case 0x32:
    case 0xb2: return whole(bytes, Ptw, 2, 10, opcode >> 7);
    case 0x62:
    case 0xe2: return whole(bytes, Exstop, 2, 2, opcode >> 7);
    case 0x33:
    case 0xb3: return whole(bytes, Bep, 2, 2, opcode >> 7);
    case 0xc3: return third == 0x88 || bytes.size() < 3 ? whole(bytes, Mnt, 3, 11) : Packet{};
    case 0xa3: packet = whole(bytes, Tnt, 2, 8); return packet.type == Tnt && packet.payload == 0 ? Packet{} : packet;
    case 0x73:
      packet = whole(bytes, Tma, 2, 7);
      packet.extra = packet.payload >> 24 & 0x1ff;
      packet.payload &= 0xffff;
      return packet;
    case 0x63:
      packet = whole(bytes, Bbp, 2, 3, (third & 0x80) != 0 ? 4 : 8);
      packet.payload &= 0x1f;
      return packet;
    case 0x13:
      packet = whole(bytes, Cfe, 2, 4, third >> 7);
      packet.payload &= 0xff1f;
      return packet;
    default: return {};
  }
}

Packet parse_cyc(Bytes bytes) {
  Packet packet{Cyc, 1, 0, static_cast<u64>(bytes[0] >> 3)};
  bool more = (bytes[0] & 4) != 0;
  // Erratum SKD007: an OVF can cut a CYC short. Read as one CYC, these bytes would have another right after it.
  if (more && bytes.size() >= 3 && bytes[1] == 0x02 && bytes[2] == 0xf3) return packet;
  for (unsigned shift = 5; more; shift += 7) {
    if (shift >= 64) return {};
    if (packet.size == bytes.size()) return {Cut, packet.size};
    const u8 byte = bytes[packet.size++];
    packet.payload |= static_cast<u64>(byte >> 1) << shift;
    more = (byte & 1) != 0;
  }
  return packet;
}

Packet parse_ip(Bytes bytes, PacketType type) {
  const u8 form = bytes[0] >> 5;
  return form == 5 || form == 7 ? Packet{} : whole(bytes, type, 1, 1 + LastIp::kBytes[form], form);
}

Packet parse_mode(Bytes bytes) {
  if (bytes.size() < 2) return {Cut};
  const u8 leaf = bytes[1] >> 5;
  if (leaf > 1 || (bytes[1] & 3) == 3) return {};
  return {leaf == 0 ? ModeExec : ModeTsx, 2, 0, bytes[1] & 0x1fU};
}

Packet parse_outside_block(Bytes bytes) {
  const u8 header = bytes[0];
  if (header == 0) return {Pad};
  if (header == 2) return parse_extended(bytes);
  if ((header & 1) == 0) return {Tnt, 1, 0, static_cast<u64>(header >> 1)};
  if ((header & 3) == 3) return parse_cyc(bytes);
  switch (header & 0x1f) {
    case kTipOpcode: return parse_ip(bytes, Tip);
    case kPgeOpcode: return parse_ip(bytes, TipPge);
    case kPgdOpcode: return parse_ip(bytes, TipPgd);
    case kFupOpcode: return parse_ip(bytes, Fup);
    default: break;
  }
  switch (header) {
    case 0x19: return whole(bytes, Tsc, 1, 8);
    case kMtcHeader: return whole(bytes, Mtc, 1, 2);
    case 0x99: return parse_mode(bytes);
    case 0xd9: {
      const u8 bits = bytes.size() > 1 ? bytes[1] : 0;
      return whole(bytes, Trig, 1, (bits & 0x40) != 0 ? 5 : 3, bits >> 7);
    }
    default: return {};
  }
}

bool may_interleave_with_block(PacketType type) {
  switch (type) {
    case Pad:
    case Tsc:
    case Tma:
    case Mtc:
    case Cyc:
    case Cbr:
    case Fup:
    case Mnt:
    case Exstop:
    case Pwre:
    case Pwrx: return true;
    default: return false;
  }
}

}  // namespace

Packet PacketParser::parse(Bytes bytes) {
  if (in_block() && (bytes[0] & 7) == 4) return whole(bytes, Bip, 1, 1 + item_size_, bytes[0] >> 3);
  const Packet packet = parse_outside_block(bytes);
  if (packet.type == Bbp) {
    item_size_ = packet.extra;
  } else if (in_block() && !may_interleave_with_block(packet.type)) {
    item_size_ = 0;
  }
  return packet;
}

std::optional<size_t> find_psb(Bytes bytes) {
  // Any PSB covers a whole word at a multiple of 8, so only those are tested.
  const u8* const data = bytes.data();
  const auto is_psb = [&](size_t at) {
    return at + kPsbSize <= bytes.size() && load<u64>(data + at) == kPsbHalf && load<u64>(data + at + 8) == kPsbHalf;
  };
  for (size_t word = 0; word + 8 <= bytes.size(); word += 8) {
    const u64 value = load<u64>(data + word);
    if (value != kPsbHalf && value != std::rotl(kPsbHalf, 8)) continue;
    for (size_t at = word - std::min<size_t>(word, 7); at <= word; ++at) {
      if (!is_psb(at)) continue;
      // No packet's payload is longer than 8 bytes; a longer run starts with a PSB of its own.
      size_t last = at;
      while (last < at + 10 && is_psb(last + 2)) last += 2;
      return last < at + 10 ? last : at;
    }
  }
  return std::nullopt;
}

std::string describe(const Packet& packet) {
  static constexpr const char* kNames[] = {
      "Bad packet", "Cut packet", "PAD",    "TNT", "TIP",       "TIP.PGE", "TIP.PGD", "FUP",  "MODE.Exec",
      "MODE.TSX",   "PSB",        "PSBEND", "OVF", "TraceStop", "TSC",     "TMA",     "MTC",  "CYC",
      "CBR",        "PIP",        "VMCS",   "MNT", "TRIG",      "PTW",     "MWAIT",   "PWRE", "EXSTOP",
      "PWRX",       "BBP",        "BIP",    "BEP", "CFE",       "EVD"};
  std::string name = kNames[static_cast<size_t>(packet.type)];
  const u64 value = packet.payload;
  switch (packet.type) {
    case Bad:
    case Cut:
    case Pad:
    case Psb:
    case PsbEnd:
    case Ovf:
    case TraceStop: return name;
    case Tnt:
      name += ' ';
      for (TntBits bits(value); !bits.empty(); bits.pop()) name += bits.front() ? 'T' : 'N';
      return name;
    case Tip:
    case TipPge:
    case TipPgd:
    case Fup: return packet.has_ip() ? fmt::format("{} {:#x}", name, value) : name + " no ip";
    case ModeExec: return fmt::format("{} {} IF:{}", name, value & 1 ? 64 : value & 2 ? 32 : 16, value >> 2 & 1);
    case ModeTsx: return fmt::format("{} TXAbort:{} InTX:{}", name, value >> 1 & 1, value & 1);
    case Tma: return fmt::format("{} CTC {:#x} FC {:#x}", name, value, packet.extra);
    case Exstop:
    case Bep: return fmt::format("{} IP:{}", name, packet.extra);
    case Ptw:
    case Trig: return fmt::format("{} {:#x} IP:{}", name, value, packet.extra);
    case Bbp: return fmt::format("{} type {:#x} size {}", name, value, packet.extra);
    case Bip: return fmt::format("{} id {:#x} {:#x}", name, packet.extra, value);
    case Cfe: return fmt::format("{} type {:#x} vector {:#x} IP:{}", name, value & 0xff, value >> 8, packet.extra);
    case Evd: return fmt::format("{} type {:#x} {:#x}", name, packet.extra, value);
    default: return fmt::format("{} {:#x}", name, value);
  }
}

}  // namespace ptdecode::pt

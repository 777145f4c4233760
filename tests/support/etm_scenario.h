// CoreSight packets as hex digits, to be joined with +, and a track of them.
#pragma once

#include <fmt/core.h>

#include "decoder/etm/etm_decoder.h"
#include "tests/support/flow_harness.h"

namespace ptdecode::test::v4 {

/// Bits of TRCCONFIGR.
enum Config : u32 { kCycleCounts = 1 << 4, kContextId = 1 << 6, kTimestamps = 1 << 11, kReturnStack = 1 << 12 };

enum ExceptionType : u8 { kSvc = 2, kDataFault = 12, kIrq = 14 };

inline etm::Unit unit(u32 config = 0, etm::Protocol protocol = etm::Protocol::EtmV4) {
  const u32 idr1 = protocol == etm::Protocol::Ete ? 0x4100fff0 : 0x4100f431;
  return {protocol, 0, kContextId | config, 0x28000ea1, idr1, 0x20001088, 0, 0x47705a13};
}

inline std::string little_endian(u64 value, unsigned bytes) {
  std::string digits;
  for (; bytes != 0; --bytes, value >>= 8) digits += fmt::format("{:02x}", value & 0xff);
  return digits + ' ';
}

/// The payload of a 64-bit address. T32 code has bit 0 set.
inline std::string long_address(u64 address) {
  const u64 low =
      address % 2 != 0 ? (address >> 1 & 0x7f) | (address & 0xff00) : (address >> 2 & 0x7f) | (address >> 1 & 0x7f00);
  return little_endian((address & ~u64{0xffff}) | low, 8);
}

/// A-Sync and Trace Info.
inline std::string sync() { return "0000000000000000000000 80 0100 "; }

inline std::string address(u64 address) { return (address % 2 != 0 ? "9e" : "9d") + long_address(address); }

/// An address with a context.
inline std::string locate(u64 address, u32 tid = 1, bool aarch64 = true) {
  return (address % 2 != 0 ? "86" : "85") + long_address(address) + (aarch64 ? "b0" : "a0") + little_endian(tid, 4);
}

inline std::string trace_on(u64 address, u32 tid = 1, bool aarch64 = true) {
  return "04" + locate(address, tid, aarch64);
}

/// From the letters E and N, a packet for each.
inline std::string atoms(std::string_view outcomes) {
  std::string digits;
  for (const char outcome : outcomes) digits += outcome == 'E' ? "f7" : "f6";
  return digits;
}

inline std::string exception(ExceptionType type, u64 resume, bool at_target = false) {
  return "06" + little_endian(type << 1 | (at_target ? 0x40 : 1), 1) + address(resume);
}

inline std::string timestamp(u64 time) {
  std::string digits = "02";
  for (int i = 0; i < 8; ++i, time >>= 7) digits += little_endian(time | 0x80, 1);
  return digits + little_endian(time, 1);
}

/// A formatter's frame for each byte: the id, that byte, and then the id of padding.
inline std::vector<u8> in_frames(const std::vector<u8>& bytes, u8 id) {
  std::vector<u8> frames;
  for (const u8 byte : bytes) {
    frames.insert(frames.end(), {static_cast<u8>(2 * id + 1), byte, 0x01});
    frames.resize(frames.size() + 13);
  }
  return frames;
}

}  // namespace ptdecode::test::v4

namespace ptdecode::test {

/// Unformatted trace, a segment for each string of hex digits.
class EtmTrace {
 public:
  EtmTrace(const etm::Unit& unit, const std::vector<std::string>& segments) : unit_(unit) {
    for (const std::string& segment : segments) {
      const std::vector<u8> bytes = from_hex(segment);
      track_.open({.unit = &unit_, .tid = 1});
      track_.append_raw(bytes_.size(), bytes.size());
      bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
    }
    source_ = MemorySource(bytes_);
  }

  const etm::Track& track() const { return track_; }
  std::vector<u8>& bytes() { return bytes_; }

  /// A timestamp is a tick.
  etm::Decoder decoder(const Context& context, bool reference, u64 chunk_bytes = 1 << 20) const {
    etm::Options options{.count_cycles = unit_.has_cycle_counts(), .reference = reference, .chunk_bytes = chunk_bytes};
    if (unit_.has_timestamps()) options.to_tick = [](u64 timestamp) { return timestamp; };
    return {track_, context, options};
  }

 private:
  etm::Unit unit_;
  std::vector<u8> bytes_;
  MemorySource source_{{}};
  etm::FrameStore frames_{source_};
  etm::Track track_{frames_};
};

}  // namespace ptdecode::test

#include "decoder/pt/clock_scan.h"

#include <algorithm>

namespace ptdecode::pt {
namespace {

constexpr u64 kScanPiece = 256 << 10;

class ClockScan {
 public:
  ClockScan(const Config& config, const Stream& stream, const State& from)
      : config_(config),
        stream_(stream),
        clock_(from.timing.clock),
        parser_(from.parser),
        position_(from.position),
        searching_(from.phase == Phase::Searching),
        after_cyc_(from.previous == PacketType::Cyc) {}

  TraceClock run(u64 end) {
    for (;;) {
      const Extent& extent = stream_.extent_at(position_);
      if (extent.fresh && extent.position == position_) {
        clock_.restart();
        searching_ = true;
      }
      if (position_ >= end) return clock_;
      const u64 limit = stream_.next_break(position_);
      const u64 stop = std::min({end, limit, position_ + kScanPiece});
      first_ = position_;
      bytes_.resize(std::min(stop + kLongestMeasurement + kHoleSize, limit) - first_);
      stream_.read(first_, bytes_);
      while (position_ < stop) searching_ ? search(stop) : take_packets(stop);
    }
  }

 private:
  Bytes until(u64 end) const {
    const Bytes rest = Bytes(bytes_).subspan(position_ - first_);
    return rest.first(std::min<u64>(rest.size(), end - std::min(end, position_)));
  }

  void search(u64 stop) {
    const u64 span = stop - position_;
    const u64 skipped = std::min<u64>(find_psb(until(stop + kHoleSize)).value_or(span), span);
    position_ += skipped;
    searching_ = skipped == span;
    parser_ = {};
  }

  /// Passes over the packets of the control flow, and takes the one after them.
  void take_packets(u64 stop) {
    Skim skim{.after_cyc = after_cyc_};
    if (!parser_.in_block()) position_ += skim.pass(until(stop));
    after_cyc_ = skim.after_cyc;
    if (measuring_end_ != 0) clock_.measure_cycle(config_, until(measuring_end_), skim.cycles, after_cyc_);
    measuring_end_ = 0;
    if (skim.has_cyc) clock_.on_cyc(config_, skim.cycles);
    if (position_ < stop) take_packet();
  }

  void take_packet() {
    const Bytes rest = until(kNever);
    const u64 zeros = std::ranges::find_if(rest, [](u8 byte) { return byte != 0; }) - rest.begin();
    position_ += zeros;
    searching_ = zeros >= kHoleSize;
    if (zeros != 0) return;

    const Packet packet = parser_.parse(rest);
    position_ += packet.size;
    const bool follows_cyc = std::exchange(after_cyc_, packet.type == PacketType::Cyc);
    switch (packet.type) {
      case PacketType::Cyc: clock_.on_cyc(config_, packet.payload); break;
      case PacketType::Tma: clock_.on_tma(config_, packet); break;
      case PacketType::Cbr: clock_.on_cbr(config_, packet.payload); break;
      case PacketType::TraceStop: clock_.release_crystal(); break;
      case PacketType::Bad: searching_ = true; break;
      case PacketType::Tsc:
        clock_.on_tsc(packet.payload, stream_.extent_at(position_ - 1).reference);
        if (follows_cyc) clock_.restart_cycles();
        break;
      case PacketType::Mtc:
        if (!clock_.on_mtc(config_, packet.payload) || !follows_cyc) break;
        clock_.restart_cycles();
        measuring_end_ = measuring_end_from(stream_, position_);
        break;
      default: break;
    }
  }

  const Config& config_;
  const Stream& stream_;
  TraceClock clock_;
  PacketParser parser_;
  u64 position_;
  bool searching_;
  bool after_cyc_;
  u64 measuring_end_ = 0;  ///< not 0 while a measurement is due
  std::vector<u8> bytes_;
  u64 first_ = 0;  ///< the position of `bytes_`
};

}  // namespace

TraceClock scan_clock(const Config& config, const Stream& stream, const State& from, u64 psb) {
  return ClockScan(config, stream, from).run(psb);
}

u64 measuring_end_from(const Stream& stream, u64 position) {
  const Extent& extent = stream.extent_at(position - 1);
  return std::min(position + kLongestMeasurement, extent.position + extent.size);
}

}  // namespace ptdecode::pt

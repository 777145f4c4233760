#include "decoder/pt/clock.h"

#include <algorithm>

#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

// A measured cycle this much longer than the bus ratio says means that the clocks stopped meanwhile.
constexpr double kMaxCycleStretch = 1.25;

// How far a cpu's TSC may run ahead of the one on which the recorder read its reference.
constexpr u64 kReferenceSkew = 1 << 20;

// In a guest, TSC packets have the guest's value, unless perf inject has corrected them. That differs from the host's
// by the time between their boots, which is far more than this.
constexpr u64 kLeastGuestOffset = u64{1} << 32;

u64 crystal_to_tsc(const Config& config, u64 ticks) {
  u64 product = 0;
  if (!__builtin_mul_overflow(ticks, config.ctc_numerator, &product)) return product / config.ctc_denominator;
  return static_cast<__uint128_t>(ticks) * config.ctc_numerator / config.ctc_denominator;
}

/// Damaged input can make any value; converting one out of range would be undefined.
u64 to_count(double value) { return value >= 0 && value < 0x1p64 ? static_cast<u64>(value) : 0; }

}  // namespace

u64 widen_tsc(u64 low_bytes, u64 near) {
  if (near == 0) return low_bytes;
  return near + (static_cast<i64>((low_bytes - near) << 8) >> 8);
}

bool is_foreign_tsc(u64 tsc, u64 earlier, u64 reference) {
  if (reference == 0 || earlier > reference + kReferenceSkew) return false;
  return tsc > reference ? tsc - reference > kLeastGuestOffset : tsc < earlier && earlier - tsc > kLeastGuestOffset;
}

void CrystalClock::anchor(const Config& config, u64 tsc, const Packet& tma) {
  if (config.ctc_numerator == 0 || config.ctc_denominator == 0) return;
  const u64 since_boundary = tma.payload & ((u64{1} << config.mtc_shift) - 1);
  origin_ = tsc - tma.extra - crystal_to_tsc(config, since_boundary);
  elapsed_ = 0;
  last_ = tma.payload >> config.mtc_shift;
  anchored_ = true;
  partial_ = config.mtc_shift > 8;
}

u64 CrystalClock::advance(const Config& config, u8 mtc) {
  const u32 modulus = partial_ ? 1U << (16 - config.mtc_shift) : 256;
  pass(config, ((mtc - last_ - 1U) & (modulus - 1)) + 1);
  last_ = mtc;
  partial_ = false;
  return tsc_after(config, 0);
}

u64 CrystalClock::tsc_after(const Config& config, u64 periods) const {
  return origin_ + crystal_to_tsc(config, elapsed_ + (periods << config.mtc_shift));
}

void CrystalClock::pass(const Config& config, u64 periods) {
  elapsed_ += periods << config.mtc_shift;
  last_ += periods;
}

u64 CycleScale::tsc_after(u64 more_cycles) const {
  return to_count(origin + static_cast<double>(cycles + more_cycles) * ticks_per_cycle);
}

void TraceClock::on_tsc(u64 low_bytes, u64 reference) {
  const u64 tsc = widen_tsc(low_bytes, now_ != 0 ? now_ : reference);
  foreign_ = is_foreign_tsc(tsc, now_, reference);
  if (foreign_) return;
  crystal_.release();
  if (now_ != 0 && now_ <= reference && tsc > reference + kReferenceSkew) {
    tsc_ = now_;  // a jump into the future would give all later trace to the wrong thread
    return;
  }
  tsc_ = tsc;
  now_ = std::max(now_, tsc);  // a TSC can slip behind the MTC before it
}

bool TraceClock::on_mtc(const Config& config, u8 mtc) {
  if (!crystal_.anchored()) return false;
  now_ = std::max(now_, crystal_.advance(config, mtc));
  return true;
}

void TraceClock::on_cbr(const Config& config, u8 ratio) {
  if (ratio != cbr_ && config.cyc) {
    cycle_origin_ = now_;
    cycles_ = 0;
  }
  cbr_ = ratio;
}

void TraceClock::pass_mtc_periods(const Config& config, u64 periods) {
  crystal_.pass(config, periods);
  now_ = std::max(now_, crystal_.tsc_after(config, 0));
}

std::optional<CycleScale> TraceClock::cycle_scale(const Config& config) const {
  if (cycle_origin_ == 0 || (ticks_per_cycle_ < 0 && cbr_ == 0)) return std::nullopt;
  return CycleScale{static_cast<double>(cycle_origin_), cycles_,
                    ticks_per_cycle_ >= 0 ? ticks_per_cycle_ : static_cast<double>(config.nonturbo_ratio) / cbr_};
}

double TraceClock::longest_cycle(const Config& config) { return kMaxCycleStretch * config.nonturbo_ratio; }

bool TraceClock::on_cyc(const Config& config, u64 cycles) {
  cycles_ += cycles;
  const std::optional<CycleScale> scale = cycle_scale(config);
  if (scale) now_ = std::max(now_, scale->tsc_after(0));
  return scale.has_value();
}

void TraceClock::restart_cycles() {
  cycle_origin_ = now_;
  cycles_ = 0;
  ticks_per_cycle_ = -1;
}

void TraceClock::measure_cycle(const Config& config, Bytes ahead, u64 cycles, bool after_cyc) {
  Skim skim{.cycles = cycles, .after_cyc = after_cyc};
  ahead = ahead.subspan(skim.pass(ahead));
  cycles = skim.cycles;
  after_cyc = skim.after_cyc;

  CrystalClock crystal = crystal_;
  u8 ratio = 0;
  for (Lookahead packets(ahead); crystal.anchored() && packets.next(); after_cyc = packets->type == PacketType::Cyc) {
    switch (packets->type) {
      case PacketType::Cyc: cycles += packets->payload; break;
      case PacketType::Cbr:
        if (ratio != 0 && ratio != static_cast<u8>(packets->payload)) return;
        ratio = packets->payload;
        break;
      case PacketType::Mtc: {
        const u64 then = crystal.advance(config, packets->payload);
        if (then < now_ || (after_cyc && cycles == 0)) return;
        if (!after_cyc) break;
        const double measured = static_cast<double>(then - now_) / static_cast<double>(cycles);
        if (ratio == 0) ratio = cbr_;
        if (ratio == 0 || measured / (static_cast<double>(config.nonturbo_ratio) / ratio) <= kMaxCycleStretch) {
          ticks_per_cycle_ = measured;
        }
        return;
      }
      case PacketType::Tsc:
      case PacketType::Tma:
      case PacketType::TipPgd:
      case PacketType::TraceStop:
      case PacketType::Ovf:
      case PacketType::Mwait:
      case PacketType::Pwre:
      case PacketType::Exstop:
      case PacketType::Pwrx: return;
      default: break;
    }
  }
}

void CycleCounter::estimate(const Config& config, u64 tick, u8 cbr, bool tracing) {
  fresh_ = true;
  if (!tracing || tick <= origin_ || config.nonturbo_ratio == 0) return;
  const double per_tick = cbr / static_cast<double>(config.nonturbo_ratio);
  total_ = std::max(total_, to_count(static_cast<double>(tick - origin_) * per_tick + static_cast<double>(base_)));
}

}  // namespace ptdecode::pt

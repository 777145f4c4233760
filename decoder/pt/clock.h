// Time and cycles from TSC, TMA, MTC, CYC and CBR packets.
#pragma once

#include "decoder/pt/config.h"
#include "decoder/pt/feed.h"

namespace ptdecode::pt {

/// The crystal clock that MTC packets sample, anchored to the TSC by a TMA.
class CrystalClock {
 public:
  bool anchored() const { return anchored_; }
  void anchor(const Config& config, u64 tsc, const Packet& tma);
  void release() { *this = {}; }

  /// The TSC value of an MTC packet. The clock must be anchored.
  u64 advance(const Config& config, u8 mtc);

  /// Whether the periods up to an MTC follow from its payload and `last_mtc` alone.
  bool steady() const { return anchored_ && !partial_; }
  u8 last_mtc() const { return last_; }

  /// The TSC value so many MTC periods from here.
  u64 tsc_after(const Config& config, u64 periods) const;
  void pass(const Config& config, u64 periods);

  bool operator==(const CrystalClock&) const = default;

 private:
  u64 origin_ = 0;   ///< the TSC at the last MTC boundary before the TMA
  u64 elapsed_ = 0;  ///< crystal ticks since
  u8 last_ = 0;
  bool anchored_ = false;
  bool partial_ = false;  ///< `last_` lacks its top bits: a TMA has only 16 bits of the crystal clock
};

/// Turns cycles into the TSC values that they lead to.
struct CycleScale {
  double origin;
  u64 cycles;  ///< since then
  double ticks_per_cycle;

  u64 tsc_after(u64 more_cycles) const;
};

/// The best known TSC value. It never falls, except after `restart`.
class TraceClock {
 public:
  u64 now() const { return now_; }  ///< 0 until the first TSC
  u64 last_tsc() const { return tsc_; }
  u8 cbr() const { return cbr_; }
  const CrystalClock& crystal() const { return crystal_; }

  /// The next TSC packet is taken as it is.
  void restart() {
    now_ = 0;
    crystal_.release();
  }
  void release_crystal() { crystal_.release(); }

  /// `reference` is a TSC value from after the packet, or 0. It gives the top byte, and exposes damaged packets.
  void on_tsc(u64 low_bytes, u64 reference);
  void on_tma(const Config& config, const Packet& tma) {
    if (!foreign_) crystal_.anchor(config, tsc_, tma);
  }
  void on_cbr(const Config& config, u8 ratio);

  /// These return whether the packet told the time.
  bool on_mtc(const Config& config, u8 mtc);
  bool on_cyc(const Config& config, u64 cycles);

  /// The same as MTC packets that span so many periods. The crystal clock must be steady.
  void pass_mtc_periods(const Config& config, u64 periods);

  /// Counts cycles from now on, for a TSC or MTC that came right after a CYC. The bus ratio gives their length.
  void restart_cycles();

  /// Measures their length instead, if the packets since `restart_cycles` reach the next such MTC at an even pace.
  /// The first of them may have been read, but not taken: those had `cycles` and no other timing. The rest are `ahead`.
  void measure_cycle(const Config& config, Bytes ahead, u64 cycles = 0, bool after_cyc = false);

  /// Nothing if CYC packets tell no time yet.
  std::optional<CycleScale> cycle_scale(const Config& config) const;

  /// Whether the next MTC will be followed by cycles no longer than `longest_cycle`, whatever is measured.
  bool can_bound_cycles() const { return crystal_.anchored() && cbr_ != 0; }
  static double longest_cycle(const Config& config);

  bool operator==(const TraceClock&) const = default;

 private:
  u64 now_ = 0;
  u64 tsc_ = 0;
  CrystalClock crystal_;
  u64 cycle_origin_ = 0;
  u64 cycles_ = 0;               ///< since `cycle_origin_`
  double ticks_per_cycle_ = -1;  ///< negative unless measured
  u8 cbr_ = 0;
  bool foreign_ = false;  ///< the last TSC packet was ignored, so MTC packets go on from the one before
};

/// Core cycles spent while tracing: from CYC packets or, without them, from elapsed time and the bus ratio.
class CycleCounter {
 public:
  u64 total() const { return total_; }

  /// Whether the total belongs exactly to the next branch or event.
  bool fresh() const { return fresh_; }
  void expire() { fresh_ = false; }

  void add(u64 cycles, bool tracing) {
    total_ += tracing ? cycles : 0;
    fresh_ = true;
  }

  /// Without CYC: the time up to `tick` does not count.
  void resume(u64 tick) {
    origin_ = tick;
    base_ = total_;
  }

  void estimate(const Config& config, u64 tick, u8 cbr, bool tracing);

  /// With CYC: counts from a base that is so much higher.
  void raise_base(u64 cycles) { total_ -= cycles; }

  bool operator==(const CycleCounter&) const = default;

 private:
  u64 total_ = 0;
  u64 origin_ = 0;
  u64 base_ = 0;
  bool fresh_ = false;
};

/// The 64-bit TSC value with these low 56 bits that is nearest to `near`.
u64 widen_tsc(u64 low_bytes, u64 near);

/// Whether a value is so far outside those from before and after its packet that it must be of a guest's clock.
bool is_foreign_tsc(u64 tsc, u64 earlier, u64 reference);

}  // namespace ptdecode::pt

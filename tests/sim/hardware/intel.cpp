// An Intel machine's trace hardware: PT or BTS, with a unit for each AUX buffer.
#include "tests/sim/hardware/pt_unit.h"

namespace ptdecode::sim {
namespace {

class BtsUnit : public TraceUnit {
 public:
  BtsUnit(const Bus& bus, Queue& queue) : bus_(bus), queue_(queue) {}

  void start(const Context& /*context*/) override { segment = bus_.truth.new_segment(); }
  void stop(const Context& context, uint64_t aux_flags) override {
    // The driver fills the unusable end of a buffer with empty records.
    if (!bus_.settings.bts_quirks) queue_.trace.fill(24);
    bus_.recorder.aux(context, queue_.published, aux_flags);
  }
  bool wakeup_due() const override { return queue_.wakeup_due(); }
  void wake_up(const Context& context, uint64_t /*ip*/) override { bus_.recorder.wake_up(context); }

  void begin(Pc /*pc*/, int /*tid*/) override {}
  void transfer(const Transfer& transfer) override {
    const bool predicted = bus_.random.percent(95);
    if (transfer.taken) queue_.trace.u64(transfer.from).u64(transfer.to.address).u64(predicted << 4);
  }

 private:
  const Bus& bus_;
  Queue& queue_;
};

class IntelHardware : public TraceHardware {
 public:
  explicit IntelHardware(const Bus& bus) : bus_(bus) {}

  TraceUnit& unit(int /*cpu*/, int queue) override {
    std::unique_ptr<TraceUnit>& unit = units_[queue];
    if (!unit && bts()) unit = std::make_unique<BtsUnit>(bus_, bus_.recorder.queues[queue]);
    if (!unit) unit = std::make_unique<PtUnit>(bus_, bus_.recorder.queues[queue]);
    return *unit;
  }

  Pmu describe() const override {
    Pmu pmu;
    pmu.name = bts() ? "intel_bts" : "intel_pt";
    pmu.type = bts() ? 7 : 8;
    pmu.arch = "x86_64";
    pmu.cpuid = "GenuineIntel,6,158,10";
    const Bytes conversion = Bytes().u64(Clock::kShift).u64(bus_.clock.mult).u64(bus_.clock.zero);
    pmu.time_conv.add(conversion).fill(16).u64(1);
    pmu.auxtrace_info.u64(bts() ? 2 : 1).u64(pmu.type).add(conversion).u64(1);
    if (bts()) {
      pmu.auxtrace_info.u64(0);  // not a snapshot
    } else {
      describe_pt(pmu);
    }
    return pmu;
  }

 private:
  bool bts() const { return bus_.settings.format == Format::Bts; }

  void describe_pt(Pmu& pmu) const {
    enum Bit { kCyc = 1, kPower = 4, kFupOnPtw, kMtc = 9, kTsc, kNoRetComp, kPtw, kBranch, kMtcPeriod };
    const Settings& s = bus_.settings;
    pmu.config = 1 | 1 << kBranch;
    const auto term = [&](const char* name, uint64_t value, uint64_t usual, int bit) {
      pmu.config |= value << bit;
      if (value != usual) pmu.terms += fmt::format("{}{}={}", pmu.terms.empty() ? "" : ",", name, value);
    };
    term("cyc", s.cyc, 0, kCyc);
    term("pwr_evt", s.pwr_evt, 0, kPower);
    term("fup_on_ptw", s.ptw == 2, 0, kFupOnPtw);
    term("mtc", s.mtc, 1, kMtc);
    term("tsc", s.tsc, 1, kTsc);
    term("noretcomp", s.noretcomp, 0, kNoRetComp);
    term("ptw", s.ptw != 0, 0, kPtw);
    term("mtc_period", s.mtc_period, 3, kMtcPeriod);
    term("cyc_thresh", s.cyc_thresh, 0, 19);
    term("psb_period", s.psb_period, 3, 24);

    const std::string& filter = bus_.recorder.filter;
    const uint64_t switch_source = s.per_thread ? 0 : s.sched_switch ? 1 : s.unprivileged ? 2 : 3;
    Bytes& info = pmu.auxtrace_info;
    info.u64(1 << kTsc).u64(1 << kNoRetComp).u64(switch_source).u64(s.snapshot != 0).u64(!s.per_thread);
    info.u64(1 << kMtc).u64(0xf << kMtcPeriod).u64(bus_.clock.ctc_numerator).u64(bus_.clock.ctc_denominator);
    info.u64(1 << kCyc).u64(bus_.clock.nonturbo_ratio).u64(filter.size());
    if (!filter.empty()) info.text(filter, 8);
    info.u64(0);  // no Event Trace
  }

  Bus bus_;
  std::map<int, std::unique_ptr<TraceUnit>> units_;
};

}  // namespace

std::unique_ptr<TraceHardware> make_intel_hardware(const Bus& bus) { return std::make_unique<IntelHardware>(bus); }

}  // namespace ptdecode::sim

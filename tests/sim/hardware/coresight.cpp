// An Arm machine's trace hardware: an ETMv4 or ETE unit on each cpu, tracing user space only.
#include <utility>

#include "tests/sim/hardware/etm_packets.h"
#include "tests/sim/hardware/etm_sink.h"

namespace ptdecode::sim {
namespace {

constexpr uint64_t kEtrSinkId = 0x8a9f3c41;
constexpr uint64_t kArmKernelText = 0xffff800008000000;
constexpr uint64_t kCounterLeadNs = 4'200'000'000;  // the timestamp counter started this long before the kernel's clock

constexpr uint8_t legacy_trace_id(int cpu) { return 0x10 + 2 * cpu; }
uint64_t ns_per_timestamp(const Settings& settings) { return settings.format == Format::Ete ? 1 : 20; }

class EtmUnit : public TraceUnit {
 public:
  EtmUnit(const Bus& bus, EtmSink& sink, uint8_t trace_id)
      : bus_(bus), sink_(sink), packets_(bus.settings), trace_id_(trace_id) {}

  void start(const Context& context) override {
    const bool first = queue_ < 0;
    queue_ = context.queue;
    now_ = context.now;
    if (first && bus_.settings.hw_id) {
      const uint64_t sink_id = ete() ? 0x51d07a63 + 0x01000193 * context.cpu : kEtrSinkId;
      bus_.recorder.hardware_id(context, uint64_t{1} << 56 | sink_id << 8 | trace_id_);  // version 0.1
    }
    sink_.start(context);
    synchronize();
    if (!ete()) packets_.stale_address(first ? 0 : kArmKernelText + 0xb205dc);
  }

  void stop(const Context& context, uint64_t /*aux_flags*/) override {
    packets_.flush();
    drain();
    sink_.stop(context);
  }

  bool wakeup_due() const override { return enabled && sink_.wakeup_due(queue_); }
  void wake_up(const Context& context, uint64_t /*ip*/) override { bus_.recorder.wake_up(context); }

  void advance(uint64_t now) override {
    now_ = now;
    if (packets_.out.size() >= 24) drain();
  }

  void begin(Pc pc, int tid) override {
    tid_ = tid;
    if (period_elapsed()) synchronize();
    packets_.trace_on(pc, tid);
    counted_until_ = now_;
    timestamp();
    after_atom_ = false;
  }

  void transfer(const Transfer& transfer) override {
    after_atom_ = is_branch(transfer.op) || transfer.op == Op::Barrier || (transfer.op == Op::Wait && ete());
    if (!after_atom_) return;
    // Some units let an atom slip in between a periodic Trace Info and its address.
    const bool early_sync = period_elapsed() && is_direct(transfer.op) && bus_.random.percent(30);
    if (early_sync) synchronize();
    packets_.atom(transfer);
    if (early_sync) packets_.locate(transfer.to, tid_);

    if (bus_.settings.cycacc && now_ - counted_until_ >= EtmPackets::kCycleThreshold) {
      packets_.cycle_count(now_ - std::exchange(counted_until_, now_));
    }
    if (period_elapsed()) {
      synchronize();
      packets_.locate(transfer.to, tid_);
      timestamp();
    } else if (--atoms_until_timestamp_ == 0) {
      timestamp();
    }
  }

  void syscall(Pc resume) override {
    after_atom_ = false;
    exception(EtmPackets::Exception::Call, resume);
  }

  void interrupt(Pc resume, uint64_t /*handler*/) override {
    using enum EtmPackets::Exception;
    exception(bus_.random.percent(60) ? Irq : after_atom_ ? InstructionFault : DataFault, resume);
  }

  void start_overflow() override { packets_.overflow(); }
  void end_overflow(Pc pc) override {
    synchronize();
    if (pc.address != 0) begin(pc, tid_);
  }

 private:
  bool ete() const { return bus_.settings.format == Format::Ete; }
  bool period_elapsed() const { return drained_since_sync_ + packets_.out.size() >= bus_.settings.sync_period; }

  void drain() {
    sink_.write(trace_id_, queue_, packets_.out);
    drained_since_sync_ += packets_.out.size();
    packets_.out.clear();
  }

  void synchronize() {
    packets_.flush();
    drain();
    drained_since_sync_ = 0;
    segment = bus_.truth.new_segment();
    sink_.mark(trace_id_, segment);
    packets_.sync();
  }

  void timestamp() {
    atoms_until_timestamp_ = bus_.random.between(20, 60);
    if (bus_.settings.per_thread) return;
    packets_.timestamp((bus_.clock.ns(now_) + kCounterLeadNs) / ns_per_timestamp(bus_.settings), now_ - counted_until_);
  }

  // The vector's address and context are sent, although the kernel is not traced.
  void exception(EtmPackets::Exception type, Pc resume) {
    packets_.exception(type, resume, after_atom_, bus_.random.percent(75));
    const uint64_t vector =
        0x11400 + (resume.isa == Isa::A64 ? 0 : 0x200) + (type == EtmPackets::Exception::Irq ? 0x80 : 0);
    packets_.locate({kArmKernelText + vector, Isa::A64}, tid_, ete() ? 2 : 1);
    timestamp();
  }

  const Bus& bus_;
  EtmSink& sink_;
  EtmPackets packets_;
  uint8_t trace_id_;
  int queue_ = -1, tid_ = 0;
  uint64_t now_ = 0, counted_until_ = 0;
  uint64_t drained_since_sync_ = 0, atoms_until_timestamp_ = 0;
  bool after_atom_ = false;  // nothing has run since the last atom
};

class CoreSight : public TraceHardware {
 public:
  explicit CoreSight(const Bus& bus) : bus_(bus), sink_(ete() ? make_trbe(bus_) : make_etr(bus_)) {}

  TraceUnit& unit(int cpu, int /*queue*/) override {
    const uint8_t trace_id = bus_.settings.hw_id == 2 ? units_.size() + 1 : legacy_trace_id(cpu);
    if (trace_id >= 0x70) fail("cpu {} has no trace id", cpu);
    return units_.try_emplace(cpu, bus_, *sink_, trace_id).first->second;
  }

  void finish(uint64_t now) override { sink_->finish(now); }

  Pmu describe() const override {
    const Settings& s = bus_.settings;
    const uint64_t timed = !s.per_thread;
    const uint64_t context_id = timed && !ete();
    const uint64_t vmid = timed && ete();
    Pmu pmu;
    pmu.name = "cs_etm";
    pmu.type = 9;
    pmu.terms = fmt::format("{}{}{}{}", ete() ? "" : ",@tmc_etr0", s.retstack ? ",retstack" : "",
                            s.cycacc ? ",cycacc" : "", s.branch_broadcast ? ",branch_broadcast" : "")
                    .erase(0, 1);
    pmu.config =
        s.branch_broadcast << 8 | s.cycacc << 12 | context_id << 14 | vmid << 15 | timed << 28 | s.retstack << 29;
    pmu.config2 = ete() ? 0 : kEtrSinkId;
    pmu.arch = "aarch64";
    pmu.cpuid = ete() ? "0x00000000410fd490" : "0x00000000410fd0a0";
    const uint64_t period = ns_per_timestamp(s);
    pmu.time_conv.u64(21).u64(period << 21).u64(-kCounterLeadNs);
    pmu.time_conv.u64(kCounterLeadNs / period).u64((uint64_t{1} << 56) - 1).u8(1).u8(1).pad(8);

    const uint64_t configr = s.branch_broadcast << 3 | s.cycacc << 4 | context_id << 6 | vmid << 7 | timed << 11 |
                             s.retstack << 12 | vmid << 15;
    pmu.auxtrace_info.u64(3).u64(s.hw_id ? 2 : 1).u64(uint64_t{pmu.type} << 32 | s.cpus).u64(s.snapshot != 0);
    for (uint64_t i = 0; i < s.cpus; i++) pmu.auxtrace_info.add(describe_cpu(s.cpu_number(i), configr));
    return pmu;
  }

 private:
  bool ete() const { return bus_.settings.format == Format::Ete; }

  Bytes describe_cpu(int cpu, uint64_t configr) const {
    // TRCCONFIGR, TRCTRACEIDR, TRCIDR0, 1, 2 and 8, TRCAUTHSTATUS; then TRCDEVARCH and the timestamp source.
    Bytes registers = Bytes().u64(configr).u64(legacy_trace_id(cpu)).u64(0x28000ea1);
    registers.u64(ete() ? 0x4100fff0 : 0x4100f421).u64(ete() ? 0xc0001088 : 0x20001088).u64(0).u64(0xcc);
    if (ete()) registers.u64(0x47705a13);
    if (bus_.settings.hw_id) registers.u64(ete() ? 1 : -1);  // virtual, or unknown
    return Bytes()
        .u64(ete() ? 0x5050505050505050 : 0x4040404040404040)
        .u64(cpu)
        .u64(registers.size() / 8)
        .add(registers);
  }

  Bus bus_;
  std::unique_ptr<EtmSink> sink_;
  std::map<int, EtmUnit> units_;
};

}  // namespace

std::unique_ptr<TraceHardware> make_coresight_hardware(const Bus& bus) { return std::make_unique<CoreSight>(bus); }

}  // namespace ptdecode::sim

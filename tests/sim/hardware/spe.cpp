// An Arm machine's Statistical Profiling Extension, with a unit for each AUX buffer. Which instructions ran, and where
// branches went, is real. Data addresses, caches, latencies and mispredictions are made up.
#include <optional>

#include "tests/sim/hardware/trace_unit.h"

namespace ptdecode::sim {
namespace {

enum SpeEvent : uint32_t {
  kRetired = 1 << 1,
  kL1dAccess = 1 << 2,
  kL1dRefill = 1 << 3,
  kTlbAccess = 1 << 4,
  kTlbWalk = 1 << 5,
  kNotTaken = 1 << 6,
  kMispredicted = 1 << 7,
  kLlcAccess = 1 << 8,
  kLlcMiss = 1 << 9,
  kRemoteAccess = 1 << 10,
};

// Where a Neoverse core finds data.
struct MemoryLevel {
  const char* name;
  uint8_t code;
  uint64_t cycles;
  uint32_t events;
};
constexpr MemoryLevel kMemoryLevels[] = {{"l1", 0, 4, 0},
                                         {"l2", 8, 11, kL1dRefill},
                                         {"peer_core", 9, 40, kL1dRefill},
                                         {"local_cluster", 10, 45, kL1dRefill},
                                         {"l3", 11, 70, kL1dRefill | kLlcAccess},
                                         {"peer_cluster", 12, 90, kL1dRefill | kLlcAccess},
                                         {"remote", 13, 500, kL1dRefill | kLlcAccess | kLlcMiss | kRemoteAccess},
                                         {"dram", 14, 280, kL1dRefill | kLlcAccess | kLlcMiss}};

struct SampledOperation {
  uint64_t pc = 0;
  Insn insn{};
  uint32_t events = kRetired;
  uint64_t total = 0, issue = 0, translation = 0;
  uint64_t target = 0, previous_target = 0, data = 0;
  const MemoryLevel* level = nullptr;  // of a load

  bool branches() const { return is_branch(insn.op) && insn.op != Op::Syscall; }
  const char* kind() const {
    return branches()                     ? "branch"
           : insn.access == Access::Load  ? "load"
           : insn.access == Access::Store ? "store"
                                          : "other";
  }
};

// The plain form is a Neoverse N1's: the pc first, in 64 bytes. With `spe_version=2` it is as unlike that as is
// allowed.
Bytes encode_operation(const SampledOperation& sampled, const Settings& settings, int tid, uint64_t now) {
  constexpr uint64_t kNonSecure = uint64_t{1} << 63;
  const bool plain = settings.spe_version == 1;
  const Op op = sampled.insn.op;
  Bytes kind;
  if (sampled.branches()) {
    const int linkage = plain ? 0 : is_call(op) ? 1 : op == Op::Return ? 2 : 3;
    kind.u8(0x4a).u8((op == Op::Cond ? 1 : 0) | (is_direct(op) ? 0 : 2) | linkage << 3);
  } else {
    kind.u8(sampled.data != 0 ? 0x49 : 0x48).u8(sampled.insn.access == Access::Store);
  }
  const Bytes pc = Bytes().u8(0xb0).u64(sampled.pc | kNonSecure);
  Bytes record = Bytes().add(plain ? pc : kind);
  if (settings.spe_contexts) record.u8(0x65).u32(tid);
  record.add(plain ? kind : pc);
  record.u8(plain ? 0x52 : 0x62).field(sampled.events, plain ? 2 : 4);
  record.u8(0x99).u16(sampled.issue).fill(!plain, 0x20).u8(0x98).u16(sampled.total);
  if (sampled.data != 0) record.u8(0xb2).u64(sampled.data | uint64_t{!plain} << 59).u8(0x9a).u16(sampled.translation);
  if (sampled.level != nullptr) record.u8(plain ? 0x43 : 0x53).field(sampled.level->code, plain ? 1 : 2);
  if (sampled.target != 0) record.u8(0xb1).u64(sampled.target | kNonSecure);
  if (!plain && sampled.previous_target != 0) record.u8(0xb4).u64(sampled.previous_target | kNonSecure);
  if (!plain) record.u8(0x21).u8(0x9d).u16(7);  // a counter of the cpu's own
  if (!settings.tsc || settings.per_thread) return record.u8(0x01).pad(plain ? 64 : 1);
  return record.fill(plain ? 55 - record.size() : 0).u8(0x71).u64(now);
}

class SpeUnit : public TraceUnit {
 public:
  SpeUnit(const Bus& bus, Queue& queue, std::ostream* listing)
      : bus_(bus), queue_(queue), listing_(listing), until_sample_(interval()) {}

  void start(const Context& context) override {
    context_ = context;
    segment = bus_.truth.new_segment();
  }

  void stop(const Context& context, uint64_t aux_flags) override {
    if ((aux_flags & PERF_AUX_FLAG_TRUNCATED) != 0) {  // the buffer filled up in the middle of a record
      queue_.trace.add(std::span(last_record_).first(std::min<size_t>(last_record_.size(), 16)));
      aux_flags |= PERF_AUX_FLAG_PARTIAL;
    }
    if (bus_.random.percent(bus_.settings.spe_collisions)) aux_flags |= PERF_AUX_FLAG_COLLISION;
    bus_.recorder.aux(context, queue_.published, aux_flags);
  }

  bool wakeup_due() const override { return queue_.wakeup_due(); }
  void wake_up(const Context& context, uint64_t /*ip*/) override { bus_.recorder.wake_up(context); }
  void advance(uint64_t now) override { context_.now = now; }

  void begin(Pc pc, int tid) override {
    context_.tid = tid;
    last_target_ = pc.address;
  }

  void retire(std::span<const Insn> insns, uint64_t bias) override {
    for (; until_sample_ <= insns.size(); until_sample_ = interval()) {
      const Insn& insn = insns[until_sample_ - 1];
      insns = insns.subspan(until_sample_);
      sample(insn, insn.address + bias);
    }
    until_sample_ -= insns.size();
  }

  void transfer(const Transfer& transfer) override {
    if (branch_) {
      branch_->target = transfer.taken ? transfer.to.address : transfer.after.address;
      if (!transfer.taken) branch_->events |= kNotTaken;
      write(*branch_);
      branch_.reset();
    }
    if (transfer.taken) last_target_ = transfer.to.address;
  }

 private:
  uint64_t interval() const { return bus_.random.between(1, 2 * bus_.settings.spe_period - 1); }

  void sample(const Insn& insn, uint64_t pc) {
    Random& random = bus_.random;
    // Some instructions are much more trouble than others.
    const uint64_t character = Random(insn.address).next();
    const uint64_t trouble = character % 8 == 0 ? 40 : 2;
    SampledOperation sampled{pc, insn};
    sampled.previous_target = last_target_;
    sampled.issue = random.between(1, 12);
    sampled.total = sampled.issue + 1;
    if (sampled.branches()) {
      const bool predictable = insn.op == Op::Jump || insn.op == Op::Call;
      if (!predictable && random.percent(trouble)) sampled.events |= kMispredicted;
      branch_ = sampled;
      return;
    }
    if (bus_.settings.spe_branches) return;
    if (insn.access != Access::None) access_memory(sampled, character, trouble);
    write(sampled);
  }

  void access_memory(SampledOperation& sampled, uint64_t character, uint64_t trouble) const {
    Random& random = bus_.random;
    const MemoryLevel& level = kMemoryLevels[random.percent(trouble) ? random.below(std::size(kMemoryLevels)) : 0];
    const bool walks = level.events != 0 && random.percent(25);
    sampled.data = 0xaaab00000000 + (character >> 58 << 20) + 8 * random.below(trouble * trouble * 8);
    sampled.events |= kL1dAccess | kTlbAccess | level.events | (walks ? uint32_t{kTlbWalk} : 0);
    sampled.translation = walks ? random.between(20, 90) : 1;
    sampled.total += sampled.translation;
    if (sampled.insn.access != Access::Load) return;
    sampled.level = &level;
    sampled.total += level.cycles;
  }

  void write(const SampledOperation& sampled) {
    last_record_ = encode_operation(sampled, bus_.settings, context_.tid, context_.now);
    queue_.trace.add(last_record_);
    if (listing_ == nullptr) return;
    *listing_ << fmt::format("{} {} {} {:x} {} {:x} {} {} {} {:x} {:x} {} {:x}\n", context_.tid, context_.cpu,
                             bus_.clock.ns(context_.now), sampled.pc, sampled.kind(), sampled.events, sampled.total,
                             sampled.issue, sampled.translation, sampled.target, sampled.data,
                             sampled.level != nullptr ? sampled.level->name : "unknown",
                             bus_.settings.spe_version == 1 ? 0 : sampled.previous_target);
  }

  const Bus& bus_;
  Queue& queue_;
  std::ostream* listing_;
  uint64_t until_sample_;
  Context context_{};
  uint64_t last_target_ = 0;
  std::optional<SampledOperation> branch_;  // waits for its outcome
  Bytes last_record_;
};

class SpeHardware : public TraceHardware {
 public:
  explicit SpeHardware(const Bus& bus) : bus_(bus) {
    if (!bus.settings.counts_only) listing_ = create_file(fs::path(bus.settings.out) / "operations.txt");
  }

  TraceUnit& unit(int /*cpu*/, int queue) override {
    return units_.try_emplace(queue, bus_, bus_.recorder.queues[queue], listing_ ? &*listing_ : nullptr).first->second;
  }

  void finish(uint64_t /*now*/) override {
    if (listing_) listing_->close();
  }

  Pmu describe() const override {
    const Settings& s = bus_.settings;
    const bool timed = s.tsc && !s.per_thread;
    const uint64_t midr = s.spe_version == 1 ? 0x413fd0c1 : 0x410fd4f0;  // Neoverse N1, or V2
    Pmu pmu;
    pmu.name = "arm_spe_0";
    pmu.type = 10;
    pmu.terms = fmt::format("ts_enable={:d},jitter=1{}", timed, s.spe_branches ? ",branch_filter=1" : "");
    pmu.config = uint64_t{timed} | 1 << 16 | s.spe_branches << 32;
    pmu.arch = "aarch64";
    pmu.cpuid = fmt::format("{:#018x}", midr);
    pmu.time_conv.u64(Clock::kShift).u64(bus_.clock.mult).u64(bus_.clock.zero).fill(16).u64(1);
    pmu.auxtrace_info.u64(4);
    if (s.spe_version == 1) {
      pmu.auxtrace_info.u64(pmu.type).u64(!s.per_thread);
      return pmu;
    }
    pmu.auxtrace_info.u64(2).u64(4).u64(pmu.type).u64(s.cpus);
    for (uint64_t i = 0; i < s.cpus; i++) {
      pmu.auxtrace_info.u64(0x1010101010101010).u64(s.cpu_number(i)).u64(4).u64(midr).u64(pmu.type).u64(1024).u64(0);
    }
    return pmu;
  }

 private:
  Bus bus_;
  std::optional<std::ofstream> listing_;
  std::map<int, SpeUnit> units_;
};

}  // namespace

std::unique_ptr<TraceHardware> make_spe_hardware(const Bus& bus) { return std::make_unique<SpeHardware>(bus); }

}  // namespace ptdecode::sim

#include "tests/sim/guest/virtual_machine.h"

#include <utility>

#include "tests/sim/guest/walked_thread.h"
#include "tests/sim/hardware/pt_unit.h"
#include "tests/sim/machine/kernel.h"

namespace ptdecode::sim {
namespace {

constexpr int kMachinePid = 4200;
constexpr int kVcpuCount = 2;
constexpr uint64_t kFirstTick = 30'000'000'000'000;

Settings settings_inside(const Settings& host) {
  Settings guest = host;
  guest.out = fs::path(host.out) / "guest";
  guest.symfs = fs::path(host.out) / "mount" / std::to_string(kMachinePid);
  guest.per_thread = guest.unprivileged = 0;
  guest.system_wide = guest.directory = 1;
  guest.cpus = kVcpuCount;
  return guest;
}

struct VirtualCpu {
  WalkedThread& current() { return in_guest ? guest : host; }

  int number;
  WalkedThread host, guest;
  std::optional<WalkedThread> waiting{};  // the guest's other thread
  bool in_guest = false;
  bool switching = false;  // the guest's scheduler runs, with interrupts off
  int cpu = 0;
  uint64_t now = 0;
};

class VirtualMachine {
 public:
  explicit VirtualMachine(const Settings& settings) : settings_(settings) {
    if (settings.cpus < kVcpuCount) fail("a guest needs cpus={} or more", kVcpuCount);
    const uint64_t bias = settings.kaslr ? host_.random.between(1, 400) << 21 : 0;
    const Mapping guest_kernel{&inside_.images.load("vmlinux", "[kernel.kallsyms]"), 0, bias};
    const Mapping host_kernel{&host_.images.load(settings.kernel, "[kernel.kallsyms]")};
    const Mapping hypervisor{&host_.images.load("hypervisor")};
    inside_.clock = host_.clock;
    write_kcore_dir(fs::path(inside_settings_.out) / "perf.data/kcore_dir", {guest_kernel});
    write_kcore_dir(fs::path(inside_settings_.symfs) / "proc", {guest_kernel});
    map_kernel(host_.recorder, host_kernel);
    map_kernel(inside_.recorder, guest_kernel);
    if (settings.guest == "kernel") map_guest_kernel_in_host(guest_kernel);
    host_.recorder.existing_process(kMachinePid, "hypervisor");
    host_.recorder.command = "hypervisor";

    for (int number = 0; number < kVcpuCount; number++) {
      const WalkedThread host{kMachinePid, kMachinePid + 5 + number, host_kernel, hypervisor, hypervisor.image->entry};
      host_.recorder.comm(nullptr, host.pid, host.tid, fmt::format("CPU {}/KVM", number), false);
      inside_.recorder.add_queue(-1, number);
      VirtualCpu& vcpu = vcpus_.emplace_back(VirtualCpu{number, host, {host.pid, host.tid, guest_kernel, hypervisor}});
      vcpu.now = kFirstTick;
      boot(vcpu);
    }
    for (int queue = 0; queue < (settings.per_thread ? kVcpuCount : static_cast<int>(settings.cpus)); queue++) {
      host_.recorder.add_queue(settings.per_thread ? vcpus_[queue].host.tid : kMachinePid,
                               settings.per_thread ? -1 : queue);
    }
    map_program(host_.recorder, context(vcpus_[0]), *hypervisor.image);
  }

  void run() {
    uint64_t now = kFirstTick;
    for (uint64_t round = 0; round < settings_.rounds; round++) {
      const uint64_t start = now + 100'000;
      const uint64_t first_cpu = host_.random.below(settings_.cpus);
      for (VirtualCpu& vcpu : vcpus_) {
        vcpu.cpu = (first_cpu + vcpu.number) % settings_.cpus;
        vcpu.now = start + host_.random.below(2000);
        run_turn(vcpu);
        now = std::max(now, vcpu.now);
      }
    }
    for (const auto& [stack, count] : stacks_) stacks_file_ << stack << ' ' << count << '\n';
    host_.recorder.events[0].attr.exclude_guest = 0;
    write_perf_data(settings_, host_.recorder, host_.hardware->describe(), host_.images);

    // The guest records only its sideband.
    Pmu dummy = inside_.hardware->describe();
    dummy = {"dummy", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0, dummy.arch, dummy.cpuid, dummy.time_conv, {}};
    inside_.recorder.wakeups.push_back(kNever);
    write_perf_data(inside_settings_, inside_.recorder, dummy, inside_.images);
  }

 private:
  static void map_kernel(Recorder& recorder, const Mapping& kernel) {
    const uint64_t text = kernel.image->code_address + kernel.bias;
    recorder.kernel_mmap(text, kernel.image->map_size(), text, "[kernel.kallsyms]_text");
  }

  // As `perf kvm --guest --guestkallsyms FILE record` does.
  void map_guest_kernel_in_host(const Mapping& kernel) {
    const uint64_t text = kernel.image->code_address + kernel.bias;
    Bytes body =
        Bytes().u64(0).u64(text).u64(kernel.image->map_size()).u64(text).text("[guest.kernel.kallsyms]_text", 8);
    host_.recorder.synthesized.add(
        make_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_GUEST_KERNEL, body.fill(settings_.per_thread ? 16 : 32)));
  }

  static void map_program(Recorder& recorder, const Context& context, const Image& image) {
    recorder.mmap(context, image.map_start(), image.map_size(), image.map_offset(), image.name());
  }

  void boot(VirtualCpu& vcpu) {
    WalkedThread& guest = vcpu.guest;
    if (settings_.guest == "kernel") {
      guest.ip = guest.kernel_symbol("do_idle");
    } else if (settings_.guest == "code") {
      guest.ip = guest.program.image->function_named("guest_code").address;
    } else if (settings_.guest == "system") {
      // One of them has the id of a thread of the host.
      start_process(vcpu, "packer", vcpus_[0].host.tid + 100 * vcpu.number);
      guest.push(guest.ip);
      guest.ip = guest.kernel_symbol("ret_from_fork");
      guest.push(guest.ip);
      vcpu.waiting = guest;
      start_process(vcpu, "server", 700 + vcpu.number);
      inside_.recorder.context_switch(context_inside(vcpu), false, false, 0, 0);
    } else {
      fail("unknown setting guest={}", settings_.guest);
    }
  }

  void start_process(VirtualCpu& vcpu, const std::string& name, int pid) {
    Image& image = inside_.images.load(name);
    vcpu.guest = {pid, pid, vcpu.guest.kernel, {&image}, image.entry};
    inside_.recorder.existing_process(pid, name);
    map_program(inside_.recorder, context_inside(vcpu), image);
  }

  Context context(const VirtualCpu& vcpu) const {
    const int queue = settings_.per_thread ? vcpu.number : vcpu.cpu;
    return {vcpu.host.pid, vcpu.host.tid, vcpu.cpu, queue, vcpu.now, host_.clock.nonturbo_ratio};
  }

  Context context_inside(const VirtualCpu& vcpu) const {
    return {vcpu.guest.pid, vcpu.guest.tid, vcpu.number, vcpu.number, vcpu.now - settings_.guest_tsc_lag, 0};
  }

  PtUnit& unit(const VirtualCpu& vcpu) {
    return static_cast<PtUnit&>(host_.hardware->unit(vcpu.cpu, context(vcpu).queue));
  }
  void pass(VirtualCpu& vcpu, uint64_t ticks) { unit(vcpu).advance(vcpu.now += ticks); }

  // From when the host's scheduler gives the thread a cpu until it takes it away.
  void run_turn(VirtualCpu& vcpu) {
    PtUnit& pt = unit(vcpu);
    host_.recorder.context_switch(context(vcpu), false, false, 0, 0);
    if (started_.insert({context(vcpu).queue, vcpu.number}).second) host_.recorder.itrace_start(context(vcpu));
    vcpu.now += 2000;
    pt.enabled = true;
    pt.start(context(vcpu));
    pt.begin({vcpu.host.ip}, vcpu.host.tid);
    note_branch(vcpu, 0, vcpu.host.ip);
    do {
      step(vcpu);
    } while (vcpu.in_guest || vcpu.switching || !vcpu.host.is_at("cond_resched") || !host_.random.percent(8));
    note_branch(vcpu, vcpu.host.ip, 0);
    pt.interrupt({vcpu.host.ip}, 0);
    pt.stop(context(vcpu), 0);
    pt.enabled = false;
    vcpu.now += 2000;
    host_.recorder.context_switch(context(vcpu), true, true, 0, 0);
    host_.recorder.wake_up(context(vcpu));
  }

  void step(VirtualCpu& vcpu) {
    constexpr uint8_t kCpuid = 0xa2;
    constexpr uint8_t kVmresume = 0x01;
    PtUnit& pt = unit(vcpu);
    if (pt.sync_due()) pt.sync({vcpu.current().ip});
    const Insn insn = vcpu.current().insn();
    // Stays of a few instructions leave the processor's return stack as it was, so returns after them are compressed.
    if (vcpu.in_guest && (insn.opcode == kCpuid || host_.random.below(80) == 0)) {
      leave_guest(vcpu);
      if (insn.opcode == kCpuid) vcpu.guest.ip += insn.size;  // the host emulates it
    } else if (vcpu.in_guest && host_.random.below(60) == 0 && takes_interrupts(vcpu)) {
      const uint64_t from = interrupt(vcpu.guest);
      note_branch(vcpu, from, vcpu.guest.ip);
      pt.interrupt({from}, vcpu.guest.ip);
    } else if (!vcpu.in_guest && insn.opcode == kVmresume && vcpu.host.function().name == "vmx_vmenter") {
      retire(vcpu);
      enter_guest(vcpu);
    } else {
      retire(vcpu);
      const bool loads_vmcs = !vcpu.in_guest && vcpu.host.is_at("vmx_vcpu_run");
      const Transfer transfer = vcpu.current().step(host_.random, vcpu.waiting ? settings_.preempt : 0);
      if (transfer.taken) note_branch(vcpu, transfer.from, transfer.to.address);
      if (loads_vmcs) pt.load_vmcs(0x103f00000 + vcpu.number * kPageSize);
      if (transfer.op == Op::WriteCr3) pt.write_cr3(0x7000000);
      pt.transfer(transfer);
      if (vcpu.in_guest) schedule(vcpu);
    }
  }

  void retire(VirtualCpu& vcpu) {
    instructions_ << fmt::format("{} {:x}\n", who(vcpu), vcpu.current().ip);
    stacks_[(vcpu.in_guest ? "guest " : "host ") + vcpu.current().stack()]++;
    pass(vcpu, host_.random.between(2, 12));
  }

  bool takes_interrupts(const VirtualCpu& vcpu) const {
    return settings_.guest != "code" && !vcpu.switching && vcpu.guest.frames.size() < 4;
  }

  // Returns the address that was interrupted.
  uint64_t interrupt(WalkedThread& thread) {
    thread.push(thread.ip);
    const bool timer = host_.random.percent(50);
    return std::exchange(thread.ip,
                         thread.kernel_symbol(timer ? "asm_sysvec_apic_timer_interrupt" : "asm_exc_page_fault"));
  }

  void enter_guest(VirtualCpu& vcpu) {
    pass(vcpu, host_.random.between(300, 900));
    note_branch(vcpu, vcpu.host.ip, 0);
    vcpu.in_guest = true;
    // Nothing tells of the frame below an interrupt that is given to a thread before it is first seen.
    if (!seen_.insert(vcpu.guest.tid).second && takes_interrupts(vcpu) && host_.random.percent(20))
      interrupt(vcpu.guest);
    note_branch(vcpu, 0, vcpu.guest.ip);
    unit(vcpu).cross(0, vcpu.guest.ip);
  }

  void leave_guest(VirtualCpu& vcpu) {
    pass(vcpu, host_.random.between(300, 900));
    note_branch(vcpu, vcpu.guest.ip, 0);
    vcpu.in_guest = false;
    vcpu.host.ip = vcpu.host.kernel_symbol("vmx_vmexit");
    note_branch(vcpu, 0, vcpu.host.ip);
    unit(vcpu).cross(vcpu.guest.ip, vcpu.host.ip);
  }

  // The guest's own context switch, in the stages of kernel.S.
  void schedule(VirtualCpu& vcpu) {
    const bool out = vcpu.guest.is_at("__perf_event_task_sched_out");
    if (vcpu.guest.is_at("schedule")) vcpu.switching = true;
    if (vcpu.guest.is_at("__switch_to")) {
      vcpu.waiting->ip = vcpu.guest.ip;
      std::swap(vcpu.guest, *vcpu.waiting);
    } else if (out || vcpu.guest.is_at("__perf_event_task_sched_in")) {
      inside_.recorder.context_switch(context_inside(vcpu), out, out, vcpu.waiting->pid, vcpu.waiting->tid);
      vcpu.switching = out;
      pass(vcpu, 1500);  // writing the record takes longer than a period of the trace's clock
    }
  }

  static std::string who(VirtualCpu& vcpu) {
    return fmt::format("{} {} {}", vcpu.number, vcpu.in_guest ? "guest" : "host", vcpu.current().tid);
  }

  void note_branch(VirtualCpu& vcpu, uint64_t from, uint64_t to) {
    branches_ << fmt::format("{} {:x} {:x}\n", who(vcpu), from, to);
  }

  const Settings& settings_;
  const Settings inside_settings_ = settings_inside(settings_);
  World host_{settings_};
  World inside_{inside_settings_};
  std::vector<VirtualCpu> vcpus_;
  std::set<std::pair<int, int>> started_;  // by queue and virtual cpu
  std::set<int> seen_;                     // the guest's threads that were entered
  std::map<std::string, uint64_t> stacks_;
  std::ofstream instructions_ = create_file(fs::path(settings_.out) / "instructions.txt");
  std::ofstream branches_ = create_file(fs::path(settings_.out) / "branches.txt");
  std::ofstream stacks_file_ = create_file(fs::path(settings_.out) / "stacks.txt");
};

}  // namespace

void simulate_guest(const Settings& settings) { VirtualMachine(settings).run(); }

}  // namespace ptdecode::sim

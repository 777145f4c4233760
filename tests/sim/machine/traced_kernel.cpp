#include <algorithm>

#include "tests/sim/machine/kernel.h"

namespace ptdecode::sim {
namespace {

constexpr uint8_t kDecisionOpcode = 0x70;  // JO marks the places where the scheduler decides
constexpr uint64_t kModuleArea = 0xffffffffc0200000;
constexpr uint64_t kTrampolineAddress = 0xffffffffc0800000;

class TracedKernel : public Kernel {
 public:
  explicit TracedKernel(World& world) : Kernel(world) {
    const Settings& settings = world.settings;
    Image& vmlinux = world.images.load(settings.kernel, "[kernel.kallsyms]");
    maps_.push_back({&vmlinux, 0, settings.kaslr ? world.random.between(1, 400) << 21 : 0});
    const uint64_t text = vmlinux.code_address + maps_[0].bias;
    world.recorder.kernel_mmap(text, vmlinux.map_size(), text, "[kernel.kallsyms]_text");
    for (int i = 0; i < 4; i++) handlers_.push_back(symbol(fmt::format("__x64_sys_call{}", i)));
    if (!settings.module.empty()) load_module();
    if (settings.kcore) {
      flip_jump_label();
      write_kcore_dir(fs::path(settings.out) / "perf.data/kcore_dir", maps_);
    }
  }

  void init_task(Task& task) override {
    if (task.tid == 0) {
      task.kernel_ip = symbol("do_idle");
    } else {
      push(task, locate(symbol("ret_from_fork")));
    }
  }

  void boot(Cpu& cpu) override { walk(cpu); }

  void syscall(Cpu& cpu, const Insn& insn) override {
    Task& task = cpu.task();
    push(task, task.resume);
    cpu.transfer(insn, task.resume, locate(task.kernel_ip = symbol("entry_SYSCALL_64")));
    if (world_.settings.text_pokes && world_.random.percent(20)) poke(cpu);
    walk(cpu);
  }

  void interrupt(Cpu& cpu) override {
    Task& task = cpu.task();
    task.kernel_ip = symbol(world_.random.percent(50) ? "asm_sysvec_apic_timer_interrupt" : "asm_exc_page_fault");
    push(task, task.location());
    cpu.interrupt(task.location().pc, task.kernel_ip);
    cpu.note_entry(BranchKind::Interrupt, *locate(task.kernel_ip).function);
    walk(cpu);
  }

  void return_to_user(Cpu& cpu) override {
    Task& task = cpu.task();
    decide(cpu, false);
    const Insn exit = walk(cpu);
    const Location from = locate(task.kernel_ip);
    cpu.retire({&exit, 1}, from);
    task.stack = task.user_stack->id();
    cpu.transfer(exit, from, task.location());
  }

  void idle(Cpu& cpu, uint64_t until) override {
    const bool power_events = world_.settings.pwr_evt;
    const uint64_t c_state = world_.random.below(4);
    decide(cpu, false);
    const Insn mwait = walk(cpu);
    const uint64_t ip = cpu.task().kernel_ip;
    if (power_events) {
      cpu.unit().mwait(ip, c_state);
      world_.truth.events["mwaits"]++;
    }
    cpu.sleep_until(until, ip);
    if (power_events) cpu.unit().power_exit(c_state);
    step(cpu, mwait, ip + mwait.size);
    walk(cpu);
  }

  void schedule(Cpu& cpu) override {
    decide(cpu, true);
    walk(cpu, symbol(world_.settings.sched_switch ? "perf_trace_sched_switch" : "__perf_event_task_sched_out"));
  }

  void switch_task(Cpu& cpu, Task& next) override {
    next_cr3_ = next.process->cr3;
    walk(cpu, next.kernel_ip = symbol("__switch_to"));
    cpu.set_task(next);
    walk(cpu, symbol("__perf_event_task_sched_in"));
  }

  void finish_switch(Cpu& cpu) override { walk(cpu); }

 private:
  void load_module() {
    // With --kcore its code is to be had from there alone.
    const std::string name =
        world_.settings.kcore ? "/lib/modules/6.1.0-sim/simnet.ko" : "/lib/modules/6.1.0-sim/simfs.ko";
    Image& module = world_.images.load(world_.settings.module, name, !world_.settings.kcore);
    maps_.push_back({&module, 0, kModuleArea + world_.random.below(256) * kPageSize});
    world_.recorder.kernel_mmap(maps_.back().bias, module.map_size(), 0, name);
    handlers_.insert(handlers_.end(), 2, module.function_named("module_ioctl").address + maps_.back().bias);
  }

  uint64_t symbol(const std::string& name) const {
    return maps_[0].image->function_named(name).address + maps_[0].bias;
  }

  const Mapping& mapping(uint64_t ip) const {
    const auto found = std::ranges::find_if(maps_, [&](const Mapping& map) { return map.holds(ip - map.bias); });
    if (found == maps_.end()) fail("the kernel has no code at {:x}", ip);
    return *found;
  }

  Location locate(uint64_t ip) const {
    const Mapping& map = mapping(ip);
    return {{ip}, &map.image->function_at(ip - map.bias), map.bias};
  }

  Insn decode(uint64_t ip) const { return mapping(ip).image->decode(ip - mapping(ip).bias, Isa::X64); }

  void push(Task& task, const Location& resume) {
    task.stack = world_.truth.stacks.push({task.stack, resume.pc.address, resume.function});
  }

  // Walks up to `stop`, a decision, MWAIT or a return to user space, and returns that instruction unexecuted.
  Insn walk(Cpu& cpu, uint64_t stop = 0) {
    const Task& task = cpu.task();
    for (;;) {
      const Insn insn = decode(task.kernel_ip);
      const bool decision = insn.op == Op::Cond && insn.opcode == kDecisionOpcode;
      if (task.kernel_ip == stop || decision || insn.op == Op::Mwait || insn.op == Op::KernelExit) return insn;
      step(cpu, insn, choose_successor(task, insn));
    }
  }

  uint64_t choose_successor(const Task& task, const Insn& insn) {
    if (insn.op == Op::IndirectCall) return handlers_[world_.random.below(handlers_.size())];
    if (insn.op == Op::Return) return world_.truth.stacks.frames()[task.stack].return_address;
    const bool taken =
        insn.op == Op::Cond ? world_.random.percent(insn.target < insn.address ? 80 : 40) : is_direct(insn.op);
    return task.kernel_ip + (taken ? insn.target - insn.address : insn.size);
  }

  void step(Cpu& cpu, const Insn& insn, uint64_t to) {
    Task& task = cpu.task();
    const Location from = locate(task.kernel_ip);
    if (cpu.unit().sync_due()) cpu.unit().sync(from.pc);
    cpu.retire({&insn, 1}, from);
    if (insn.op == Op::WriteCr3) cpu.unit().write_cr3(next_cr3_);
    if (is_call(insn.op)) push(task, {{task.kernel_ip + insn.size}, from.function});
    if (insn.op == Op::Return) task.stack = world_.truth.stacks.frames()[task.stack].parent;
    cpu.transfer(insn, from, locate(task.kernel_ip = to));
  }

  // At a decision, falls through to the call of schedule() or branches past it.
  void decide(Cpu& cpu, bool call_schedule) {
    const uint64_t ip = cpu.task().kernel_ip;
    const Insn insn = decode(ip);
    step(cpu, insn, ip + (call_schedule ? insn.size : insn.target - insn.address));
  }

  // Swaps the NOP that starts account_syscall() with a jump to its slow path. Returns the old and the new bytes.
  std::pair<Bytes, Bytes> flip_jump_label() {
    Image& vmlinux = *maps_[0].image;
    const std::span site =
        std::span(vmlinux.code).subspan(symbol("account_syscall") - maps_[0].bias - vmlinux.code_address, 5);
    const Bytes before = Bytes().add(site);
    const Bytes after = before[0] == 0xe9 ? Bytes().u8(0x0f).u32(0x441f) : Bytes().u8(0xe9).u32(1);
    std::ranges::copy(after, site.begin());
    return {before, after};
  }

  void poke(Cpu& cpu) {
    cpu.settle();
    if (world_.truth.events["text_pokes"]++ == 0) {
      const Bytes code = Bytes().u8(0x90).u16(0x01eb).u8(0xcc).u8(0xc3);  // nop; jmp 1f; int3; 1: ret
      const Function trampoline{"ftrace_trampoline", "ftrace_trampoline", kTrampolineAddress, code.size()};
      maps_.push_back({&world_.images.generate(trampoline, code)});
      handlers_.insert(handlers_.end(), 2, kTrampolineAddress);
      world_.recorder.ksymbol(cpu.context(), kTrampolineAddress, kPageSize, trampoline.name);
      world_.recorder.text_poke(cpu.context(), kTrampolineAddress, {}, code);
    } else {
      const auto [before, after] = flip_jump_label();
      world_.recorder.text_poke(cpu.context(), symbol("account_syscall"), before, after);
    }
    cpu.settle();
  }

  std::vector<Mapping> maps_;       // vmlinux first
  std::vector<uint64_t> handlers_;  // of system calls
  uint64_t next_cr3_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_traced_kernel(World& world) { return std::make_unique<TracedKernel>(world); }

}  // namespace ptdecode::sim

#include "tests/sim/machine/kernel.h"

namespace ptdecode::sim {

void Kernel::syscall(Cpu& cpu, const Insn& insn) {
  const Location& resume = cpu.task().resume;
  cpu.note_branch(BranchKind::Syscall, insn.address + resume.bias, 0);
  if (!cpu.unit().muted()) cpu.unit().syscall(resume.pc);
  spend_time(cpu);
}

void Kernel::interrupt(Cpu& cpu) {
  cpu.interrupt(cpu.task().location().pc, 0);
  spend_time(cpu);
}

void Kernel::spend_time(Cpu& cpu) {
  cpu.spend_ns(60, world_.random.percent(70) ? 600 : 3000);
  if (cpu.unit().sync_due()) cpu.unit().sync({});
}

void Kernel::return_to_user(Cpu& cpu) {
  Task& task = cpu.task();
  const Pc to = task.location().pc;
  cpu.spend_ns(30, 150);
  task.stack = task.user_stack->id();
  cpu.begin(to);
  if (world_.settings.bts_quirks && !cpu.unit().muted()) {
    constexpr uint64_t kIret = 0xffffffff81e00157;
    cpu.note_branch(BranchKind::KernelExit, kIret, to.address);
    cpu.unit().transfer({Op::KernelExit, kIret, {}, to, true});
  }
}

void Kernel::switch_task(Cpu& cpu, Task& next) {
  cpu.spend_ns(300, 1200);
  cpu.set_task(next);
}

}  // namespace ptdecode::sim

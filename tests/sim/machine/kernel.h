// The kernel as the trace sees it. This base class is an untraced kernel, in which only time passes.
#pragma once

#include "tests/sim/machine/cpu.h"

namespace ptdecode::sim {

class Kernel {
 public:
  explicit Kernel(World& world) : world_(world) {}
  virtual ~Kernel() = default;

  virtual void init_task(Task& /*task*/) {}
  virtual void boot(Cpu& /*cpu*/) {}

  // These two run up to the point where the scheduler decides what comes next.
  virtual void syscall(Cpu& cpu, const Insn& insn);
  virtual void interrupt(Cpu& cpu);
  virtual void return_to_user(Cpu& cpu);
  virtual void idle(Cpu& cpu, uint64_t until) { cpu.sleep_until(until, 0); }

  // The stages of a context switch. The switch-out record comes after the first, the switch-in after the second.
  virtual void schedule(Cpu& /*cpu*/) {}
  virtual void switch_task(Cpu& cpu, Task& next);
  virtual void finish_switch(Cpu& /*cpu*/) {}

 protected:
  World& world_;

 private:
  void spend_time(Cpu& cpu);
};

// A random walk over the code of programs/kernel.S.
std::unique_ptr<Kernel> make_traced_kernel(World& world);

// Writes the kcore_dir that `perf record --kcore` adds to a recording. vmlinux comes first, then modules.
void write_kcore_dir(const fs::path& directory, const std::vector<Mapping>& maps);

}  // namespace ptdecode::sim

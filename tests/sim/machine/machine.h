// A simulated Linux multiprocessor: its processes and its scheduler.
#pragma once

#include "tests/sim/machine/kernel.h"
#include "tests/sim/machine/user_replay.h"

namespace ptdecode::sim {

class Machine {
 public:
  explicit Machine(const Settings& settings);

  // Runs every capture to its end, then writes the recording and its truth.
  void run();

 private:
  struct Core {
    Core(World& world, int index, uint64_t start, Task& idle_task)
        : cpu(world, index, start, idle_task), replay(world, cpu), idle(idle_task) {}

    uint64_t next_event() const;

    Cpu cpu;
    UserReplay replay;
    Task& idle;
    std::vector<Task*> waiting;
    bool in_user_space = false;
  };

  void boot();
  void shut_down();
  void write_raw_trace();

  void step(Core& core);
  bool finish_syscall(Core& core);
  bool must_wait(Core& core);
  void apply_records(Cpu& cpu);
  void clone(Cpu& cpu);
  void exit_task(Core& core);

  Process& new_process(Process* parent);
  Task& new_task(Process& process, CaptureReader capture, uint64_t ready_at);
  void launch(int root, uint64_t when);

  int pick_cpu();
  void make_ready(Task& task, uint64_t when);
  void reschedule(Core& core, bool preempted);
  void sleep_for(Core& core, uint64_t ticks, bool preempted);
  uint64_t random_ns(uint64_t low, uint64_t high) { return world_.clock.ticks(world_.random.between(low, high)); }

  const Settings& settings_;
  World world_;
  std::unique_ptr<Kernel> kernel_;
  std::deque<Process> processes_;
  std::deque<Task> tasks_;
  std::deque<Core> cores_;
  std::vector<uint64_t> launches_;  // of each Settings::run
  int perf_pid_, next_tid_;
};

}  // namespace ptdecode::sim

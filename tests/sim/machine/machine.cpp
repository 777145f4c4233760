#include "tests/sim/machine/machine.h"

#include <algorithm>
#include <utility>

#include "tests/sim/machine/loader.h"

namespace ptdecode::sim {

Machine::Machine(const Settings& settings)
    : settings_(settings),
      world_(settings),
      kernel_(settings.traces_kernel() ? make_traced_kernel(world_) : std::make_unique<Kernel>(world_)),
      launches_(settings.run.size()),
      perf_pid_(world_.random.between(2000, 90000)),
      next_tid_(perf_pid_ + 1) {}

void Machine::run() {
  boot();
  for (;;) {
    Core& core = *std::ranges::min_element(cores_, {}, &Core::next_event);
    const uint64_t when = core.next_event();
    if (when == kNever) break;
    if (core.cpu.task().tid != 0) {
      step(core);
    } else {
      if (when > core.cpu.now()) kernel_->idle(core.cpu, when);
      reschedule(core, false);
    }
  }
  shut_down();
  world_.truth.events["auxtrace_records"] =
      write_perf_data(settings_, world_.recorder, world_.hardware->describe(), world_.images);
  world_.truth.write();
  if (settings_.raw) write_raw_trace();
}

void Machine::boot() {
  if (!settings_.traces_kernel() && (!settings_.unprivileged || settings_.coresight())) {
    const uint64_t text =
        settings_.coresight() || settings_.format == Format::Spe ? 0xffff800008000000 : 0xffffffff81000000;
    world_.recorder.kernel_mmap(text, 0xe02000, text, "[kernel.kallsyms]_text");
  }
  const uint64_t seconds = world_.random.between(100, 90000);
  const uint64_t start = world_.clock.hz * seconds + world_.random.below(world_.clock.hz);
  Process& swapper = processes_.emplace_back(Process{.cr3 = 0x2a10000});
  for (int i = 0; i < static_cast<int>(settings_.cpus); i++) {
    const int number = settings_.cpu_number(i);
    Task& idle = tasks_.emplace_back(Task{&swapper, 0, i});
    if (settings_.traces_kernel()) {
      idle.truth = &world_.truth.thread(0, number);
      idle.truth->comm = "swapper";
    }
    kernel_->init_task(idle);
    if (!settings_.per_thread) world_.recorder.add_queue(settings_.system_wide ? -1 : next_tid_, number);
    Cpu& cpu = cores_.emplace_back(world_, i, start + 3000 * i, idle).cpu;
    if (settings_.system_wide) cpu.start_trace();
    kernel_->boot(cpu);
  }
  for (size_t root = 0; root < settings_.run.size(); root++)
    launch(root, cores_.back().cpu.now() + random_ns(20000, 90000));
}

void Machine::shut_down() {
  for (const Process& process : processes_) {
    if (process.threads != 0) fail("process {} never finished", process.pid);
  }
  uint64_t end = 0;
  for (const Core& core : cores_) end = std::max(end, core.cpu.now() + world_.clock.ticks(50000));
  for (Core& core : cores_) {
    if (!settings_.system_wide) break;
    kernel_->idle(core.cpu, end += 1000);
    core.cpu.stop_trace();
  }
  world_.hardware->finish(end);
  world_.recorder.wakeups.push_back(end + world_.clock.ticks(100000));
}

void Machine::write_raw_trace() {
  if (world_.recorder.queues.size() != 1 || processes_.size() != 2) fail("raw needs one queue and one process");
  write_file(fs::path(settings_.out) / "trace.pt", world_.recorder.queues[0].trace);
  Bytes maps;
  for (const auto& [image, captured_bias, bias] : processes_.back().maps) {
    maps.chars(fmt::format("{} {:#x} {:#x} {:#x}\n", image->name(), image->map_offset(), image->map_size(),
                           bias + image->map_start()));
  }
  write_file(fs::path(settings_.out) / "maps.txt", maps);
}

// Takes the task from the kernel through user space and back into the kernel, unless it pauses on the way.
void Machine::step(Core& core) {
  Cpu& cpu = core.cpu;
  Task& task = cpu.task();
  if (!core.in_user_space) {
    if (!finish_syscall(core)) return;
    if (!cpu.unit().enabled && world_.random.percent(40)) {  // perf record starts late, or has noticed a loss
      cpu.settle();
      cpu.start_trace();
      cpu.settle();
    }
    const bool enters = core.replay.prepare_return();
    kernel_->return_to_user(cpu);
    if (enters) cpu.note_entry(BranchKind::Begin, *task.block->function);
  }

  const UserReplay::Stop stop = core.replay.run();
  core.in_user_space = stop == UserReplay::Stop::Pause;
  if (core.in_user_space) return;
  if (stop == UserReplay::Stop::Syscall) {
    kernel_->syscall(cpu, std::exchange(task.block, nullptr)->insns.back());
    return core.replay.end_overflow({});
  }

  world_.truth.events["interrupts"]++;
  kernel_->interrupt(cpu);
  core.replay.end_overflow({});
  if (stop == UserReplay::Stop::Fault) {
    task.block = nullptr;
    task.syscall = Syscall::ExitGroup;
    return;
  }
  if (cpu.unit().enabled && cpu.unit().wakeup_due()) {
    cpu.stop_trace();
    cpu.unit().wake_up(cpu.context(), task.location().pc.address);
    cpu.spend_ns(500, 2000);
    cpu.start_trace();
  }
  if (world_.random.percent(settings_.preempt)) sleep_for(core, 0, true);
}

// Returns false if the task has left the cpu instead.
bool Machine::finish_syscall(Core& core) {
  Task& task = core.cpu.task();
  if (task.block == nullptr && task.syscall != Syscall::Exit && task.syscall != Syscall::ExitGroup) {
    // A signal kills the process as this call returns, or another thread has ended it meanwhile.
    if (task.capture.tag() == Tag::Fault) task.syscall = Syscall::ExitGroup;
    if (task.capture.tag() == Tag::End) task.syscall = Syscall::Exit;
  }
  if (must_wait(core)) return false;
  if (task.syscall == Syscall::Exit || task.syscall == Syscall::ExitGroup) {
    exit_task(core);
    return false;
  }
  apply_records(core.cpu);
  const Syscall call = std::exchange(task.syscall, Syscall::None);
  const bool sleeps = call == Syscall::Sleep || (call == Syscall::Read && world_.random.percent(10));
  if (sleeps) sleep_for(core, random_ns(0, 40000), false);
  return !sleeps;
}

// A process ends after its threads, and wait() returns after a child has ended. Nothing else waits for another task.
bool Machine::must_wait(Core& core) {
  Task& task = core.cpu.task();
  Process& process = *task.process;
  const bool for_child = task.syscall == Syscall::Wait && process.children != 0;
  if (!for_child && task.syscall != Syscall::ExitGroup) return false;
  if (for_child ? process.zombies == 0 : process.threads > 1) {
    reschedule(core, false);
    task.ready_at = core.cpu.now();
    process.waiter = &task;
    return true;
  }
  if (process.last_exit > core.cpu.now()) {
    sleep_for(core, process.last_exit - core.cpu.now(), false);
    return true;
  }
  process.zombies -= for_child;
  process.children -= for_child;
  return false;
}

// Carries out what the capture says that a system call did.
void Machine::apply_records(Cpu& cpu) {
  CaptureReader& capture = cpu.task().capture;
  if (cpu.task().block != nullptr || capture.at_block()) return;
  Loader loader(world_, cpu);
  if (capture.tag() == Tag::Munmap) return loader.munmap();
  cpu.settle();
  switch (capture.tag()) {
    case Tag::Start: loader.start(); break;
    case Tag::Exec: loader.exec(); break;
    case Tag::Mmap: loader.mmap(); break;
    case Tag::Jit: loader.jit(); break;
    case Tag::Thread:
    case Tag::Fork: clone(cpu); break;
    default: fail("{}: the capture breaks off in a system call", capture.directory().string());
  }
  cpu.settle();
}

void Machine::clone(Cpu& cpu) {
  Task& parent = cpu.task();
  const bool fork = parent.capture.tag() == Tag::Fork;
  Process& process = fork ? new_process(parent.process) : *parent.process;
  Task& child = new_task(process, CaptureReader(parent.capture.directory(), std::to_string(parent.capture.take())),
                         cpu.now() + random_ns(5000, 30000));
  child.truth->comm = parent.truth->comm;
  child.resume = parent.resume;
  if (fork) child.user_stack = parent.user_stack;
  world_.recorder.task(cpu.context(), PERF_RECORD_FORK, process.pid, parent.process->pid, child.tid, parent.tid);
}

void Machine::exit_task(Core& core) {
  Cpu& cpu = core.cpu;
  Task& task = cpu.task();
  Process& process = *task.process;
  task.capture = {};
  cpu.settle();
  if (!settings_.system_wide) cpu.stop_trace();
  cpu.spend_ns(500, 2000);
  const int parent = process.parent != nullptr ? process.parent->pid : perf_pid_;
  world_.recorder.task(cpu.context(), PERF_RECORD_EXIT, process.pid, parent, task.tid, parent);

  if (Process* notified = --process.threads != 0 ? &process : process.parent) {
    notified->zombies += process.threads == 0;
    notified->last_exit = std::max(notified->last_exit, cpu.now());
    if (Task* waiter = std::exchange(notified->waiter, nullptr))
      make_ready(*waiter, std::max(waiter->ready_at, cpu.now()));
  } else if (launches_[process.root] < settings_.repeat) {
    launch(process.root, cpu.now() + world_.clock.ticks(50000));
  }
  reschedule(core, false);
}

Process& Machine::new_process(Process* parent) {
  Process& process =
      processes_.emplace_back(Process{next_tid_, parent, world_.random.between(0x100000, 0x3fffff) << 12});
  if (parent != nullptr) {
    process.maps = parent->maps;
    process.lowest_library = parent->lowest_library;
    parent->children++;
  }
  return process;
}

Task& Machine::new_task(Process& process, CaptureReader capture, uint64_t ready_at) {
  Task& task = tasks_.emplace_back(Task{&process, next_tid_, pick_cpu()});
  next_tid_ += world_.random.between(1, 3);
  process.threads++;
  task.capture = std::move(capture);
  task.truth = &world_.truth.thread(task.tid);
  task.truth->pid = process.pid;
  if (settings_.per_thread) task.queue = world_.recorder.add_queue(task.tid, -1);
  if (settings_.coresight() && task.queue != 0) fail("per-thread CoreSight takes a single thread");
  kernel_->init_task(task);
  make_ready(task, ready_at);
  return task;
}

void Machine::launch(int root, uint64_t when) {
  const Task& task = new_task(new_process(nullptr), CaptureReader(settings_.run[root]), when);
  task.process->root = root;
  launches_[root]++;
  if (!settings_.attach) world_.recorder.comm(nullptr, task.tid, task.tid, "perf-exec", false);
}

uint64_t Machine::Core::next_event() const {
  if (cpu.task().tid != 0) return cpu.now();
  uint64_t when = kNever;
  for (const Task* task : waiting) when = std::min(when, task->ready_at);
  return std::max(when, cpu.now());
}

int Machine::pick_cpu() {
  const auto load = [&](int i) { return cores_[i].waiting.size() + (cores_[i].cpu.task().tid != 0); };
  const int a = world_.random.below(cores_.size());
  const int b = world_.random.below(cores_.size());
  return load(a) <= load(b) ? a : b;
}

void Machine::make_ready(Task& task, uint64_t when) {
  if (world_.random.percent(settings_.migrate)) task.cpu = pick_cpu();
  task.ready_at = when + random_ns(4000, 12000);
  cores_[task.cpu].waiting.push_back(&task);
}

// Switches to the task that has been ready for longest, or else to the idle task.
void Machine::reschedule(Core& core, bool preempted) {
  Cpu& cpu = core.cpu;
  const Task& previous = cpu.task();
  const auto first = std::ranges::min_element(core.waiting, {}, &Task::ready_at);
  const bool ready = first != core.waiting.end() && (*first)->ready_at <= cpu.now();
  Task& next = ready ? **first : core.idle;
  if (ready) core.waiting.erase(first);
  const auto record = [&](bool out, const Task& other) {
    if (world_.recording())
      world_.recorder.context_switch(cpu.context(), out, out && preempted, other.process->pid, other.tid);
  };

  kernel_->schedule(cpu);
  cpu.settle();
  record(true, next);
  if (!settings_.system_wide && previous.tid != 0) cpu.stop_trace();
  kernel_->switch_task(cpu, next);
  record(false, previous);
  if (!settings_.system_wide && next.tid != 0) {
    cpu.spend_ns(200, 600);
    cpu.start_trace();
  }
  cpu.settle();
  kernel_->finish_switch(cpu);
  world_.truth.events["context_switches"]++;
}

void Machine::sleep_for(Core& core, uint64_t ticks, bool preempted) {
  Task& task = core.cpu.task();
  reschedule(core, preempted);
  make_ready(task, core.cpu.now() + ticks);
}

}  // namespace ptdecode::sim

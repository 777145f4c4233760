// The state that the parts of the simulated machine share.
#pragma once

#include <optional>
#include <set>

#include "tests/sim/capture/reader.h"
#include "tests/sim/hardware/trace_unit.h"
#include "tests/sim/record/jit_dump.h"

namespace ptdecode::sim {

// An address in running code.
struct Location {
  Pc pc;
  const Function* function = nullptr;
  uint64_t bias = 0;  // run-time address minus link-time address

  bool at_entry() const { return function->size != 0 && pc.address - bias == function->address; }
};

// Code is captured at QEMU's addresses, and replayed at addresses like Linux's.
struct Mapping {
  Image* image = nullptr;
  uint64_t captured_bias = 0, bias = 0;

  bool holds(uint64_t link_address) const { return link_address - image->code_address < image->code.size(); }
};

struct Task;

struct Process {
  int pid = 0;
  Process* parent = nullptr;
  uint64_t cr3 = 0;

  std::vector<Mapping> maps{};  // newest first
  Mapping unloaded{};           // its place is free for the next library
  uint64_t lowest_library = 0;
  std::optional<JitDump> jit{};
  uint64_t jit_bias = 0;

  int threads = 0, children = 0, zombies = 0;  // `children` includes zombies
  uint64_t last_exit = 0;                      // when a thread or child last ended
  Task* waiter = nullptr;                      // blocked until another one does
  int root = -1;                               // its index in Settings::run
};

struct Task {
  // The next user instruction.
  Location location() const { return {{block->insns[index].address + bias, block->isa}, block->function, bias}; }

  Process* process;
  int tid;
  int cpu = 0;  // an index, which differs from the cpu's number if the list is sparse
  int queue = 0;
  ThreadTruth* truth = nullptr;
  CaptureReader capture{};

  const Block* block = nullptr;  // null during a system call
  size_t index = 0;
  uint64_t bias = 0;
  Syscall syscall = Syscall::None;  // unfinished
  Location resume{};                // just after the last system call
  bool sigreturn = false;
  std::optional<size_t> fault{};  // the index of the block's instruction that faults

  std::optional<CallStack> user_stack{};  // none before the thread's or the program's first instruction
  StackId stack = 0;                      // with the kernel's frames
  uint64_t kernel_ip = 0;

  uint64_t ready_at = 0;
  std::set<int> started_queues{};
};

struct World {
  explicit World(const Settings& given)
      : settings(given),
        random(settings.seed),
        clock(random),
        images(settings.symfs, settings.programs),
        recorder(settings, clock),
        truth(settings),
        hardware((settings.coresight()             ? make_coresight_hardware
                  : settings.format == Format::Spe ? make_spe_hardware
                                                   : make_intel_hardware)({settings, clock, random, recorder, truth})) {
  }

  bool recording() const { return executed >= settings.start_after; }

  const Settings& settings;
  Random random;
  Clock clock;
  Images images;
  Recorder recorder;
  TruthWriter truth;
  std::unique_ptr<TraceHardware> hardware;
  std::vector<std::pair<uint64_t, uint64_t>> filters;  // address and size
  uint64_t executed = 0;                               // instructions, traced or not
};

}  // namespace ptdecode::sim

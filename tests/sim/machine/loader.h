// Changes the address space of a cpu's task as its capture says, and writes the sideband for it.
#pragma once

#include "tests/sim/machine/cpu.h"

namespace ptdecode::sim {

class Loader {
 public:
  Loader(World& world, Cpu& cpu) : world_(world), cpu_(cpu), task_(cpu.task()), process_(*task_.process) {}

  // Each consumes the capture's record of that name.
  void start();
  void exec();
  void mmap();
  void munmap();
  void jit();

 private:
  void map(Image& image, uint64_t captured_bias, uint64_t bias);
  void map_library(Image& image, uint64_t captured_bias);
  void set_filters(const Mapping& program);

  World& world_;
  Cpu& cpu_;
  Task& task_;
  Process& process_;
};

}  // namespace ptdecode::sim

// A thread of the host or of a guest, whose code is walked at random.
#pragma once

#include "tests/sim/machine/world.h"

namespace ptdecode::sim {

struct WalkedThread {
  struct Frame {
    uint64_t return_address;
    std::string caller;
  };

  const Mapping& mapping() const { return ip >> 63 != 0 ? kernel : program; }
  Insn insn() const { return mapping().image->decode(ip - mapping().bias, Isa::X64); }
  const Function& function() const { return mapping().image->function_at(ip - mapping().bias); }
  uint64_t kernel_symbol(const std::string& name) const {
    return kernel.image->function_named(name).address + kernel.bias;
  }
  bool is_at(std::string_view name) const {
    return function().name == name && function().address == ip - mapping().bias;
  }

  // The names of the functions, outermost first.
  std::string stack() const;

  void push(uint64_t return_address) { frames.push_back({return_address, function().name}); }

  // Runs the instruction at `ip`. JO, at which the scheduler decides, falls through by this percentage.
  Transfer step(Random& random, uint64_t preempt);

  int pid, tid;
  Mapping kernel, program;
  uint64_t ip = 0;
  std::vector<Frame> frames{};
};

}  // namespace ptdecode::sim

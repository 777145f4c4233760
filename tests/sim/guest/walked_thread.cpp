#include "tests/sim/guest/walked_thread.h"

#include <utility>

namespace ptdecode::sim {

std::string WalkedThread::stack() const {
  std::string names;
  for (const Frame& frame : frames) names += frame.caller + ";";
  return names + function().name;
}

Transfer WalkedThread::step(Random& random, uint64_t preempt) {
  constexpr uint8_t kJo = 0x70;
  const Insn code = insn();
  const uint64_t after = ip + code.size;
  uint64_t to = is_direct(code.op) ? code.target + mapping().bias : after;
  bool taken = is_branch(code.op);
  if (code.op == Op::Cond) {
    taken = random.percent(code.opcode == kJo ? 100 - preempt : code.target < code.address ? 70 : 40);
    if (!taken) to = after;
  } else if (code.op == Op::Return || code.op == Op::KernelExit) {
    to = frames.back().return_address;
    frames.pop_back();
  } else if (code.op == Op::IndirectCall) {
    to = kernel_symbol(fmt::format("__x64_sys_call{}", random.below(4)));
  } else if (code.op == Op::Syscall) {
    to = kernel_symbol("entry_SYSCALL_64");
  }
  if (is_call(code.op) || code.op == Op::Syscall) push(after);
  return {code.op, std::exchange(ip, to), {after}, {to}, taken};
}

}  // namespace ptdecode::sim

#include "tests/sim/machine/user_replay.h"

#include <algorithm>
#include <utility>

namespace ptdecode::sim {
namespace {

constexpr uint64_t kLongestOverflow = 3000;

// Stands for what a branch to unmapped memory leads to. Its address is the task's bias.
const Block& unmapped_block(Isa isa) {
  static const Function kNowhere{"[unknown]", "[unknown]"};
  static std::map<Isa, Block> blocks;
  return blocks.try_emplace(isa, Block{{Insn{}}, &kNowhere, isa}).first->second;
}

}  // namespace

UserReplay::UserReplay(World& world, Cpu& cpu)
    : world_(world), cpu_(cpu), until_interrupt_(world.random.exponential(world.settings.interrupt)) {
  schedule_loss();
}

bool UserReplay::prepare_return() {
  Task& task = cpu_.task();
  if (task.block != nullptr) return false;
  fetch_block();
  const uint64_t sp = task.capture.stack_pointer();
  const Location to = task.location();
  if (std::exchange(task.sigreturn, false)) {
    task.user_stack->unwind(sp);
    return false;
  }
  if (!task.user_stack) {
    task.user_stack.emplace(sp);
  } else if (to.pc != task.resume.pc && to.at_entry()) {
    task.user_stack->signal(world_.truth.stacks, task.resume.pc.address, *task.resume.function, sp);
    world_.truth.events["signals"]++;
  }
  return to.at_entry();
}

UserReplay::Stop UserReplay::run() {
  Task& task = cpu_.task();
  TraceUnit& unit = cpu_.unit();
  Random& random = world_.random;
  // Cpus that share a sink take short turns, so that their trace is finely interleaved.
  const bool shared = world_.settings.format == Format::Etm4 && !world_.settings.per_thread;
  for (uint64_t turn = shared ? random.between(4, 44) : kNever; turn != 0; turn--) {
    if (task.fault == task.index) return Stop::Fault;
    if (unit.wakeup_due()) until_interrupt_ = std::min(until_interrupt_, random.below(40));
    const bool interruptible = !unit.in_transaction && undisturbed_ == 0;
    if (until_interrupt_ == 0 && interruptible) {
      // Now and then the next one comes before any instruction.
      until_interrupt_ = random.percent(2) ? 0 : random.exponential(world_.settings.interrupt);
      return Stop::Interrupt;
    }
    if (unit.sync_due() && undisturbed_ == 0 && random.percent(40)) unit.sync(task.location().pc);

    const bool single_step = task.block->eventful || !interruptible || unit.sync_due();
    const size_t left = task.fault.value_or(task.block->insns.size()) - task.index;
    if (!step(single_step ? 1 : std::min(left, until_interrupt_))) return Stop::Syscall;
  }
  return Stop::Pause;
}

// Retires `count` instructions of the current block. Returns false if the last is a system call.
bool UserReplay::step(size_t count) {
  Task& task = cpu_.task();
  const Location from = task.location();
  const std::span insns = std::span(task.block->insns).subspan(task.index, count);
  const Insn& last = insns.back();
  const uint64_t last_ip = last.address + from.bias;
  for (uint64_t* countdown : {&until_interrupt_, &until_loss_, &until_recovery_, &undisturbed_}) {
    *countdown -= std::min(*countdown, count);
  }
  task.index += count;

  if (last.op == Op::Syscall) {
    cpu_.retire(insns, from);
    // QEMU does not report the system calls that are private to 32-bit Arm.
    task.syscall = task.capture.tag() == Tag::Syscall ? static_cast<Syscall>(task.capture.take()) : Syscall::Other;
    task.sigreturn = task.syscall == Syscall::Sigreturn;
    task.resume = {{last.end() + from.bias, from.pc.isa}, from.function, from.bias};
    return false;
  }
  if (task.index == task.block->insns.size()) fetch_block();
  // QEMU runs each iteration of a string instruction as a block; the hardware retires it once.
  for (; last.op == Op::Rep && task.location().pc.address == last_ip; fetch_block()) cpu_.spend_ticks(1);

  const Location to = task.location();
  if (cpu_.unit().in_transaction && !is_branch(last.op) && to.pc.address != last_ip + last.size) {
    abort_transaction(last_ip, to.pc.address);
    return true;
  }
  side_effects(last, last_ip);
  cpu_.retire(insns, from);
  if (!world_.settings.counts_only) follow_stack(last, from, to);
  cpu_.transfer(last, from, to);

  // A loss starts just after a branch that has a packet, so that what can be decoded is well defined.
  if (until_loss_ == 0 && (last.op == Op::Cond || last.op == Op::Return) && !cpu_.unit().muted()) start_loss();
  if (until_recovery_ == 0) end_overflow(to.pc);
  return true;
}

void UserReplay::fetch_block() {
  Task& task = cpu_.task();
  if (!task.capture.at_block() && task.capture.tag() == Tag::Fault) {
    task.block = &unmapped_block(task.block->isa);
    task.fault = task.index = 0;
    task.bias = task.capture.take();
    return;
  }
  if (!task.capture.at_block()) fail("{}: the capture breaks off", task.capture.directory().string());
  const auto count = static_cast<unsigned>(task.capture.tag());
  const uint64_t captured = task.capture.take();
  for (const Mapping& mapping : task.process->maps) {
    const uint64_t address = captured - mapping.captured_bias;
    if (!mapping.holds(address)) continue;
    const bool thumb = mapping.image->isa == Isa::A32 && (address & 1);
    task.block = &mapping.image->block(address - thumb, count, thumb ? Isa::T32 : mapping.image->isa);
    task.index = 0;
    task.bias = mapping.bias;
    if (task.capture.tag() != Tag::Fault) return;
    const auto& insns = task.block->insns;
    const auto faulting = std::ranges::find(insns, task.capture.value() - mapping.captured_bias, &Insn::address);
    if (faulting != insns.end()) task.fault = faulting - insns.begin();
    return;
  }
  fail("{}: no code is mapped at {:x}", task.capture.directory().string(), captured);
}

void UserReplay::follow_stack(const Insn& insn, const Location& from, const Location& to) {
  Task& task = cpu_.task();
  const uint64_t after = insn.end() + from.bias;
  const uint64_t sp = task.capture.stack_pointer();
  if (is_call(insn.op)) {
    // A call to the next instruction only reads the program counter.
    if (to.pc.address != after) task.user_stack->call(world_.truth.stacks, after, *from.function, sp);
  } else if (insn.op == Op::Return || insn.op == Op::IndirectJump) {
    task.user_stack->jump(world_.truth.stacks, to.pc, *to.function, sp);
  }
  task.stack = task.user_stack->id();
}

void UserReplay::side_effects(const Insn& insn, uint64_t ip) {
  TraceUnit& unit = cpu_.unit();
  const bool ptwrite_enabled = world_.settings.ptw != 0 && !unit.muted();
  if (insn.op == Op::Xbegin || insn.op == Op::Xend) {
    unit.in_transaction = insn.op == Op::Xbegin;
    if (unit.muted()) return;
    unit.transaction(ip, 0);
    world_.truth.events[unit.in_transaction ? "tx_begins" : "tx_commits"]++;
  } else if (insn.op == Op::Ptwrite && ptwrite_enabled) {
    // Operands are not captured, so the payload is a running number. Only the 64-bit form takes five bytes.
    unit.ptwrite(ip, 0x0101010101010101 * ++world_.truth.events["ptwrites"], insn.size == 5);
  } else if (insn.op == Op::Jump && ptwrite_enabled && insn.target == insn.end() + 16) {
    undisturbed_ = 200;  // perf cannot read an emulated PTWRITE that is interrupted
  }
}

void UserReplay::abort_transaction(uint64_t ip, uint64_t handler) {
  TraceUnit& unit = cpu_.unit();
  cpu_.spend_ns(30, 80);
  cpu_.note_branch(BranchKind::Abort, ip, handler);
  unit.in_transaction = false;
  if (unit.muted()) return;
  unit.transaction(ip, handler);
  world_.truth.events["tx_aborts"]++;
}

void UserReplay::schedule_loss() {
  const uint64_t mean = world_.settings.overflow + world_.settings.lost;
  if (mean != 0) until_loss_ = kLongestOverflow + 1000 + world_.random.exponential(mean);
}

void UserReplay::start_loss() {
  schedule_loss();
  cpu_.task().truth->gap();
  if (world_.settings.lost) {
    cpu_.stop_trace(PERF_AUX_FLAG_TRUNCATED);
    world_.recorder.wakeups.push_back(cpu_.now());
    world_.truth.events["truncations"]++;
  } else {
    cpu_.unit().start_overflow();
    cpu_.unit().dropping = true;
    until_recovery_ = world_.random.between(5, kLongestOverflow);
  }
}

void UserReplay::end_overflow(Pc pc) {
  until_recovery_ = kNever;
  if (!std::exchange(cpu_.unit().dropping, false)) return;
  cpu_.unit().end_overflow(pc);
  if (pc.address != 0) cpu_.note_branch(BranchKind::Begin, 0, pc.address);
  world_.truth.events["overflows"]++;
}

}  // namespace ptdecode::sim

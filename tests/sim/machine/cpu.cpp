#include "tests/sim/machine/cpu.h"

#include <algorithm>

namespace ptdecode::sim {
namespace {

BranchKind kind_of(Op op) {
  switch (op) {
    case Op::Cond: return BranchKind::Conditional;
    case Op::Call:
    case Op::IndirectCall: return BranchKind::Call;
    case Op::Return: return BranchKind::Return;
    case Op::Syscall: return BranchKind::Syscall;
    case Op::KernelExit: return BranchKind::KernelExit;
    default: return BranchKind::Jump;
  }
}

// Where the target is the next instruction, the outcome of a conditional branch is unknown but makes no difference.
bool was_taken(const Insn& insn, const Transfer& transfer, uint64_t bias) {
  if (!is_branch(insn.op)) return false;
  const Isa isa = transfer.after.isa;
  if (is_arm(isa) && is_direct(insn.op)) return transfer.to.address == insn.target + bias;
  const bool conditional = insn.op == Op::Cond || isa == Isa::A32 || isa == Isa::T32;
  return !conditional || transfer.to != transfer.after;
}

}  // namespace

Cpu::Cpu(World& world, int index, uint64_t start, Task& idle)
    : world_(world),
      index_(index),
      number_(world.settings.cpu_number(index)),
      now_(start),
      core_ratio_(world.clock.nonturbo_ratio + 6) {
  set_task(idle);
}

void Cpu::set_task(Task& task) {
  task_ = &task;
  unit_ = task.tid != 0 || world_.settings.system_wide ? &world_.hardware->unit(number_, queue()) : nullptr;
}

void Cpu::spend_ticks(uint64_t ticks) {
  now_ += ticks;
  if (unit_ != nullptr && unit_->enabled) unit_->advance(now_);
}

void Cpu::settle() {
  const Clock& clock = world_.clock;
  const uint64_t five_mtcs = 5 * clock.ctc_numerator / clock.ctc_denominator << world_.settings.mtc_period;
  spend_ticks(five_mtcs + clock.ticks(world_.random.below(1500)));
}

void Cpu::sleep_until(uint64_t when, uint64_t ip) {
  if (unit_ != nullptr) unit_->sleep();
  now_ = std::max(now_, when);
  if (world_.random.percent(world_.settings.pwr_evt ? 50 : 5)) change_frequency();
  if (unit_ != nullptr) unit_->resume(context(), {ip});
}

void Cpu::change_frequency() { core_ratio_ = world_.clock.nonturbo_ratio - 4 + world_.random.below(17); }

void Cpu::start_trace() {
  if (!world_.recording()) return;
  // An inherited event is a copy, so each task reports once on each cpu. A system-wide one reports once.
  const bool first = task_->started_queues.insert(queue()).second;
  if (first && (!world_.settings.system_wide || task_->tid == 0)) world_.recorder.itrace_start(context());
  if (world_.random.percent(10)) change_frequency();
  unit_->enabled = true;
  unit_->start(context());
  if (world_.settings.traces_kernel()) begin({task_->kernel_ip});
}

void Cpu::stop_trace(uint64_t aux_flags) {
  if (!unit_->enabled) return;
  if (world_.settings.traces_kernel()) interrupt({task_->kernel_ip}, 0);
  unit_->stop(context(), aux_flags);
  unit_->enabled = false;
}

void Cpu::retire(std::span<const Insn> insns, const Location& from) {
  // About 2.5 instructions a cycle, with occasional mispredictions and cache misses.
  const uint64_t dice = world_.random.next();
  const uint64_t sixteenths = 6 * insns.size() + 8 + (dice % 32 == 0 ? 16 * 17 : 0) + (dice % 701 == 0 ? 16 * 220 : 0);
  fraction_ += sixteenths * world_.settings.slowdown * 16 * world_.clock.nonturbo_ratio / core_ratio_;
  spend_ticks(fraction_ / 256);
  fraction_ %= 256;
  world_.executed += insns.size();

  if (unit_->muted()) return task_->truth->gap();
  unit_->retire(insns, from.bias);
  task_->truth->run({.type = Fact::Run,
                     .segment = unit_->segment,
                     .stack = task_->stack,
                     .function = from.function,
                     .from = insns.front().address + from.bias},
                    insns);
}

void Cpu::transfer(const Insn& insn, const Location& from, const Location& to) {
  Transfer transfer{insn.op, insn.address + from.bias, {insn.end() + from.bias, from.pc.isa}, to.pc, false};
  transfer.taken = was_taken(insn, transfer, from.bias);
  if (transfer.taken ? is_direct(insn.op) && to.pc.address != insn.target + from.bias : to.pc != transfer.after) {
    fail("impossible flow from {:x} in {} to {:x}", insn.address, from.function->binary, to.pc.address);
  }
  const BranchKind kind = transfer.taken ? kind_of(insn.op) : BranchKind::Jump;
  if (transfer.taken) note_branch(kind, transfer.from, to.pc.address);

  if (filtered_out(to.pc.address) == unit_->filtered_out) {
    if (!unit_->muted()) unit_->transfer(transfer);
  } else if (unit_->filtered_out) {
    begin(to.pc);
  } else {
    if (!unit_->muted()) unit_->leave_filter(to.pc.address);
    unit_->filtered_out = true;
  }
  const bool arrives = kind == BranchKind::Call || (to.function != from.function && kind != BranchKind::KernelExit);
  if (arrives && to.at_entry()) note_entry(kind, *to.function);
}

bool Cpu::filtered_out(uint64_t ip) const {
  const auto passes = [&](const auto& filter) { return ip - filter.first < filter.second; };
  return !world_.filters.empty() && std::ranges::none_of(world_.filters, passes);
}

void Cpu::begin(Pc pc) {
  unit_->filtered_out = filtered_out(pc.address);
  if (unit_->muted()) return;
  unit_->begin(pc, task_->tid);
  note_branch(BranchKind::Begin, 0, pc.address);
}

void Cpu::interrupt(Pc resume, uint64_t handler) {
  note_branch(BranchKind::Interrupt, resume.address, handler);
  if (!unit_->muted()) unit_->interrupt(resume, handler);
}

void Cpu::note_branch(BranchKind kind, uint64_t from, uint64_t to) {
  if (world_.settings.format == Format::Bts && (from == 0 || to == 0)) return;
  if (unit_->muted()) return task_->truth->gap();
  task_->truth->note(
      {Fact::Branch, kind, number_, unit_->segment, task_->stack, nullptr, from, to, world_.clock.ns(now_)});
}

void Cpu::note_entry(BranchKind kind, const Function& function) {
  if (!unit_->muted()) task_->truth->note({Fact::Entry, kind, number_, unit_->segment, 0, &function});
}

}  // namespace ptdecode::sim

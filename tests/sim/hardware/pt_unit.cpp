#include "tests/sim/hardware/pt_unit.h"

#include <algorithm>

namespace ptdecode::sim {

void PtUnit::start(const Context& context) {
  mode_.reset();
  returns_.clear();
  // Without the PIP of a PSB+, perf inject guesses whose TSC it sees, and can take the host's for a guest's.
  if (!bus_.settings.guest.empty()) next_psb_ = 0;
  mark(false);
  resume(context, {});
}

void PtUnit::stop(const Context& context, uint64_t aux_flags) {
  sleep();
  queue_.trace.pad(16);
  if (aux_flags & PERF_AUX_FLAG_TRUNCATED) next_psb_ = 0;
  if (!bus_.settings.overwrites()) bus_.recorder.aux(context, queue_.published, aux_flags);
}

void PtUnit::wake_up(const Context& context, uint64_t ip) {
  const Settings& settings = bus_.settings;
  bus_.recorder.wake_up(context);
  if (!settings.overwrites()) return;

  const uint64_t end = queue_.trace.size();
  const uint64_t begin = end - std::min(end, settings.snapshot + settings.sample);
  if (settings.snapshot) {
    queue_.chunks.push_back({context.now, begin, end});
  } else {
    // A young buffer still holds zeros before the start of the trace.
    const Bytes window = Bytes().fill(settings.sample - (end - begin)).add(std::span(queue_.trace).subspan(begin));
    bus_.recorder.aux_sample(context, ip, window);
    bus_.truth.events["aux_samples"]++;
  }
  auto first = std::ranges::find_if(marks_, [&](const Mark& mark) { return mark.psb && mark.offset >= begin; });
  for (; first != marks_.end(); ++first) bus_.truth.keep(first->segment);
}

void PtUnit::mark(bool psb) {
  segment = bus_.truth.new_segment();
  marks_.push_back({packets_.ordered().size(), segment, psb});
}

void PtUnit::advance(uint64_t now) {
  while (next_mtc_time_ <= now) {
    run_until(next_mtc_time_);
    if (!dropping) packets_.mtc(next_mtc_);
    schedule_mtc(next_mtc_ + 1);
  }
  run_until(now);
}

void PtUnit::run_until(uint64_t now) {
  if (enabled && !dropping) packets_.count_cycles(now - now_, core_ratio_);
  now_ = now;
}

void PtUnit::sleep() {
  packets_.ordered();
  next_mtc_time_ = kNever;
}

void PtUnit::resume(const Context& context, Pc pc) {
  now_ = context.now;
  core_ratio_ = context.core_ratio;
  if (bus_.settings.mtc) schedule_mtc((crystal() >> bus_.settings.mtc_period) + 1);
  if (sync_due()) {
    sync(pc);
  } else {
    time_packets();
  }
}

void PtUnit::schedule_mtc(uint64_t index) {
  next_mtc_ = index;
  next_mtc_time_ = time_of(index << bus_.settings.mtc_period);
}

uint64_t PtUnit::time_of(uint64_t crystal_ticks) const {
  const Clock& clock = bus_.clock;
  return (crystal_ticks * clock.ctc_numerator + clock.ctc_denominator - 1) / clock.ctc_denominator;
}

void PtUnit::time_packets() {
  Bytes& out = packets_.ordered();
  if (bus_.settings.tsc) {
    packets_.timed().u8(0x19).field(now_ - (non_root_ ? bus_.settings.guest_tsc_lag : 0), 7).fill(8);
    if (bus_.settings.mtc) out.u16(0x7302).u16(crystal()).fill(1).u16(now_ - time_of(crystal())).fill(3);  // TMA
  }
  out.u16(0x0302).u8(core_ratio_).fill(1);  // CBR
}

void PtUnit::sync(Pc pc) {
  Bytes& out = queue_.trace;
  mark(true);
  next_psb_ = out.size() + bus_.settings.sync_period + bus_.random.below(64);
  packets_.psb();
  returns_.clear();
  mode_.reset();
  if (pc.address != 0 && !filtered_out) {
    mode_exec(out.u8(0x99).u8(0x20 | in_transaction), pc.isa);
    if (!bus_.settings.short_psb_ip) packets_.send_next_ip_in_full();
    packets_.ip(PtPackets::kFup, pc.address);
    out.fill(bus_.random.below(8));
    if (bus_.settings.traces_kernel()) vmcs(pip(out)).fill(8);
  } else if (!bus_.settings.guest.empty()) {
    pip(out);
  }
  time_packets();
  out.u16(0x2302).fill(1);  // PSBEND
}

void PtUnit::mode_exec(Bytes& out, Isa isa) {
  out.u8(0x99).u8(isa == Isa::X64 ? 1 : 2);
  mode_ = isa;
}

void PtUnit::begin(Pc pc, int /*tid*/) {
  if (mode_ != pc.isa) mode_exec(packets_.timed(), pc.isa);
  packets_.timed();
  packets_.ip(PtPackets::kTipPge, pc.address);
}

void PtUnit::transfer(const Transfer& transfer) {
  const uint64_t to = transfer.to.address;
  switch (transfer.op) {
    case Op::Cond: packets_.tnt(transfer.taken); break;
    case Op::Call:
      if (transfer.to != transfer.after) push_return(transfer.after.address);
      break;
    case Op::IndirectCall: push_return(transfer.after.address); [[fallthrough]];
    case Op::IndirectJump: packets_.indirect(to); break;
    case Op::Return: pop_return(to); break;
    case Op::Syscall:
    case Op::KernelExit:
      if (mode_ != transfer.to.isa) mode_exec(packets_.timed(), transfer.to.isa);
      packets_.tip(to);
      break;
    default: break;
  }
}

void PtUnit::push_return(uint64_t address) {
  if (returns_.size() == 64) returns_.erase(returns_.begin());
  returns_.push_back(address);
}

void PtUnit::pop_return(uint64_t to) {
  if (!bus_.settings.noretcomp && !returns_.empty() && returns_.back() == to) {
    returns_.pop_back();
    packets_.tnt(true);
  } else {
    // Decoders disagree on whether an uncompressed return pops; forgetting everything suits both kinds.
    returns_.clear();
    packets_.tip(to);
  }
}

void PtUnit::syscall(Pc /*resume*/) {
  packets_.timed().u8(PtPackets::kTipPgd);
  packets_.sometimes_pad();
}

void PtUnit::interrupt(Pc resume, uint64_t handler) {
  packets_.ordered();
  packets_.ip(PtPackets::kFup, resume.address);
  if (handler == 0) return syscall(resume);
  if (mode_ != Isa::X64) mode_exec(packets_.timed(), Isa::X64);
  packets_.tip(handler);
}

void PtUnit::end_overflow(Pc pc) {
  returns_.clear();
  packets_.timed().u16(0xf302);
  packets_.send_next_ip_in_full();
  if (pc.address != 0) packets_.ip(PtPackets::kFup, pc.address);
}

void PtUnit::leave_filter(uint64_t to) {
  packets_.timed();
  packets_.ip(PtPackets::kTipPgd, to);
  returns_.clear();
}

void PtUnit::transaction(uint64_t ip, uint64_t abort_handler) {
  packets_.timed().u8(0x99).u8(0x20 | (abort_handler != 0) << 1 | in_transaction);
  packets_.ip(PtPackets::kFup, ip);
  if (abort_handler != 0) packets_.tip(abort_handler);
}

void PtUnit::ptwrite(uint64_t ip, uint64_t payload, bool wide) {
  const bool with_ip = bus_.settings.ptw == 2;
  packets_.timed().u8(0x02).u8(0x12 | wide << 5 | with_ip << 7).field(payload, wide ? 8 : 4);
  if (with_ip) packets_.ip(PtPackets::kFup, ip);
}

void PtUnit::write_cr3(uint64_t value) {
  cr3_ = value;
  pip(packets_.timed());
}

void PtUnit::load_vmcs(uint64_t address) {
  vmcs_ = address;
  vmcs(packets_.timed());
}

void PtUnit::cross(uint64_t exit_ip, uint64_t to) {
  if (exit_ip != 0) packets_.ip(PtPackets::kFup, exit_ip);
  non_root_ = exit_ip == 0;
  pip(packets_.ordered());
  packets_.tip(to);
}

void PtUnit::mwait(uint64_t ip, uint64_t c_state) {
  packets_.ordered().u16(0xc202).u32(c_state << 4).u32(1);  // MWAIT
  packets_.ordered().u16(0x2202).u8(0).u8(c_state << 4);    // PWRE
  packets_.timed().u16(0xe202);                             // EXSTOP
  packets_.ip(PtPackets::kFup, ip);
}

void PtUnit::power_exit(uint64_t c_state) { packets_.ordered().u16(0xa202).u8(c_state << 4 | c_state).u8(1).fill(3); }

}  // namespace ptdecode::sim

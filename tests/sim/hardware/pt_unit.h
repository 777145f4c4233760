// Intel PT (SDM volume 3, "Intel Processor Trace") and its driver, for one AUX buffer.
#pragma once

#include <optional>

#include "tests/sim/hardware/pt_packets.h"

namespace ptdecode::sim {

class PtUnit : public TraceUnit {
 public:
  PtUnit(const Bus& bus, Queue& queue) : bus_(bus), queue_(queue), packets_(bus, queue.trace) {}

  void start(const Context& context) override;
  void stop(const Context& context, uint64_t aux_flags) override;
  bool wakeup_due() const override { return queue_.wakeup_due(); }
  void wake_up(const Context& context, uint64_t ip) override;

  void advance(uint64_t now) override;
  void sleep() override;
  void resume(const Context& context, Pc pc) override;

  bool sync_due() const override { return enabled && !dropping && queue_.trace.size() >= next_psb_; }
  void sync(Pc pc) override;

  void begin(Pc pc, int tid) override;
  void transfer(const Transfer& transfer) override;
  void syscall(Pc resume) override;
  void interrupt(Pc resume, uint64_t handler) override;
  void start_overflow() override { packets_.ordered(); }
  void end_overflow(Pc pc) override;

  void leave_filter(uint64_t to) override;
  void transaction(uint64_t ip, uint64_t abort_handler) override;
  void ptwrite(uint64_t ip, uint64_t payload, bool wide) override;
  void write_cr3(uint64_t value) override;
  void mwait(uint64_t ip, uint64_t c_state) override;
  void power_exit(uint64_t c_state) override;

  void load_vmcs(uint64_t address);
  // A VM entry, or with `exit_ip` an exit.
  void cross(uint64_t exit_ip, uint64_t to);

 private:
  // Where a segment starts.
  struct Mark {
    uint64_t offset;
    Segment segment;
    bool psb;
  };

  void mark(bool psb);
  void push_return(uint64_t address);
  void pop_return(uint64_t to);
  void mode_exec(Bytes& out, Isa isa);
  Bytes& pip(Bytes& out) const { return out.u16(0x4302).field(cr3_ >> 5 << 1 | non_root_, 6); }
  Bytes& vmcs(Bytes& out) const { return vmcs_ != 0 ? out.u16(0xc802).field(vmcs_ >> 12, 5) : out; }
  void time_packets();
  void run_until(uint64_t now);
  void schedule_mtc(uint64_t index);
  uint64_t crystal() const { return now_ * bus_.clock.ctc_denominator / bus_.clock.ctc_numerator; }
  uint64_t time_of(uint64_t crystal_ticks) const;

  const Bus& bus_;
  Queue& queue_;
  PtPackets packets_;
  std::vector<Mark> marks_;
  std::vector<uint64_t> returns_;
  uint64_t next_psb_ = 0;
  uint64_t now_ = 0, core_ratio_ = 0;
  uint64_t next_mtc_ = 0, next_mtc_time_ = kNever;
  uint64_t cr3_ = 0x2a10000, vmcs_ = 0;
  bool non_root_ = false;
  std::optional<Isa> mode_;  // as last sent
};

}  // namespace ptdecode::sim

// What the simulated machine needs from trace hardware and its driver.
#pragma once

#include <memory>

#include "tests/sim/record/perf_file.h"
#include "tests/sim/truth/truth_writer.h"

namespace ptdecode::sim {

// A retired instruction and its successor, at run-time addresses.
struct Transfer {
  Op op;
  uint64_t from;
  Pc after;  // the next instruction in memory
  Pc to;
  bool taken;
};

// What trace units are connected to.
struct Bus {
  const Settings& settings;
  const Clock& clock;
  Random& random;
  Recorder& recorder;
  TruthWriter& truth;
};

// The control-flow methods are called only while the unit is not muted. Each format overrides what it traces.
class TraceUnit {
 public:
  virtual ~TraceUnit() = default;

  bool muted() const { return !enabled || dropping || filtered_out; }

  // The driver starts and stops the event. A stop reports the new trace, with these flags of an AUX record.
  virtual void start(const Context& context) = 0;
  virtual void stop(const Context& context, uint64_t aux_flags) = 0;
  // Whether the buffer asks for an interrupt. If so, the event is stopped and then woken.
  virtual bool wakeup_due() const = 0;
  virtual void wake_up(const Context& context, uint64_t ip) = 0;

  virtual void advance(uint64_t /*now*/) {}
  virtual void sleep() {}
  virtual void resume(const Context& /*context*/, Pc /*pc*/) {}

  // A sync point that can come before any instruction. `pc` is 0 while untraced code runs.
  virtual bool sync_due() const { return false; }
  virtual void sync(Pc /*pc*/) {}

  virtual void begin(Pc pc, int tid) = 0;
  // Comes before the `transfer` of the last. `bias` gives their run-time addresses.
  virtual void retire(std::span<const Insn> /*insns*/, uint64_t /*bias*/) {}
  virtual void transfer(const Transfer& transfer) = 0;
  // Enters an untraced kernel, which will return to `resume`.
  virtual void syscall(Pc /*resume*/) {}
  // `handler` is 0 for an untraced kernel.
  virtual void interrupt(Pc /*resume*/, uint64_t /*handler*/) {}

  // Trace is dropped between these. `pc` is 0 if the overflow resolves in untraced code.
  virtual void start_overflow() {}
  virtual void end_overflow(Pc /*pc*/) {}

  // PT only.
  virtual void leave_filter(uint64_t /*to*/) {}
  virtual void transaction(uint64_t /*ip*/, uint64_t /*abort_handler*/) {}
  virtual void ptwrite(uint64_t /*ip*/, uint64_t /*payload*/, bool /*wide*/) {}
  virtual void write_cr3(uint64_t /*value*/) {}
  virtual void mwait(uint64_t /*ip*/, uint64_t /*c_state*/) {}
  virtual void power_exit(uint64_t /*c_state*/) {}

  bool enabled = false;
  bool dropping = false;
  bool filtered_out = false;  // the code is outside every address filter
  bool in_transaction = false;
  Segment segment = 0;  // where what happens now is being written
};

// All of a machine's trace units.
class TraceHardware {
 public:
  virtual ~TraceHardware() = default;

  virtual TraceUnit& unit(int cpu, int queue) = 0;
  virtual void finish(uint64_t /*now*/) {}
  virtual Pmu describe() const = 0;
};

std::unique_ptr<TraceHardware> make_intel_hardware(const Bus& bus);
std::unique_ptr<TraceHardware> make_coresight_hardware(const Bus& bus);
std::unique_ptr<TraceHardware> make_spe_hardware(const Bus& bus);

}  // namespace ptdecode::sim

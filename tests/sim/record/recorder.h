// The kernel's side of a recording: its events, and the records and trace that fill their buffers.
#pragma once

#include <linux/perf_event.h>

#include <deque>
#include <string>

#include "tests/sim/record/clock.h"
#include "tests/sim/settings.h"

namespace ptdecode::sim {

// Who is running, where and when.
struct Context {
  int pid, tid, cpu, queue;
  uint64_t now;
  uint64_t core_ratio;  // the core's frequency, in units of 100 MHz
};

// One mmap of perf record: a cpu's or, with --per-thread, a thread's.
struct Queue {
  struct Record {
    uint64_t time;
    Bytes bytes;
  };
  struct Chunk {
    uint64_t time, begin, end;
  };

  bool wakeup_due() const { return trace.size() >= next_wakeup; }

  int tid, cpu;
  std::deque<Record> records{};
  Bytes trace{};               // all that was ever written
  std::deque<Chunk> chunks{};  // the parts of it that perf record gets to see, in order
  uint64_t published = 0;      // the end of the last AUX record
  uint64_t next_wakeup = 0;
};

struct Event {
  std::string name;
  perf_event_attr attr;
  bool all_tasks = false;
};

Bytes make_record(uint32_t type, uint16_t misc, const Bytes& body);

class Recorder {
 public:
  static constexpr uint64_t kSchedSwitchId = 316;

  Recorder(const Settings& settings, const Clock& clock);

  static uint64_t event_id(size_t event, size_t queue) { return 1000 * (event + 1) + queue; }
  int add_queue(int tid, int cpu);

  // A null context means that perf record synthesized the record.
  void comm(const Context* context, int pid, int tid, const std::string& name, bool exec);
  void existing_process(int pid, const std::string& name);
  void mmap(const Context& context, uint64_t start, uint64_t size, uint64_t offset, const std::string& name);
  void kernel_mmap(uint64_t start, uint64_t size, uint64_t offset, const std::string& name);
  void task(const Context& context, uint32_t type, int pid, int ppid, int tid, int ptid);
  void context_switch(const Context& context, bool out, bool preempted, int other_pid, int other_tid);
  void ksymbol(const Context& context, uint64_t address, uint64_t size, const std::string& name);
  void text_poke(const Context& context, uint64_t address, const Bytes& before, const Bytes& after);
  void itrace_start(const Context& context);
  void hardware_id(const Context& context, uint64_t id);
  void aux_sample(const Context& context, uint64_t ip, const Bytes& trace);

  // Reports the queue's trace from `begin` on in an AUX record.
  void aux(const Context& context, uint64_t begin, uint64_t flags);
  // Has perf record empty all buffers soon, and sets the queue's next watermark.
  void wake_up(const Context& context);

  std::vector<Event> events;  // the trace's own comes first
  std::deque<Queue> queues;
  Bytes synthesized;
  std::vector<uint64_t> wakeups;
  std::string command, filter;

 private:
  void define_events();
  void set_watermark(Queue& queue);
  void emit(const Context* context, size_t event, uint32_t type, uint16_t misc, Bytes body);
  void sample(const Context& context, size_t event, uint16_t misc, uint64_t ip, const Bytes& tail);

  const Settings& settings_;
  const Clock& clock_;
  Random random_;
  size_t tracking_ = 0, switches_ = 0, sampled_ = 0;  // indices in `events`
};

}  // namespace ptdecode::sim

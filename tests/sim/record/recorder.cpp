#include "tests/sim/record/recorder.h"

#include <sys/mman.h>

namespace ptdecode::sim {

Bytes make_record(uint32_t type, uint16_t misc, const Bytes& body) {
  if (body.size() + 8 > 0xffff) fail("a record of type {} is too large", type);
  return Bytes().u32(type).u16(misc).u16(8 + body.size()).add(body);
}

Recorder::Recorder(const Settings& settings, const Clock& clock)
    : settings_(settings), clock_(clock), random_(~settings.seed) {
  define_events();
}

void Recorder::define_events() {
  const Settings& s = settings_;
  const auto add = [&](const Event& event) {
    events.push_back(event);
    return events.size() - 1;
  };
  perf_event_attr base{};
  base.size = sizeof base;
  base.sample_period = 1;
  base.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
  if (!s.per_thread) base.sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
  base.read_format = PERF_FORMAT_ID;
  base.inherit = !s.per_thread;
  base.exclude_kernel = base.exclude_hv = base.sample_id_all = base.exclude_guest = 1;

  perf_event_attr on_exec = base;
  on_exec.disabled = 1;
  on_exec.enable_on_exec = !s.system_wide && !s.attach;

  perf_event_attr trace = on_exec;  // the hardware adds its type and configuration
  trace.exclude_kernel = trace.exclude_hv = !s.traces_kernel();
  trace.aux_watermark = s.overwrites() ? 0 : s.watermark;
  add({"", trace});

  if (s.sample) {
    perf_event_attr sampled = base;
    sampled.config = PERF_COUNT_HW_BRANCH_MISSES;
    sampled.sample_period = 1000;
    sampled.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_AUX;
    sampled.aux_sample_size = s.sample;
    sampled_ = add({"branch-misses:u", sampled});
  }

  if (s.sched_switch) {
    perf_event_attr tracepoint = base;
    tracepoint.type = PERF_TYPE_TRACEPOINT;
    tracepoint.config = kSchedSwitchId;
    tracepoint.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
    tracepoint.exclude_kernel = tracepoint.exclude_hv = 0;
    switches_ = add({"sched:sched_switch", tracepoint, true});
  } else if (!s.per_thread && !s.unprivileged && !s.system_wide) {
    perf_event_attr all_tasks = base;
    all_tasks.type = PERF_TYPE_SOFTWARE;
    all_tasks.config = PERF_COUNT_SW_DUMMY;
    all_tasks.context_switch = 1;
    switches_ = add({"dummy:u", all_tasks, true});
  }

  perf_event_attr tracking = on_exec;
  tracking.type = PERF_TYPE_SOFTWARE;
  tracking.config = PERF_COUNT_SW_DUMMY;
  tracking.context_switch = !s.per_thread && switches_ == 0;
  tracking.mmap = tracking.mmap2 = tracking.comm = tracking.comm_exec = tracking.task = 1;
  tracking.ksymbol = tracking.text_poke = s.text_pokes != 0;
  tracking_ = add({"dummy:u", tracking});
  if (switches_ == 0) switches_ = tracking_;
}

int Recorder::add_queue(int tid, int cpu) {
  set_watermark(queues.emplace_back(Queue{tid, cpu}));
  return queues.size() - 1;
}

void Recorder::comm(const Context* context, int pid, int tid, const std::string& name, bool exec) {
  emit(context, tracking_, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
       Bytes().u32(pid).u32(tid).text(name, 8));
}

void Recorder::existing_process(int pid, const std::string& name) {
  emit(nullptr, tracking_, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC,
       Bytes().u32(pid).u32(1).u32(pid).u32(1).u64(0));
  comm(nullptr, pid, pid, name, false);
}

void Recorder::mmap(const Context& context, uint64_t start, uint64_t size, uint64_t offset, const std::string& name) {
  Bytes body = Bytes().u32(context.pid).u32(context.tid).u64(start).u64(size).u64(offset);
  if (name.starts_with("[") || name.starts_with("//")) {
    body.fill(24);
  } else {
    uint64_t inode = 0;
    for (char c : name) inode = (inode * 31 + c) % 9999991;
    body.u32(259).u32(2).u64(inode).u64(inode * 397);  // device, inode, generation
  }
  body.u32(PROT_READ | PROT_EXEC).u32(MAP_PRIVATE).text(name, 8);
  emit(settings_.attach ? nullptr : &context, tracking_, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, body);
}

void Recorder::kernel_mmap(uint64_t start, uint64_t size, uint64_t offset, const std::string& name) {
  emit(nullptr, 0, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
       Bytes().u32(-1).u32(0).u64(start).u64(size).u64(offset).text(name, 8));
}

void Recorder::task(const Context& context, uint32_t type, int pid, int ppid, int tid, int ptid) {
  emit(&context, tracking_, type, 0, Bytes().u32(pid).u32(ppid).u32(tid).u32(ptid).u64(clock_.ns(context.now)));
}

void Recorder::context_switch(const Context& context, bool out, bool preempted, int other_pid, int other_tid) {
  if (settings_.per_thread) return;
  const uint16_t misc = (out ? PERF_RECORD_MISC_SWITCH_OUT : 0) | (preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
  if (settings_.sched_switch) {
    if (!out) return;
    const auto task = [](int tid) { return Bytes().text(tid != 0 ? "task" : "swapper", 16).u32(tid).u32(120); };
    const Bytes raw =
        Bytes().u32(kSchedSwitchId).u32(context.tid).add(task(context.tid)).u64(!preempted).add(task(other_tid)).u32(0);
    sample(context, switches_, PERF_RECORD_MISC_KERNEL, 0xffffffff81000100, Bytes().u64(1).u32(raw.size()).add(raw));
  } else if (!settings_.unprivileged) {
    emit(&context, switches_, PERF_RECORD_SWITCH_CPU_WIDE, misc, Bytes().u32(other_pid).u32(other_tid));
  } else if (context.tid != 0) {
    emit(&context, switches_, PERF_RECORD_SWITCH, misc, {});
  }
}

void Recorder::ksymbol(const Context& context, uint64_t address, uint64_t size, const std::string& name) {
  emit(&context, tracking_, PERF_RECORD_KSYMBOL, 0,
       Bytes().u64(address).u32(size).u16(PERF_RECORD_KSYMBOL_TYPE_OOL).u16(0).text(name, 8));
}

void Recorder::text_poke(const Context& context, uint64_t address, const Bytes& before, const Bytes& after) {
  emit(&context, tracking_, PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL,
       Bytes().u64(address).u16(before.size()).u16(after.size()).add(before).add(after).pad(8));
}

void Recorder::itrace_start(const Context& context) {
  emit(&context, 0, PERF_RECORD_ITRACE_START, 0, Bytes().u32(context.pid).u32(context.tid));
}

void Recorder::hardware_id(const Context& context, uint64_t id) {
  emit(&context, 0, PERF_RECORD_AUX_OUTPUT_HW_ID, 0, Bytes().u64(id));
}

void Recorder::aux_sample(const Context& context, uint64_t ip, const Bytes& trace) {
  sample(context, sampled_, PERF_RECORD_MISC_USER, ip,
         Bytes().u64(random_.between(800, 1200)).u64(trace.size()).add(trace));
}

void Recorder::aux(const Context& context, uint64_t begin, uint64_t flags) {
  Queue& queue = queues[context.queue];
  const uint64_t head = queue.trace.size();
  const bool overwrite = flags & PERF_AUX_FLAG_OVERWRITE;
  if (head == begin && flags == 0) return;
  emit(&context, 0, PERF_RECORD_AUX, 0, Bytes().u64(overwrite ? head : begin).u64(head - begin).u64(flags));
  if (!overwrite) queue.chunks.push_back({context.now, queue.published, head});
  queue.published = head;
}

void Recorder::wake_up(const Context& context) {
  wakeups.push_back(context.now + clock_.ticks(random_.between(2000, 30000)));
  set_watermark(queues[context.queue]);
}

void Recorder::set_watermark(Queue& queue) {
  const uint64_t window = settings_.snapshot + settings_.sample;
  const uint64_t mean = settings_.watermark;
  queue.next_wakeup = queue.trace.size() + (window != 0 ? random_.between(window / 8, 2 * window)
                                                        : random_.between(mean / 2 + 1, mean * 3 / 2));
}

void Recorder::emit(const Context* context, size_t event, uint32_t type, uint16_t misc, Bytes body) {
  if (context == nullptr) {
    synthesized.add(make_record(type, misc, body.fill(settings_.per_thread ? 16 : 32)));
    return;
  }
  body.u32(context->pid).u32(context->tid);
  if (!settings_.per_thread) body.u64(clock_.ns(context->now)).u64(context->cpu);
  body.u64(event_id(event, context->queue));
  queues[context->queue].records.push_back({context->now, make_record(type, misc, body)});
}

void Recorder::sample(const Context& context, size_t event, uint16_t misc, uint64_t ip, const Bytes& tail) {
  Bytes body = Bytes().u64(event_id(event, context.queue)).u64(ip).u32(context.pid).u32(context.tid);
  if (!settings_.per_thread) body.u64(clock_.ns(context.now)).u64(context.cpu);
  queues[context.queue].records.push_back({context.now, make_record(PERF_RECORD_SAMPLE, misc, body.add(tail))});
}

}  // namespace ptdecode::sim

#include "output/script/head_printer.h"

#include "output/script/header.h"

namespace ptdecode::script {

HeadPrinter::HeadPrinter(const Plan& plan)
    : plan_(plan),
      nanoseconds_(plan.options.nanoseconds),
      relative_(plan.options.times != ScriptOptions::Times::Absolute) {}

u64 HeadPrinter::relative_time(u64 time) {
  if (origin_ == 0) origin_ = time;
  const u64 shown = time - origin_;
  if (plan_.options.times == ScriptOptions::Times::Delta) origin_ = time;
  return shown;
}

void HeadPrinter::rebuild(Head& head, const Style& style, const Task& task, i32 cpu, u64 time, u64 shown,
                          std::string_view misc) {
  head.style = style.has({Field::Misc, Field::Tod}) ? nullptr : &style;  // those change from line to line
  head.comm = task.comm;
  head.pid = task.pid;
  head.tid = task.tid;
  head.cpu = cpu;
  head.machine = task.machine;
  head.vcpu = task.vcpu;
  head.second = shown - shown % kSecond;

  TextBuffer& out = head.text;
  out.clear();
  if (task.machine > kBareGuest) {  // as in perf, only a guest's own records bring these fields
    if (style.has(Field::MachinePid)) out.format("VM:{:5} ", plan_.session.timeline().machine_pid(task));
    if (style.has(Field::Vcpu)) out.format("VCPU:{:03} ", task.vcpu);
  }
  if (style.has(Field::Comm)) {
    const std::string comm = printable(comm_of(task));
    if (!style.shows_chain && comm.size() < 16) out.spaces(16 - comm.size());
    out.put(comm);
    out.put(' ');
  }
  if (style.has(Field::Pid) && style.has(Field::Tid)) {
    out.format("{:5}/{:<5} ", task.pid, task.tid);
  } else if (style.has({Field::Pid, Field::Tid})) {
    out.format("{:5} ", style.has(Field::Pid) ? task.pid : task.tid);
  }
  if (style.has(Field::Cpu)) out.format("[{:03}] ", cpu);
  if (style.has(Field::Misc)) out.format("{:5} ", misc);
  if (style.has(Field::Tod)) out.format("{} ", time_of_day(plan_.session.data(), time, nanoseconds_));
  if (style.has(Field::Time)) out.format("{:5}.", shown / kSecond);
}

std::string misc_letters(u32 type, u16 misc) {
  constexpr const char* kModes[] = {"", "K", "U", "H", "G", "g", "", ""};
  std::string letters = kModes[misc & PERF_RECORD_MISC_CPUMODE_MASK];
  if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) && (misc & PERF_RECORD_MISC_MMAP_DATA)) letters += 'M';
  if (type == PERF_RECORD_COMM && (misc & PERF_RECORD_MISC_COMM_EXEC)) letters += 'E';
  if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) && (misc & PERF_RECORD_MISC_SWITCH_OUT)) {
    letters += (misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) ? "Sp" : "S";
  }
  return letters;
}

}  // namespace ptdecode::script

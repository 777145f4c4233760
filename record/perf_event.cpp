#include "record/perf_event.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/host.h"

namespace ptdecode::recorder {
namespace {

std::string why_forbidden(const perf_event_attr& attr, i32 tid) {
  const Host host;
  const std::optional<i64> paranoid = host.number("/proc/sys/kernel/perf_event_paranoid");
  const bool is_bts = attr.type == host.number("/sys/bus/event_source/devices/intel_bts/type");  // it leaks addresses
  const int needed = tid == -1 ? 0 : attr.exclude_kernel == 0 || is_bts ? 1 : 2;
  if (paranoid > needed && geteuid() != 0) {
    return fmt::format("kernel.perf_event_paranoid is {}; run as root, or: sysctl kernel.perf_event_paranoid={}",
                       *paranoid, needed);
  }
  if (tid > 0 && faccessat(AT_FDCWD, fmt::format("/proc/{}/auxv", tid).c_str(), R_OK, AT_EACCESS) != 0) {
    return fmt::format("thread {} is another user's, or has privileges; run as root", tid);
  }
  return "a security policy forbids perf_event_open; a container needs CAP_PERFMON, and a seccomp profile that allows "
         "it";
}

std::optional<TimeConversion> clock_of_page(const volatile perf_event_mmap_page& page) {
  if (page.cap_user_time_zero == 0 || page.time_mult == 0) return std::nullopt;
  TimeConversion clock{page.time_shift, page.time_mult, page.time_zero};
  if (page.cap_user_time_short != 0) {
    clock.cycles = page.time_cycles;
    clock.mask = page.time_mask;
  }
  return clock;
}

}  // namespace

Descriptor open_event(perf_event_attr attr, i32 tid, i32 cpu) {
  attr.size = sizeof attr;
  return Descriptor(static_cast<int>(syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

perf_event_attr dummy_attr() {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.sample_period = 1;
  attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
  return attr;
}

perf_event_attr breakpoint_attr(u64 address) {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_BREAKPOINT;
  attr.bp_type = HW_BREAKPOINT_X;
  attr.bp_addr = address;
  attr.bp_len = sizeof(long);
  attr.sample_period = 1;
  attr.wakeup_events = 1;
  attr.exclude_kernel = attr.exclude_hv = 1;
  return attr;
}

Refusal refusal_to_open(int error, const std::string& name, const perf_event_attr& attr, i32 tid) {
  const auto because = [&](const std::string& cause, Refusal::Cause kind = Refusal::Cause::Other) {
    return Refusal(fmt::format("cannot record {}: {}", name, cause), kind);
  };
  const bool unsupported = error == ENOENT || error == EOPNOTSUPP || error == ENODEV;
  if (error == EACCES || error == EPERM) return because(why_forbidden(attr, tid));
  if (error == ENOSYS) return because("this kernel, or this sandbox, has no perf_event_open");
  if (error == EMFILE) return because("it takes a file for each thread and cpu, which is more than ulimit -Hn allows");
  if (error == EBUSY) return because("another program is using the hardware");
  if (attr.type == PERF_TYPE_BREAKPOINT && error == ENOSPC) {
    return because("the cpu has no breakpoint left; x86 has four, and a debugger may hold some");
  }
  if (attr.type == PERF_TYPE_BREAKPOINT && unsupported) return because("this machine has no hardware breakpoints");
  if ((attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE) && (unsupported || error == EINVAL)) {
    return because(Host().is_virtual_machine()
                       ? "this is a virtual machine, and its host passes no such counter through"
                       : "this cpu cannot sample it",
                   Refusal::Cause::NoCounter);
  }
  return because(fmt::format("the kernel refuses its settings ({})", std::strerror(error)));
}

Refusal refusal_to_map(int error, u64 bytes) {
  const std::string start = fmt::format("cannot map {} KiB of buffers for each cpu or thread: ", bytes >> 10);
  if (error == ENOMEM) return Refusal(start + "the kernel has not that much memory free", Refusal::Cause::LockedMemory);
  if (error != EPERM) return Refusal(start + std::strerror(error));
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return Refusal(start + fmt::format("locked memory is limited to {} KiB (ulimit -l), and {} KiB for each cpu "
                                     "(kernel.perf_event_mlock_kb) that all of a user's recorders share",
                                     limit.rlim_cur >> 10, Host().text("/proc/sys/kernel/perf_event_mlock_kb")),
                 Refusal::Cause::LockedMemory);
}

KernelAbilities KernelAbilities::probe() {
  const auto accepts = [](auto change) {
    perf_event_attr attr = dummy_attr();
    change(attr);
    return open_event(attr, 0, -1).get() >= 0;
  };
  KernelAbilities abilities;
  const Descriptor event = open_event(dummy_attr(), 0, -1);
  if (event.get() < 0) return abilities;
  abilities.counts_lost = accepts([](perf_event_attr& attr) { attr.read_format = PERF_FORMAT_LOST; });
  abilities.remove_on_exec = accepts([](perf_event_attr& attr) { attr.remove_on_exec = 1; });
  abilities.build_ids = accepts([](perf_event_attr& attr) { attr.build_id = 1; });
  abilities.text_pokes = accepts([](perf_event_attr& attr) { attr.text_poke = 1; });
  const EventMapping mapping(event.get(), 0, page_size(), false);
  if (!mapping.memory().empty()) abilities.clock = clock_of_page(mapping.page());
  return abilities;
}

bool may_watch_cpus() { return open_event(dummy_attr(), -1, std::max(sched_getcpu(), 0)).get() >= 0; }

u64 read_cpu_counter() {
#if defined(__x86_64__) || defined(__i386__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  u64 count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  return 0;
#endif
}

EventMapping::EventMapping(int event, u64 offset, u64 size, bool writable) {
  void* start = mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, event, offset);
  if (start != MAP_FAILED) memory_ = {static_cast<u8*>(start), size};
}

EventMapping::~EventMapping() {
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
}

u64 page_size() { return sysconf(_SC_PAGESIZE); }

}  // namespace ptdecode::recorder

#include "session/sideband/timeline.h"

#include "session/binaries/binaries.h"
#include "session/binaries/jit.h"
#include "session/perfdata/format.h"
#include "session/perfdata/tracepoints.h"
#include "session/sideband/kernel_space.h"
#include "session/sideband/threads.h"
#include "session/sideband/user_spaces.h"

namespace ptdecode {
namespace {

/// What a timeline knows.
struct Sideband {
  Sideband(const PerfData& data, Binaries& binaries) : kernel(data, binaries, trees) {}

  MappingTrees trees;
  KernelSpace kernel;
  Threads threads;
  std::unordered_map<i32, std::vector<CpuSwitch>> switches;
  std::unordered_map<i32, u64> exits;
  bool has_guests = false;
  std::vector<Trouble> guesses;
};

/// For each event, where next_pid lies in its samples' raw data, if it is sched:sched_switch.
std::vector<std::optional<u64>> find_next_pid_offsets(const PerfData& data) {
  constexpr u64 kUsualOffset = 56;  // on 64-bit kernels since 3.11
  constexpr std::string_view kName = "sched:sched_switch";
  u64 offset = kUsualOffset;
  for (const TracepointFormat& format : parse_tracepoints(data.feature_section(perf_file::kFeatureTracingData))) {
    if (format.name == kName) offset = format.offset_of("next_pid").value_or(offset);
  }
  std::vector<std::optional<u64>> offsets;
  for (const Event& event : data.events()) {
    offsets.emplace_back();
    if (event.attr.type == PERF_TYPE_TRACEPOINT && event.name.starts_with(kName)) offsets.back() = offset;
  }
  return offsets;
}

/// Applies the records, in order.
class Builder {
 public:
  Builder(const PerfData& data, Binaries& binaries, Sideband& sideband)
      : data_(data),
        binaries_(binaries),
        out_(sideband),
        user_(binaries, sideband.trees, sideband.threads),
        next_pid_offsets_(find_next_pid_offsets(data)) {}

  void build() {
    for (const size_t count = data_.record_count(); number_ < count; ++number_) {
      // Code that was loaded before a record must be there before that record is applied.
      if (user_.awaits_jit_code()) user_.load_jit_code(data_.record_time(number_), number_);
      apply(data_.record(number_));
    }
    user_.load_jit_code(kNever, number_);
    out_.guesses = binaries_.guesses();
    for (Trouble& guess : user_.guesses()) out_.guesses.push_back(std::move(guess));
  }

 private:
  /// The first moment at which the current record has been applied.
  Moment moment() const { return number_ + 1; }

  Threads::Process process_of(i32 pid, i32 tid) { return out_.threads.meet(pid, tid, moment()).process; }

  void apply(const Record& record) {
    const u16 mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) {
      out_.has_guests = true;
      return;
    }
    switch (record.type) {
      case PERF_RECORD_MMAP:
      case PERF_RECORD_MMAP2: return apply_mmap(record, mode == PERF_RECORD_MISC_KERNEL);
      case PERF_RECORD_COMM: return apply_comm(record);
      case PERF_RECORD_FORK:
      case PERF_RECORD_EXIT: return apply_task(record);
      case PERF_RECORD_ITRACE_START:
      case PERF_RECORD_SWITCH:
      case PERF_RECORD_SWITCH_CPU_WIDE: return apply_switch(record);
      case PERF_RECORD_SAMPLE: return apply_sample(record);
      case PERF_RECORD_KSYMBOL: return out_.kernel.apply_ksymbol(record, moment());
      case PERF_RECORD_TEXT_POKE: return out_.kernel.apply_text_poke(record, moment());
      default: return;
    }
  }

  void apply_comm(const Record& record) {
    ByteReader reader(record.body);
    const auto pid = reader.read<i32>();
    const auto tid = reader.read<i32>();
    const std::string_view comm = reader.text(reader.left());
    if (!reader.ok()) return;
    const bool exec = (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
    out_.threads.rename(pid, tid, comm, exec, moment());
    if (exec) user_.exec(process_of(pid, tid));
  }

  void apply_task(const Record& record) {
    ByteReader reader(record.body);
    const auto task = reader.read<Threads::Fork>();
    if (!reader.ok()) return;
    if (record.type == PERF_RECORD_EXIT) {
      out_.exits.emplace(task.tid, number_);
    } else {
      // The recorder flags the forks that it invents for running processes, whose own mappings follow.
      const bool is_real = (record.misc & PERF_RECORD_MISC_FORK_EXEC) == 0;
      out_.threads.fork(task, is_real, moment());
      if (is_real) user_.fork(process_of(task.parent_pid, task.parent_tid), process_of(task.pid, task.tid));
    }
  }

  void apply_mmap(const Record& record, bool in_kernel) {
    const std::optional<Mmap> mmap = parse_mmap(record);
    if (!mmap) return;
    if (in_kernel) return out_.kernel.map(mmap->path, mmap->build_id, mmap->range, moment());
    user_.map(*mmap, record.time, moment());
  }

  void apply_switch(const Record& record) {
    const bool starts = record.type == PERF_RECORD_ITRACE_START;
    const bool out = !starts && (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
    if (out && record.type == PERF_RECORD_SWITCH) return;
    CpuSwitch change{number_, record.pid, record.tid, CpuSwitch::Cause::SwitchIn};
    if (starts || out) {
      ByteReader reader(record.body);
      change = {number_, reader.read<i32>(), reader.read<i32>(),
                starts ? CpuSwitch::Cause::ItraceStart : CpuSwitch::Cause::SwitchOut};
      if (!reader.ok()) return;
    }
    if (change.tid != -1) out_.threads.meet(change.pid, change.tid, moment());
    out_.switches[record.cpu].push_back(change);
  }

  void apply_sample(const Record& record) {
    const std::optional<u64>& offset = next_pid_offsets_[record.event];
    if (!offset) return;
    if (record.tid != -1) out_.threads.meet(record.pid, record.tid, moment());
    ByteReader reader(data_.sample_fields(record).raw);
    reader.skip(*offset);
    const auto tid = reader.read<i32>();
    if (reader.ok()) out_.switches[record.cpu].push_back({number_, -1, tid, CpuSwitch::Cause::SchedSwitch});
  }

  const PerfData& data_;
  Binaries& binaries_;
  Sideband& out_;
  UserSpaces user_;
  std::vector<std::optional<u64>> next_pid_offsets_;
  size_t number_ = 0;
};

}  // namespace

const PerfData& mark_jit_replacements(PerfData& data, Binaries& binaries) {
  std::set<std::pair<i32, std::string_view>> dumps;
  std::vector<u64> times;
  for (size_t number = 0, count = data.record_count(); number < count; ++number) {
    const u32 type = data.record_type(number);
    if (type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2) continue;
    const Record record = data.record(number);
    const std::optional<Mmap> mmap = parse_mmap(record);
    if (!mmap || !JitFile::is_named(mmap->path) || !dumps.emplace(mmap->pid, mmap->path).second) continue;
    for (const Binaries::JitLoad& load : binaries.jit_loads(mmap->pid, mmap->path, mmap->range.start, record.time)) {
      if (load.replaces && load.time != 0) times.push_back(load.time);
    }
  }
  data.add_time_marks(times);
  return data;
}

struct Timeline::Impl : Sideband {
  using Sideband::Sideband;
};

Timeline::Timeline(const PerfData& data, Binaries& binaries) : impl_(std::make_unique<Impl>(data, binaries)) {
  Builder(data, binaries, *impl_).build();
}

Timeline::~Timeline() = default;

// A SpaceId is the kernel's tree in its high half, and the process's in its low half.
Timeline::Scope Timeline::scope(i32 pid, i32 tid, Moment moment) const {
  Moment until = kNever;
  Threads::Thread thread = impl_->threads.at(tid, moment, until);
  if (thread.pid == -1 && pid != -1) {
    thread.pid = pid;
    if (pid != tid) thread.process = impl_->threads.at(pid, moment, until).process;
  }
  const SpaceId user = impl_->threads.mappings(thread.process).at(moment, until);
  const SpaceId kernel = impl_->kernel.history().at(moment, until);
  return {{thread.pid, tid, thread.comm, kernel << 32 | user, thread.life}, until};
}

const Mapping* Timeline::find(SpaceId space, u64 address) const {
  const Mapping* mapping = address >= kernel_start() ? impl_->trees.find(space >> 32, address) : nullptr;
  return mapping != nullptr ? mapping : impl_->trees.find(static_cast<u32>(space), address);
}

bool Timeline::has_space(SpaceId space) const {
  return impl_->trees.has(space >> 32) && impl_->trees.has(static_cast<u32>(space));
}

std::span<const CpuSwitch> Timeline::switches(i32 cpu) const {
  const auto found = impl_->switches.find(cpu);
  return found == impl_->switches.end() ? std::span<const CpuSwitch>() : found->second;
}

std::optional<u64> Timeline::exit_record(i32 tid) const {
  const auto found = impl_->exits.find(tid);
  return found == impl_->exits.end() ? std::nullopt : std::optional(found->second);
}

u64 Timeline::kernel_start() const { return impl_->kernel.start(); }
bool Timeline::has_guests() const { return impl_->has_guests; }
const std::vector<Trouble>& Timeline::guesses() const { return impl_->guesses; }

}  // namespace ptdecode

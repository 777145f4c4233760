#include "session/sideband/timeline.h"

#include "session/binaries/binaries.h"
#include "session/perfdata/format.h"
#include "session/perfdata/tracepoints.h"
#include "session/sideband/kernel_space.h"
#include "session/sideband/threads.h"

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

struct Mmap {
  i32 pid = -1;
  i32 tid = -1;
  Mapping range;
  Bytes build_id;
  std::string_view path;
};

std::optional<Mmap> parse_mmap(const Record& record) {
  ByteReader reader(record.body);
  Mmap mmap{reader.read<i32>(), reader.read<i32>(), {.start = reader.read<u64>()}};
  mmap.range.end = mmap.range.start + std::min(reader.read<u64>(), kNever - mmap.range.start);
  mmap.range.offset = reader.read<u64>();
  if (record.type == PERF_RECORD_MMAP2) {
    const size_t size = static_cast<u8>(reader.read<u32>());
    const Bytes id = reader.take(perf_file::kLongestBuildId);
    if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) mmap.build_id = id.first(std::min(size, id.size()));
    reader.skip(2 * sizeof(u32));  // protection and flags
  }
  mmap.path = reader.text(reader.left());
  return reader.ok() ? std::optional(mmap) : std::nullopt;
}

bool may_be_jitdump(std::string_view path) { return path.ends_with(".dump"); }

/// Adds the times of the loads that may land on the code of an earlier one.
void add_replacement_times(const std::vector<Binaries::JitLoad>& loads, std::vector<u64>& times) {
  std::map<u64, u64> used;  // disjoint ranges
  for (const Binaries::JitLoad& load : loads) {
    u64 start = load.mapping.start;
    u64 end = load.mapping.end;
    const size_t before = used.size();
    for (auto next = used.lower_bound(end); next != used.begin() && std::prev(next)->second > start;) {
      start = std::min(start, std::prev(next)->first);
      end = std::max(end, std::prev(next)->second);
      used.erase(std::prev(next));
    }
    if (used.size() != before) times.push_back(load.time);
    if (start < end) used.emplace(start, end);
  }
}

bool is_anonymous(std::string_view path) { return path.starts_with("//anon") || path.starts_with("[anon:"); }

/// Applies the records, in order.
class Builder {
 public:
  Builder(const PerfData& data, Binaries& binaries, Sideband& sideband)
      : data_(data), binaries_(binaries), out_(sideband), next_pid_offsets_(find_next_pid_offsets(data)) {}

  void build() {
    for (const size_t count = data_.record_count(); number_ < count; ++number_) {
      if (!jit_loads_.empty()) load_jit_code(data_.record_time(number_));
      apply(data_.record(number_));
    }
    load_jit_code(kNever);
  }

 private:
  struct PendingLoad {
    Threads::Process process;
    Mapping mapping;
  };

  /// The first moment at which the current record has been applied.
  Moment moment() const { return number_ + 1; }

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
    if (reader.ok()) out_.threads.rename(pid, tid, comm, (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0, moment());
  }

  void apply_task(const Record& record) {
    ByteReader reader(record.body);
    const auto task = reader.read<Threads::Fork>();
    if (!reader.ok()) return;
    if (record.type == PERF_RECORD_EXIT) {
      out_.exits.emplace(task.tid, number_);
    } else {
      // The recorder flags the forks that it invents for running processes, whose own mappings follow.
      out_.threads.fork(task, (record.misc & PERF_RECORD_MISC_FORK_EXEC) == 0, moment());
    }
  }

  void apply_mmap(const Record& record, bool in_kernel) {
    const std::optional<Mmap> mmap = parse_mmap(record);
    if (!mmap) return;
    const auto& [pid, tid, recorded, build_id, path] = *mmap;
    if (in_kernel) return out_.kernel.map(path, build_id, recorded, moment());

    const Threads::Thread thread = out_.threads.meet(pid, tid, moment());
    // Each change of protection is recorded as a new mapping, which would hide the code that the jitdump describes.
    if (jit_processes_.contains(thread.process) && is_anonymous(path)) return;
    map(thread.process, binaries_.user_mapping(pid, path, build_id, recorded), moment());
    if (may_be_jitdump(path) && jit_dumps_.emplace(thread.process, path).second) {
      for (const Binaries::JitLoad& load : binaries_.jit_loads(pid, path)) {
        jit_processes_.insert(thread.process);
        jit_loads_.emplace(record.time == 0 ? 0 : load.time, PendingLoad{thread.process, load.mapping});
      }
    }
  }

  void map(Threads::Process process, const Mapping& mapping, Moment from) {
    History<MappingTrees::Tree>& history = out_.threads.mappings(process);
    history.set(from, out_.trees.insert(history.latest(), mapping));
  }

  /// Code that was loaded before `time` must be there before the current record is.
  void load_jit_code(u64 time) {
    while (!jit_loads_.empty() && (jit_loads_.begin()->first < time || jit_loads_.begin()->first == 0)) {
      const PendingLoad& load = jit_loads_.begin()->second;
      map(load.process, load.mapping, number_);
      jit_loads_.erase(jit_loads_.begin());
    }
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
  std::vector<std::optional<u64>> next_pid_offsets_;
  size_t number_ = 0;
  std::multimap<u64, PendingLoad> jit_loads_;  ///< by time
  std::set<std::pair<Threads::Process, std::string_view>> jit_dumps_;
  std::set<Threads::Process> jit_processes_;
};

}  // namespace

const PerfData& mark_jit_replacements(PerfData& data, Binaries& binaries) {
  std::set<std::string_view> dumps;
  std::vector<u64> times;
  for (size_t number = 0, count = data.record_count(); number < count; ++number) {
    const u32 type = data.record_type(number);
    if (type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2) continue;
    const Record record = data.record(number);
    const std::optional<Mmap> mmap = parse_mmap(record);
    if (!mmap || record.time == 0 || !may_be_jitdump(mmap->path) || !dumps.insert(mmap->path).second) continue;
    add_replacement_times(binaries.jit_loads(mmap->pid, mmap->path), times);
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

}  // namespace ptdecode

#include "session/sideband/timeline.h"

#include <deque>

#include "session/binaries/guest_paths.h"
#include "session/binaries/jit.h"
#include "session/limits.h"
#include "session/perfdata/format.h"
#include "session/perfdata/tracepoints.h"
#include "session/sideband/guest_records.h"
#include "session/sideband/kernel_space.h"
#include "session/sideband/threads.h"
#include "session/sideband/user_spaces.h"

namespace ptdecode {
namespace {

/// What a timeline knows of one machine: the host or a guest.
struct Sideband {
  Sideband(const PerfData& data, std::span<const size_t> pokes, Binaries& own, MappingTrees& shared)
      : binaries(own), trees(shared), kernel(data, pokes, own, shared) {}

  // A SpaceId is the kernel's tree in its high half, and the process's in its low half.
  Timeline::Scope scope(i32 pid, i32 tid, Moment moment) const {
    Moment until = kNever;
    Threads::Thread thread = threads.at(tid, moment, until);
    if (thread.pid == -1 && pid != -1) {
      thread.pid = pid;
      if (pid != tid) thread.process = threads.at(pid, moment, until).process;
    }
    const SpaceId user = threads.mappings(thread.process).at(moment, until);
    const SpaceId kernel_half = kernel.history().at(moment, until);
    return {{thread.pid, tid, thread.comm, kernel_half << 32 | user, thread.life}, until};
  }

  Binaries& binaries;
  MappingTrees& trees;
  KernelSpace kernel;
  Threads threads;
  std::unordered_map<i32, std::vector<CpuSwitch>> switches;
  std::unordered_map<i32, u64> exits;
  bool is_raw = false;
  std::vector<Trouble> guesses;
};

/// The numbers of the TEXT_POKE records among `count` records, of which `number_of` numbers each.
template <class NumberOf>
std::vector<size_t> find_pokes(const PerfData& data, size_t count, bool of_guest, NumberOf number_of) {
  std::vector<size_t> pokes;
  for (size_t index = 0; index < count; ++index) {
    const size_t number = number_of(index);
    if (data.record_type(number) == PERF_RECORD_TEXT_POKE && data.record(number).is_guests() == of_guest) {
      pokes.push_back(number);
    }
  }
  return pokes;
}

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

/// Applies one machine's records, in order.
class Builder {
 public:
  Builder(const PerfData& data, Sideband& sideband)
      : data_(data),
        out_(sideband),
        user_(sideband.binaries, sideband.trees, sideband.threads),
        next_pid_offsets_(find_next_pid_offsets(data)) {}

  void take(size_t number, const Record& record) {
    number_ = number;
    // Code that was loaded before a record must be there before that record is applied.
    if (user_.awaits_jit_code()) user_.load_jit_code(data_.record_time(number_), number_);
    apply(record);
  }

  void finish() {
    user_.load_jit_code(kNever, data_.record_count());
    out_.guesses = user_.guesses();
  }

 private:
  /// The first moment at which the current record has been applied.
  Moment moment() const { return number_ + 1; }

  Threads::Process process_of(i32 pid, i32 tid) { return out_.threads.meet(pid, tid, moment()).process; }

  void apply(const Record& record) {
    switch (record.type) {
      case PERF_RECORD_MMAP:
      case PERF_RECORD_MMAP2: return apply_mmap(record, record.is_kernels());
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
    out_.is_raw |= mmap->path == kRawMemory;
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
    if (!mmap || record.is_guests() || !JitFile::is_named(mmap->path) || !dumps.emplace(mmap->pid, mmap->path).second)
      continue;
    for (const Binaries::JitLoad& load : binaries.jit_loads(mmap->pid, mmap->path, mmap->range.start, record.time)) {
      if (load.replaces && load.time != 0) times.push_back(load.time);
    }
  }
  data.add_time_marks(times);
  return data;
}

struct Timeline::Impl {
  Impl(const PerfData& data, Binaries& binaries)
      : host(data, find_pokes(data, data.record_count(), false, std::identity()), binaries, trees),
        sources(read_guest_sources(data)) {}

  struct Guest {
    i32 pid;
    Sideband sideband;
  };

  static constexpr size_t kFirstGuest = kBareGuest + 1;

  const GuestSource* source_of(const Record& record) const {
    const auto found = sources.find(record.id);
    return found != sources.end() ? &found->second : nullptr;
  }

  /// Without injected records, `perf kvm record` maps each guest's kernel as if it were a process.
  std::optional<i32> machine_of(const Record& record) const {
    if (const GuestSource* source = source_of(record)) return source->machine_pid;
    const bool maps_kernel =
        record.is_kernels() && (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2);
    return maps_kernel ? std::optional(std::max(ByteReader(record.body).read<i32>(), kAnyGuest)) : std::nullopt;
  }

  void add_guest(const PerfData& data, i32 pid, std::span<const size_t> records);
  void find_vcpus();

  MappingTrees trees;
  Sideband host;
  std::unordered_map<u64, GuestSource> sources;
  std::deque<Guest> guests;           ///< by MachineId, from kFirstGuest on
  std::map<i32, MachineId> machines;  ///< by the pid of the hypervisor
  std::vector<Vcpu> vcpus;
  GuestNames names;
  bool has_guests = false;
};

void Timeline::Impl::add_guest(const PerfData& data, i32 pid, std::span<const size_t> records) {
  check_limit(guests.size() + 1, kMaxGuests, "guests");
  machines[pid] = static_cast<MachineId>(kFirstGuest + guests.size());
  const std::vector<size_t> pokes = find_pokes(data, records.size(), true, [&](size_t i) { return records[i]; });
  guests.push_back({pid, Sideband(data, pokes, host.binaries.guest(pid), trees)});
  Sideband& guest = guests.back().sideband;
  Builder builder(data, guest);
  for (const size_t number : records) {
    Record record = data.record(number);
    if (const GuestSource* source = source_of(record)) record.cpu = source->vcpu;  // perf has put the host's there
    // Only its first switch tells what a virtual cpu ran before.
    if (record.type == PERF_RECORD_SWITCH_CPU_WIDE && (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0 &&
        guest.switches[record.cpu].empty()) {
      guest.switches[record.cpu].push_back({kNever, record.pid, record.tid});
    }
    builder.take(number, record);
  }
  builder.finish();
  std::ranges::copy(guest.guesses, std::back_inserter(host.guesses));
  if (guest.kernel.has_image()) return;
  const auto [name, range] = guest.binaries.unrecorded_kernel();
  guest.kernel.map(name, {}, range, guest.kernel.history().last_change());
}

void Timeline::Impl::find_vcpus() {
  for (const auto& [id, source] : sources) {
    const auto machine = machines.find(source.machine_pid);
    if (machine == machines.end()) continue;
    Sideband& guest = guests[machine->second - kFirstGuest].sideband;
    if (guest.switches.empty()) continue;
    vcpus.push_back({machine->second, source.vcpu, source.host_tid, guest.switches[source.vcpu], &guest.binaries});
  }
  const auto key = [](const Vcpu& vcpu) { return std::tuple(vcpu.host_tid, vcpu.machine, vcpu.number); };
  std::ranges::sort(vcpus, {}, key);
  const auto same_thread = [](const Vcpu& a, const Vcpu& b) { return a.host_tid == b.host_tid; };
  vcpus.erase(std::unique(vcpus.begin(), vcpus.end(), same_thread), vcpus.end());
}

Timeline::Timeline(const PerfData& data, Binaries& binaries) : impl_(std::make_unique<Impl>(data, binaries)) {
  std::map<i32, std::vector<size_t>> guest_records;
  for (const i32 pid : guests_named_by(binaries.guest_options())) guest_records[pid];
  Builder host(data, impl_->host);
  for (size_t number = 0, count = data.record_count(); number < count; ++number) {
    const Record record = data.record(number);
    impl_->has_guests |= record.is_guests();
    if (!record.is_guests()) {
      host.take(number, record);
    } else if (const std::optional<i32> pid = impl_->machine_of(record)) {
      guest_records[*pid].push_back(number);
    }
  }
  host.finish();
  for (const auto& [pid, records] : guest_records) impl_->add_guest(data, pid, records);
  impl_->find_vcpus();
  const std::vector<Trouble> of_jit = binaries.guesses();
  impl_->host.guesses.insert(impl_->host.guesses.begin(), of_jit.begin(), of_jit.end());
}

Timeline::~Timeline() = default;

Timeline::Scope Timeline::scope(i32 pid, i32 tid, Moment moment) const { return impl_->host.scope(pid, tid, moment); }

Timeline::Scope Timeline::guest_scope(const Vcpu& vcpu, i32 pid, i32 tid, Moment moment) const {
  Scope found = impl_->guests[vcpu.machine - Impl::kFirstGuest].sideband.scope(pid, tid, moment);
  found.task.machine = vcpu.machine;
  found.task.vcpu = vcpu.number;
  return found;
}

Timeline::Scope Timeline::bare_guest_scope(i32 pid, i32 tid, Moment moment) const {
  auto [task, until] = scope(pid, tid, moment);
  const bool runs_host_code = impl_->host.binaries.guest_options().code;
  auto machine = impl_->machines.find(task.pid);
  const bool is_named = runs_host_code || (machine != impl_->machines.end() && task.pid == tid);
  if (machine == impl_->machines.end()) machine = impl_->machines.find(kAnyGuest);
  task.space = runs_host_code ? static_cast<u32>(task.space) : 0;
  if (machine != impl_->machines.end()) {
    const KernelSpace& kernel = impl_->guests[machine->second - Impl::kFirstGuest].sideband.kernel;
    task.space |= SpaceId{kernel.history().at(moment, until)} << 32;
  }
  task.machine = kBareGuest;
  task.vcpu = vcpu_named(task.comm);
  task.comm = is_named ? impl_->names.of(task.pid) : nullptr;
  return {task, until};
}

Task Timeline::task_of(const Record& record, i32 pid, i32 tid, Moment moment) const {
  if (!record.is_guests()) return scope(pid, tid, moment).task;
  const GuestSource* source = impl_->source_of(record);
  if (source == nullptr) return bare_guest_scope(pid, tid, moment).task;
  return guest_scope({impl_->machines.at(source->machine_pid), source->vcpu}, pid, tid, moment).task;
}

i32 Timeline::hypervisor_of(const Task& task) const {
  return task.machine == kBareGuest ? task.pid : impl_->guests[task.machine - Impl::kFirstGuest].pid;
}

std::span<const Vcpu> Timeline::vcpus() const { return impl_->vcpus; }

const Mapping* Timeline::find(SpaceId space, u64 address) const {
  const Mapping* mapping = address >= kernel_start() ? impl_->trees.find(space >> 32, address) : nullptr;
  return mapping != nullptr ? mapping : impl_->trees.find(static_cast<u32>(space), address);
}

bool Timeline::has_space(SpaceId space) const {
  return impl_->trees.has(space >> 32) && impl_->trees.has(static_cast<u32>(space));
}

std::span<const CpuSwitch> Timeline::switches(i32 cpu) const {
  const auto found = impl_->host.switches.find(cpu);
  return found == impl_->host.switches.end() ? std::span<const CpuSwitch>() : found->second;
}

std::optional<u64> Timeline::exit_record(i32 tid) const {
  const auto found = impl_->host.exits.find(tid);
  return found == impl_->host.exits.end() ? std::nullopt : std::optional(found->second);
}

u64 Timeline::kernel_start() const { return impl_->host.kernel.start(); }
bool Timeline::has_guests() const { return impl_->has_guests; }
bool Timeline::is_raw() const { return impl_->host.is_raw; }
const std::vector<Trouble>& Timeline::guesses() const { return impl_->host.guesses; }

}  // namespace ptdecode

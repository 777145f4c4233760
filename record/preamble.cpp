#include "record/preamble.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <sstream>

#include "session/binaries/vdso.h"
#include "session/limits.h"

namespace ptdecode::recorder {
namespace {

std::vector<u8> command_line_section() {
  std::istringstream arguments(read_whole_file("/proc/self/cmdline"));
  ByteWriter texts;
  u32 count = 0;
  for (std::string argument; std::getline(arguments, argument, '\0'); ++count) texts.sized_text(argument);
  return ByteWriter().put(count).append(texts.bytes()).vector();
}

}  // namespace

std::map<u32, std::vector<u8>> machine_features(const Host& host) {
  constexpr u32 kFeatureHostName = 3;
  constexpr u32 kFeatureCpuName = 8;
  constexpr u32 kFeatureCommandLine = 11;
  utsname names{};
  uname(&names);
  std::map<u32, std::vector<u8>> features;
  const auto add_text = [&](u32 feature, std::string_view text) {
    if (!text.empty()) features[feature] = ByteWriter().sized_text(text).vector();
  };
  add_text(kFeatureHostName, names.nodename);
  add_text(perf_file::kFeatureOsRelease, names.release);
  add_text(perf_file::kFeatureArch, names.machine);
  add_text(kFeatureCpuName, host.cpu_field("model name"));
  add_text(perf_file::kFeatureCpuid, host.cpuid());
  const std::vector<i32> online = host.online_cpus();
  const u32 available = std::max<i64>(sysconf(_SC_NPROCESSORS_CONF), online.back() + 1);
  features[perf_file::kFeatureCpuCount] = ByteWriter().put(available, static_cast<u32>(online.size())).vector();
  features[kFeatureCommandLine] = command_line_section();
  return features;
}

void Preamble::end_record(i32 pid, i32 tid) {
  put_sample_id(out_, sideband_.attr, {.pid = pid, .tid = tid, .cpu = 0, .id = sideband_.ids.front()});
  out_.end_record();
}

void Preamble::add_settings(const EventPlan& plan, const EventRings& rings,
                            const std::optional<TimeConversion>& clock) {
  if (clock) {
    out_.begin_record(perf_file::kTimeConv)
        .put(u64{clock->shift}, clock->mult, clock->zero, clock->cycles, clock->mask);
    out_.put(true, clock->mask != kNever).align().end_record();  // whether `zero` is valid, and the counter short
  }
  constexpr size_t kMostIds = kMaxRecordSize / sizeof(perf_file::IdIndexEntry) - 1;
  for (std::span ids = rings.id_index(); !ids.empty();) {
    const std::span part = ids.first(std::min(ids.size(), kMostIds));
    out_.begin_record(perf_file::kIdIndex).put(u64{part.size()}).append(bytes_of(part)).end_record();
    ids = ids.subspan(part.size());
  }
  if (plan.unit) out_.begin_record(perf_file::kAuxtraceInfo).append(plan.unit->info(plan.circumstances)).end_record();

  const std::unique_ptr<ElfFile> vdso = running_vdso(kVdso);
  if (vdso && vdso->bytes().size() < kMaxRecordSize - 4 * sizeof(u64)) {
    out_.begin_record(perf_file::kEventUpdate).put(kUpdateVdso, sideband_.ids.front());
    out_.append(vdso->bytes()).align().end_record();
  }
}

void Preamble::add_kernel(const LiveKernel& kernel) {
  for (const LiveKernel::Part& part : kernel.parts()) {
    const bool is_image = &part == &kernel.parts().front();  // its offset is the address of the symbol in its name
    out_.begin_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
    out_.put(i32{-1}, i32{0}, part.start, part.size, is_image ? part.start : 0).text(part.name);
    end_record(-1, 0);
  }
}

void Preamble::add_threads(i32 pid) {
  std::vector<i32> threads = threads_of(pid);
  std::partition(threads.begin(), threads.end(), [&](i32 tid) { return tid == pid; });
  for (const i32 tid : threads) {
    const LiveThread thread = describe_thread(tid);
    if (thread.pid != pid) continue;
    const i32 parent = tid == pid ? thread.parent : pid;
    // The flag keeps a reader from giving it the mappings of its parent.
    out_.begin_record(PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC).put(pid, parent, tid, parent, u64{0});
    end_record(pid, tid);
    out_.begin_record(PERF_RECORD_COMM).put(pid, tid).text(thread.name);
    end_record(pid, tid);
  }
}

void Preamble::add_mappings(i32 pid, BuildIdList& build_ids) {
  for (const LiveMapping& mapping : mappings_of(pid)) {
    const std::vector<u8>& id = build_ids.read(pid, mapping);
    out_.begin_record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | (id.empty() ? 0 : PERF_RECORD_MISC_MMAP_BUILD_ID));
    out_.put(pid, pid, mapping.start, mapping.end - mapping.start, mapping.offset);
    if (id.empty()) {
      out_.put(mapping.major, mapping.minor, mapping.inode, u64{0});
    } else {
      std::array<u8, perf_file::kLongestBuildId> field{};
      const u32 size = std::min(id.size(), field.size());
      std::copy_n(id.begin(), size, field.begin());
      out_.put(size, field);
    }
    out_.put(mapping.protection, mapping.flags).text(mapping.path);
    end_record(pid, pid);
  }
}

}  // namespace ptdecode::recorder

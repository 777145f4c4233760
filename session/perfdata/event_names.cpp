#include "session/perfdata/event_names.h"

#include <fmt/core.h>
#include <linux/hw_breakpoint.h>

#include "session/perfdata/format.h"
#include "session/perfdata/tracepoints.h"

namespace ptdecode {
namespace {

constexpr const char* kHardware[] = {
    "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
    "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
constexpr const char* kSoftware[] = {"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
                                     "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
                                     "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};
constexpr const char* kCaches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
constexpr const char* kCacheAccesses[] = {"loads", "stores", "prefetches"};
constexpr const char* kCacheMisses[] = {"load-misses", "store-misses", "prefetch-misses"};
constexpr const char* kTracers[] = {"", "intel_pt", "intel_bts", "cs_etm", "arm_spe"};

std::string pick(std::span<const char* const> names, u64 index, const char* otherwise) {
  return index < names.size() ? names[index] : otherwise;
}

std::string modifiers(const perf_event_attr& attr) {
  std::string letters;
  if (attr.exclude_kernel || attr.exclude_user || attr.exclude_hv) {
    if (!attr.exclude_kernel) letters += 'k';
    if (!attr.exclude_user) letters += 'u';
    if (!attr.exclude_hv) letters += 'h';
  }
  return letters + std::string(attr.precise_ip, 'p');
}

/// The type of the PMU that made the trace.
u32 tracer_type(const AuxInfo& info) {
  ByteReader reader(info.priv);
  if (info.type == perf_file::kAuxArmSpe && info.priv.size() > 2 * sizeof(u64))
    reader.skip(2 * sizeof(u64));  // version 2
  if (info.type != perf_file::kAuxCoreSight) return reader.read<u32>();
  reader.skip(sizeof(u64) + sizeof(u32));  // the version, and the number of cpus
  return reader.read<u32>();
}

std::string name_of(const perf_event_attr& attr, const std::optional<AuxInfo>& aux_info, Bytes tracing_data) {
  if (attr.type == PERF_TYPE_TRACEPOINT) {
    for (const TracepointFormat& format : parse_tracepoints(tracing_data)) {
      if (format.id == attr.config) return format.name;
    }
    return "unknown tracepoint";
  }
  const std::string letters = modifiers(attr);
  if (attr.type < PERF_TYPE_MAX) return generic_event_name(attr) + (letters.empty() ? "" : ":") + letters;
  if (aux_info && tracer_type(*aux_info) == attr.type) return pick(kTracers, aux_info->type, "aux") + "//" + letters;
  return fmt::format("unknown attr type: {}", static_cast<i32>(attr.type));
}

}  // namespace

std::string generic_event_name(const perf_event_attr& attr) {
  const u64 config = attr.config;
  switch (attr.type) {
    case PERF_TYPE_HARDWARE: return pick(kHardware, config & PERF_HW_EVENT_MASK, "unknown-hardware");
    case PERF_TYPE_SOFTWARE: return pick(kSoftware, config, "unknown-software");
    case PERF_TYPE_HW_CACHE:
      return pick(kCaches, config & 0xff, "unknown-cache") + "-" +
             pick((config >> 16 & 0xff) != 0 ? kCacheMisses : kCacheAccesses, config >> 8 & 0xff, "unknown-op");
    case PERF_TYPE_BREAKPOINT:
      return fmt::format("mem:{:#x}:{}{}{}", attr.bp_addr, (attr.bp_type & HW_BREAKPOINT_R) != 0 ? "r" : "",
                         (attr.bp_type & HW_BREAKPOINT_W) != 0 ? "w" : "",
                         (attr.bp_type & HW_BREAKPOINT_X) != 0 ? "x" : "");
    default: return fmt::format("raw {:#x}", config);
  }
}

void note_perf_names(std::vector<Event>& events, Bytes tracing_data) {
  for (Event& event : events) {
    if (event.name.empty()) event.perf_name_size = name_of(event.attr, std::nullopt, tracing_data).size();
  }
}

void name_events(std::vector<Event>& events, const std::optional<AuxInfo>& aux_info, Bytes tracing_data) {
  for (Event& event : events) {
    if (event.name.empty()) event.name = name_of(event.attr, aux_info, tracing_data);
  }
}

}  // namespace ptdecode

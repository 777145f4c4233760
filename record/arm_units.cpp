#include <fmt/format.h>

#include <algorithm>

#include "ptdecode/errors.h"
#include "record/trace_unit.h"
#include "session/formats/etm_units.h"
#include "session/perfdata/format.h"
#include "session/perfdata/writer.h"

namespace ptdecode::recorder {
namespace {

/// Bits of a CoreSight event's config. They are those of ETMv3's control register.
enum EtmOption : u64 {
  kBranchBroadcast = 1 << 8,
  kCycleCounts = 1 << 12,
  kContextId = 1 << 14,
  kContextIdAtEl2 = 1 << 15,
  kTimestamps = 1 << 28,
  kReturnStack = 1 << 29,
};

/// What the driver sets in ETMv4's TRCCONFIGR for each.
constexpr std::pair<u64, u64> kEtmV4Bits[] = {{kBranchBroadcast, 1 << 3}, {kCycleCounts, 1 << 4},
                                              {kContextId, 1 << 6},       {kContextIdAtEl2, 1 << 7 | 1 << 15},
                                              {kTimestamps, 1 << 11},     {kReturnStack, 1 << 12}};

/// The registers that sysfs shows of one cpu's trace unit.
class EtmRegisters {
 public:
  EtmRegisters(const Pmu& pmu, i32 cpu) : pmu_(pmu), cpu_(cpu) {}

  bool is_v4() const { return read("trcidr/trcidr0").has_value(); }
  bool has_timestamps() const { return is_v4() && (value("trcidr/trcidr0") >> 24 & 31) != 0; }

  /// Whether it can trace all 32 bits of the register in which the kernel keeps the thread's id.
  bool has_context_ids(u64 option) const {
    constexpr u64 k32Bits = 4;
    const u64 idr2 = value("trcidr/trcidr2");
    if (option == kContextIdAtEl2) return (idr2 >> 29 & 3) != 0 && (idr2 >> 10 & 31) >= k32Bits;
    return (idr2 >> 5 & 31) == k32Bits;
  }

  /// Its block of AUXTRACE_INFO.
  void describe(ByteWriter& info, u64 options, u64 trace_id) const {
    if (!is_v4()) {
      info.put(kEtmV3Magic, i64{cpu_}, u64{4}, options, trace_id, value("mgmt/etmccer"), value("mgmt/etmidr"));
      return;
    }
    u64 config = 0;
    for (const auto& [option, bits] : kEtmV4Bits) config |= (options & option) != 0 ? bits : 0;
    std::vector<u64> words{config, trace_id};
    for (const char* file :
         {"trcidr/trcidr0", "trcidr/trcidr1", "trcidr/trcidr2", "trcidr/trcidr8", "mgmt/trcauthstatus"}) {
      words.push_back(value(file));
    }
    constexpr u64 kEteArchitecture = 0x5a13;
    const bool is_ete = (value("mgmt/trcdevarch") & 0xffff) == kEteArchitecture;
    if (is_ete) words.push_back(value("mgmt/trcdevarch"));
    if (const auto source = read("ts_source")) words.push_back(*source);
    info.put(is_ete ? kEteMagic : kEtmV4Magic, i64{cpu_}, u64{words.size()});
    for (const u64 word : words) info.put(word);
  }

 private:
  std::optional<i64> read(const char* file) const { return pmu_.number(fmt::format("cpu{}/{}", cpu_, file), 16); }
  u64 value(const char* file) const { return read(file).value_or(0); }

  const Pmu& pmu_;
  i32 cpu_;
};

/// The id that older kernels give a cpu's trace. Ids end below 0x70.
u64 fixed_trace_id(i32 cpu) { return 0x10 + 2 * (cpu % 48); }

/// A term such as @tmc_etr0 names the sink. Without one, the kernel picks the nearest.
void choose_sink(TraceUnit& unit, const Pmu& pmu, const Term& term) {
  const std::optional<i64> id = pmu.number("sinks/" + term.name.substr(1), 16);
  if (!id) {
    throw BadOption(fmt::format("CoreSight has no sink '{}'; it has {}", term.name.substr(1),
                                fmt::join(pmu.host().entries(std::string(kPmuFolder) + "/cs_etm/sinks"), ", ")));
  }
  unit.attr.config2 = *id;
  unit.terms.push_back(term);
}

}  // namespace

void set_up_coresight(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request) {
  const auto all_cpus = [&](auto test) {
    return std::ranges::all_of(unit.cpus, [&](i32 cpu) { return test(EtmRegisters(pmu, cpu)); });
  };
  const u64 context_option = pmu.bits_of("contextid");  // sysfs says which register this kernel uses
  const bool has_context_ids =
      context_option != 0 && all_cpus([&](const EtmRegisters& etm) { return etm.has_context_ids(context_option); });
  if (!has_context_ids || !all_cpus([](const EtmRegisters& etm) { return etm.has_timestamps(); })) {
    unit.force_per_thread(request, "this CoreSight cannot trace both times and thread ids");
  }
  if (!unit.per_thread) {
    unit.set(pmu, {"contextid"});
    unit.attr.config |= kTimestamps;  // the newest kernels have moved the term, but still take its bit
    unit.terms.push_back({"timestamp"});
  }
  for (const Term& term : request.terms) {
    if (term.name.starts_with('@')) {
      choose_sink(unit, pmu, term);
    } else {
      unit.set(pmu, term);
    }
  }
  unit.timed = (unit.attr.config & kTimestamps) != 0;
  unit.most_filters = pmu.number("nr_addr_filters").value_or(0);

  unit.info = [pmu, cpus = unit.cpus, options = u64{unit.attr.config},
               snapshots = request.snapshots](const TraceCircumstances& /*circumstances*/) {
    // Since Linux 6.3 the kernel gives out trace ids, and tells them in records. Version 2 says so, and older perfs,
    // which would go by the fixed ids, refuse it.
    const bool ids_in_records = pmu.host().has_linux(6, 3);
    ByteWriter info;
    info.put(u64{perf_file::kAuxCoreSight}, u64{ids_in_records ? 2U : 1U}, static_cast<u32>(cpus.size()), pmu.type());
    info.put(u64{snapshots});
    for (const i32 cpu : cpus) EtmRegisters(pmu, cpu).describe(info, options, fixed_trace_id(cpu));
    return info.str();
  };
}

void set_up_arm_spe(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request) {
  constexpr u64 kUsualPeriod = 4096;  // operations; at the least that cpus allow, many samples collide
  const u64 least = pmu.number("caps/min_interval").value_or(0);
  if (request.period != 0 && request.period < least) {
    throw BadOption(fmt::format("this cpu's SPE needs a period of at least {}", least));
  }
  unit.attr.sample_period = request.period != 0 ? request.period : std::max(least, kUsualPeriod);
  unit.prefer(pmu, {"ts_enable"});
  unit.prefer(pmu, {"jitter"});  // or a loop would be sampled at the same few places
  for (const Term& term : request.terms) unit.set(pmu, term);
  unit.title += fmt::format(", one operation in {}", u64{unit.attr.sample_period});
  unit.rules = {.head_wraps = true};

  // The older layout, as only the newest perfs read the other.
  unit.info = [type = pmu.type(), per_cpu = !unit.per_thread](const TraceCircumstances& /*circumstances*/) {
    return ByteWriter().put(u64{perf_file::kAuxArmSpe}, u64{type}, u64{per_cpu}).str();
  };
}

}  // namespace ptdecode::recorder
